"""A small OpenID Connect provider. It signs in whoever `person` describes, and asks nothing."""

import base64
import hashlib
import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlencode

from flask import Flask, redirect, request
from joserfc import jwt
from joserfc.jwk import ECKey
from werkzeug.serving import WSGIRequestHandler, make_server

CLIENT, SECRET = "crdtrack", "the-client-secret"


def new_key(name="key"):
    return ECKey.generate_key("P-256", {"kid": name})


class Provider:
    def __init__(self):
        self.url = None
        self.reset()
        self.app = Flask(__name__)
        self.app.get("/.well-known/openid-configuration")(self._describe)
        self.app.get("/keys")(self._keys)
        self.app.get("/authorize")(self._authorize)
        self.app.post("/token")(self._token)
        self.app.get("/userinfo")(self._userinfo)

    def reset(self):
        self.person = {"sub": "u1", "preferred_username": "tester", "groups": ["quality"]}
        self.userinfo = {"sub": "u1"}
        self.metadata, self.claims, self.reply = {}, {}, {}
        """Laid over the discovery document, ID token and token reply. None takes a key out."""
        self.published = self.signing = new_key()
        self.secret = SECRET
        self._grants, self._access_token = {}, secrets.token_urlsafe()

    def _describe(self):
        usual = {
            "issuer": self.url,
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "userinfo_endpoint": f"{self.url}/userinfo",
            "jwks_uri": f"{self.url}/keys",
            "id_token_signing_alg_values_supported": ["ES256"],
        }
        return _present(usual | self.metadata)

    def _keys(self):
        return {"keys": [self.published.as_dict(private=False)]}

    def _authorize(self):
        asked = request.args
        flow = (asked["client_id"], asked["response_type"], asked["code_challenge_method"])
        if flow != (CLIENT, "code", "S256") or "openid" not in asked["scope"].split():
            return {"error": "invalid_request"}, 400
        code = secrets.token_urlsafe()
        self._grants[code] = asked.to_dict()
        answer = urlencode({"code": code, "state": asked["state"]})
        return redirect(f"{asked['redirect_uri']}?{answer}")

    def _token(self):
        login, form = request.authorization, request.form
        client = (login.username, login.password) if login else (form["client_id"], None)
        if client != (CLIENT, self.secret):
            return {"error": "invalid_client"}, 401
        grant = self._grants.pop(form["code"], {})
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        proof = (base64.urlsafe_b64encode(digest).decode().rstrip("="), form["redirect_uri"])
        if proof != (grant.get("code_challenge"), grant.get("redirect_uri")):
            return {"error": "invalid_grant"}, 400
        now = int(time.time())
        usual = {"iss": self.url, "aud": CLIENT, "iat": now, "exp": now + 300}
        claims = _present(usual | {"nonce": grant["nonce"]} | self.person | self.claims)
        id_token = jwt.encode({"alg": "ES256", "kid": self.signing.kid}, claims, self.signing)
        reply = {"token_type": "Bearer", "access_token": self._access_token, "id_token": id_token}
        return _present(reply | self.reply)

    def _userinfo(self):
        return self.userinfo if request.authorization.token == self._access_token else ({}, 401)


def _present(values):
    return {key: value for key, value in values.items() if value is not None}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextmanager
def running_provider():
    provider = Provider()
    server = make_server("127.0.0.1", 0, provider.app, threaded=True, request_handler=_Quiet)
    provider.url = f"http://127.0.0.1:{server.port}"
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield provider
    finally:
        server.shutdown()
        thread.join()
