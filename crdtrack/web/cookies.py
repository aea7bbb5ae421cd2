"""The one cookie. It holds the session's secret, the CSRF token and flashed messages."""

import hashlib
import hmac
import secrets

from flask import Flask, request, session
from flask.sessions import SecureCookieSessionInterface
from markupsafe import Markup

from crdtrack.actions.sessions import cookie_key
from crdtrack.model.errors import Forbidden
from crdtrack.service import Service

CSRF_FIELD = "csrf_token"
_SESSION = "session"


def use_cookies(app: Flask, service: Service) -> None:
    app.secret_key = cookie_key(service)
    app.session_interface = _Cookie((service.config.public_url or "").lower().startswith("https:"))
    # Strict would sign out whoever follows a link from a bug, or returns from the provider.
    app.config["SESSION_COOKIE_SAMESITE"] = "Lax"
    # The oldest signature that is accepted. When a session ends is for the database to say.
    app.permanent_session_lifetime += service.config.web.session_lifetime
    app.add_template_global(csrf_field)


def session_secret() -> str | None:
    return session.get(_SESSION)


def start_afresh(secret: str | None) -> None:
    """Nothing that the cookie held before signing in or out, not even the CSRF token, stays."""
    session.clear()
    if secret:
        session[_SESSION] = secret
        session[CSRF_FIELD] = secrets.token_urlsafe(32)


def csrf_field() -> Markup:
    token = session.setdefault(CSRF_FIELD, secrets.token_urlsafe(32))
    return Markup('<input type="hidden" name="{}" value="{}">').format(CSRF_FIELD, token)


def check_csrf() -> None:
    expected, sent = session.get(CSRF_FIELD), request.form.get(CSRF_FIELD, "")
    if not expected or not hmac.compare_digest(expected.encode(), sent.encode()):
        raise Forbidden("the form is out of date or from another site: reload its page and retry")


class _Cookie(SecureCookieSessionInterface):
    """As strict as the address that the browser used allows."""

    digest_method = staticmethod(hashlib.sha256)

    def __init__(self, always_secure: bool) -> None:
        self._always_secure = always_secure

    def get_cookie_secure(self, app: Flask) -> bool:
        return self._always_secure or request.is_secure

    def get_cookie_path(self, app: Flask) -> str:
        return request.script_root or "/"

    def get_cookie_name(self, app: Flask) -> str:
        """Browsers keep plain HTTP from setting either prefix, and sibling hosts from `__Host-`."""
        if not self.get_cookie_secure(app):
            return "crdtrack"
        return "__Secure-crdtrack" if request.script_root else "__Host-crdtrack"
