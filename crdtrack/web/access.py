"""Who is calling. Every route that shows or changes data passes through here first."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote

from flask import current_app, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from crdtrack.actions.sessions import session_owner
from crdtrack.actions.tokens import token_owner
from crdtrack.model.errors import Unreachable
from crdtrack.model.people import ANONYMOUS, Actor, Role
from crdtrack.service import Service
from crdtrack.web.cookies import check_csrf, session_secret

_HOW = "send a token, as in: Authorization: Bearer TOKEN"


def service() -> Service:
    found: Service = current_app.extensions["crdtrack"]
    return found


def caller() -> Actor:
    actor: Actor = g.actor
    return actor


def is_authenticated() -> bool:
    return g.get("actor") is not None


def authenticate() -> None:
    """Guards the API. Writing needs a token, which no other site can make a browser send."""
    if "Authorization" in request.headers:
        g.actor = _bearer()
    elif _is_reading():
        g.actor = _person() or _anonymous()
    if not is_authenticated():
        raise _unauthorized(_HOW)
    if not _is_reading():
        caller().require(Role.QE, "writing")


def authenticate_page() -> ResponseReturnValue | None:
    """Guards the pages. A scheme other than Bearer is meant for a proxy, and is ignored."""
    by_token = request.authorization is not None and request.authorization.type == "bearer"
    g.actor = _bearer() if by_token else _person()
    if g.actor is None and _is_reading():
        g.actor = _anonymous()
    if g.actor is None:
        return redirect(_sign_in_url(), 303)
    if not _is_reading():
        if not by_token:
            check_csrf()
        caller().require(Role.QE, "writing")
    return None


def template_context() -> dict[str, Any]:
    """Also for pages that passed no guard, and for the one that says the database is down."""
    person = None
    with suppress(Unreachable):
        person = _person()
    return {
        "reader": g.get("actor") or person or _anonymous(),
        "signed_in": person is not None,
        "sign_in_url": _sign_in_url(),
    }


def _is_reading() -> bool:
    return request.method in ("GET", "HEAD", "OPTIONS")


def _bearer() -> Actor:
    credentials = request.authorization
    if credentials is None or credentials.type != "bearer":
        raise _unauthorized(_HOW)
    actor = token_owner(service(), credentials.token or "")
    if actor is None:
        raise _unauthorized("the token is unknown, has expired or was revoked")
    return actor


def _person() -> Actor | None:
    """Whoever is signed in."""
    if "person" not in g:
        secret = session_secret()
        g.person = session_owner(service(), secret) if secret else None
    person: Actor | None = g.person
    return person


def _anonymous() -> Actor | None:
    return ANONYMOUS if service().config.anonymous_read else None


def _sign_in_url() -> str:
    return url_for("session.sign_in", next=_way_back() if request.blueprint == "pages" else None)


def _way_back() -> str | None:
    """The page to show after signing in. For a form, that is the page which held it."""
    if not _is_reading():
        referrer = request.referrer or ""
        ours = referrer.startswith(request.root_url)
        return f"/{referrer.removeprefix(request.root_url)}" if ours else None
    query = quote(request.query_string, safe="%&=+,:/")
    return quote(request.path) + (f"?{query}" if query else "")


def _unauthorized(detail: str) -> Unauthorized:
    return Unauthorized(detail, www_authenticate=WWWAuthenticate("bearer"))
