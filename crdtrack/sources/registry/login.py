"""Answers a registry's 401, with a password or with a token got for one."""

import re
from http import HTTPStatus
from urllib.parse import urlencode

from crdtrack.model.errors import Unreachable
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.documents import json_object, text_at
from crdtrack.sources.images.blobs import read_within
from crdtrack.sources.images.names import RepositoryName
from crdtrack.sources.registry.pull_secrets import Secret, find_credentials
from crdtrack.sources.registry.transport import Transport, body, discard, status

_SCHEME_OR_PARAMETER = re.compile(r'([\w-]+)(?:\s*=\s*(?:"([^"]*)"|([^\s,]*)))?')
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_TOKEN = re.compile(r"[!-~]+")


class Login:
    def __init__(self, name: RepositoryName, access: RegistryAccess, transport: Transport) -> None:
        self._name = name
        self._access = access
        self._transport = transport
        self._refusal = "the registry wants a login"
        self.headers: dict[str, str] = {}

    def renew(self, challenge: str) -> None:
        """The secret is read each time, so that a rotated one needs no restart."""
        credentials = find_credentials(self._access, self._name)
        basic, self._refusal = credentials.authorization, credentials.refusal
        self.headers = {}
        schemes = _parse_challenge(challenge)
        if "bearer" in schemes:
            token = self._token(schemes["bearer"], credentials)
            self.headers = {"Authorization": f"Bearer {token}"}
        elif "basic" in schemes and basic:
            self.headers = {"Authorization": basic}
        elif basic:
            raise Unreachable("the registry asks for a login other than Basic or Bearer")
        else:
            raise self.refusal()

    def refusal(self) -> Unreachable:
        return Unreachable(self._refusal)

    def _token(self, challenge: dict[str, str], secret: Secret) -> str:
        realm = challenge.get("realm")
        if not realm:
            raise Unreachable("the registry asks for a token and does not say where to get one")
        query = {"service": challenge["service"]} if "service" in challenge else {}
        query["scope"] = f"repository:{self._name.endpoint().path}:pull"
        if secret.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": secret.identity_token}
            form = query | grant | {"client_id": "crdtrack"}
            response = self._transport.request("POST", realm, {}, form=form)
        else:
            url = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
            headers = {"Authorization": secret.authorization} if secret.authorization else {}
            response = self._transport.request("GET", url, headers)
        if response.status_code != HTTPStatus.OK:
            discard(response)
            # OAuth refuses a refresh token with 400.
            is_bad_grant = secret.identity_token and response.status_code == HTTPStatus.BAD_REQUEST
            if is_bad_grant or response.status_code in _REFUSALS:
                raise self.refusal()
            raise Unreachable(f"the registry's token service answered {status(response)}")
        reply = json_object(read_within(body(response), limits.DOCUMENT_BYTES) or b"")
        token = text_at(reply, "token") or text_at(reply, "access_token") or ""
        if not _TOKEN.fullmatch(token):
            raise Unreachable("the registry's token service sent no token")
        return token


def _parse_challenge(header: str) -> dict[str, dict[str, str]]:
    """Each scheme that `WWW-Authenticate` offers, with its parameters."""
    schemes: dict[str, dict[str, str]] = {}
    parameters: dict[str, str] = {}
    for match in _SCHEME_OR_PARAMETER.finditer(header):
        word, in_quotes, bare = match.groups()
        if in_quotes is None and bare is None:
            parameters = schemes.setdefault(word.lower(), {})
        else:
            parameters[word.lower()] = in_quotes or bare or ""
    return schemes
