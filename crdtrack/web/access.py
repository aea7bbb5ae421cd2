"""Who is calling, and how much they may send. Every route with data passes through here first.

The one cookie holds the session's secret, the CSRF token and flashed messages.
"""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from urllib.parse import quote, urlsplit

from flask import Flask, current_app, g, request, session, url_for
from flask.sessions import SecureCookieSessionInterface
from markupsafe import Markup
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import RequestEntityTooLarge, Unauthorized

from crdtrack.access.actions import cookie_key, session_owner, token_owner
from crdtrack.db.values import hash_of
from crdtrack.model.errors import Forbidden, Unreachable
from crdtrack.model.people import ANONYMOUS, Actor, Role
from crdtrack.service import Service

_HOW = "send a token, as in: Authorization: Bearer TOKEN"
CSRF_FIELD = "csrf_token"
SENT = "sent"
"""In a page's address, it names the form that the page has come back with."""
_SESSION, _SENDER = "session", "sender"
# Browsers read a backslash as a slash and skip tabs, so `/\host` and `/<tab>/host` lead away.
# The length keeps the cookie under their limit of 4 KiB.
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,2000}")
P = ParamSpec("P")
R = TypeVar("R")
_OWN_LIMIT = "own_body_limit"
LARGEST_DUMP_MIB = 64
_MOST_DISCARDED = 2**30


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
    elif is_reading():
        g.actor = _person() or _anonymous()
    if not is_authenticated():
        raise _unauthorized(_HOW)
    if not is_reading():
        caller().require(Role.QE, "writing")


def authenticate_page() -> bool:
    """False if nobody is signed in. A scheme other than Bearer is a proxy's, and is ignored."""
    by_token = request.authorization is not None and request.authorization.type == "bearer"
    g.actor = _bearer() if by_token else _person()
    if g.actor is None and is_reading():
        g.actor = _anonymous()
    if g.actor is None:
        return False
    if not is_reading():
        if not by_token:
            check_csrf()
        caller().require(Role.QE, "writing")
    return True


def template_context() -> dict[str, Any]:
    """Also for pages that passed no guard, and for the one that says the database is down."""
    person = None
    with suppress(Unreachable):
        person = _person()
    is_a_page = request.blueprint == "pages" and is_reading()
    return {
        "reader": g.get("actor") or person or _anonymous(),
        "signed_in": person is not None,
        "sign_in_url": sign_in_url(this_page() if is_a_page else None),
    }


def is_reading() -> bool:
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


def sign_in_url(way_back: str | None) -> str:
    return url_for("session.sign_in", next=way_back)


def this_page(without: str | None = None) -> str:
    """Its path and query, without the proxy's prefix."""
    return _address(quote(request.path), quote(request.query_string, safe="%&=+,:/"), without)


def _address(path: str, query: str, without: str | None) -> str:
    kept = "&".join(part for part in query.split("&") if part.partition("=")[0] != without)
    return path + (kept and f"?{kept}")


def referring_page() -> str | None:
    """The page of ours that sent this request. For a form that is too large to be read."""
    if not _is_ours(request.origin):
        return None
    url = urlsplit(request.referrer or "")
    page = _address(url.path.removeprefix(request.script_root), url.query, without=SENT)
    return request.script_root + own_path(page)


def own_path(asked: str) -> str:
    """The path, or the overview's if it could lead to another site."""
    return asked if _OWN_PATH.fullmatch(asked) else "/"


def _unauthorized(detail: str) -> Unauthorized:
    return Unauthorized(detail, www_authenticate=WWWAuthenticate("bearer"))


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
    """Of what the cookie held before signing in or out, only who last signed in stays."""
    person = session_owner(service(), secret) if secret else None
    sender = sender_id(person) if person else session.get(_SENDER)
    session.clear()
    session.update({_SESSION: secret, _SENDER: sender, CSRF_FIELD: secrets.token_urlsafe(32)})


def sender_id(actor: Actor) -> str:
    """Whose a kept form is. With the role and grant, as it may tell of a restricted bug."""
    return hash_of([actor.name, actor.role, actor.sees_restricted])[:32]


def former_sender() -> str | None:
    """Who was last signed in with the browser that sends this form, if it is from our page."""
    return session.get(_SENDER) if _is_from_our_page() else None


def csrf_field() -> Markup:
    token = session.setdefault(CSRF_FIELD, secrets.token_urlsafe(32))
    return Markup('<input type="hidden" name="{}" value="{}">').format(CSRF_FIELD, token)


def check_csrf() -> None:
    if not _is_from_our_page():
        raise Forbidden("the form is out of date or from another site: reload its page and retry")


def _is_from_our_page() -> bool:
    """An older tab has an older token. Its `Origin`, which no page can forge, speaks for it."""
    expected, sent = session.get(CSRF_FIELD), request.form.get(CSRF_FIELD, "")
    if expected and hmac.compare_digest(expected.encode(), sent.encode()):
        return True
    return _is_ours(request.origin)


def _is_ours(origin: str | None) -> bool:
    ours = map(urlsplit, filter(None, (request.host_url, service().config.public_url)))
    return origin in {f"{url.scheme}://{url.netloc}".lower() for url in ours}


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


def limit_bodies(app: Flask, kib: int) -> None:
    """For every route that states no limit of its own."""
    app.config["MAX_FORM_MEMORY_SIZE"] = kib * 1024

    @app.before_request
    def refuse_too_much() -> None:
        own = getattr(app.view_functions.get(request.endpoint or ""), _OWN_LIMIT, None)
        if own is None:
            _read_at_most(kib * 1024, f"the {kib} KiB that web.largest_body_kib allows")
        else:  # A page's guard has to read the form.
            largest = own if session_secret() else kib * 1024
            request.max_content_length = request.max_form_memory_size = largest


def body_limit(mib: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A route's own limit. Nothing of the body is read until the route's guards have passed."""

    def decorate(view: Callable[P, R]) -> Callable[P, R]:
        @wraps(view)
        def limited(*args: P.args, **kwargs: P.kwargs) -> R:
            _read_at_most(mib * 1024 * 1024, f"the {mib} MiB that this route takes")
            return view(*args, **kwargs)

        setattr(limited, _OWN_LIMIT, mib * 1024 * 1024)
        return limited

    return decorate


def discard_body() -> None:
    """A browser that is cut off while it sends shows a reset connection, and not our answer."""
    left = min(request.content_length or 0, _MOST_DISCARDED) if _person() else 0
    while left > 0 and (chunk := request.input_stream.read(min(left, 2**16))):
        left -= len(chunk)


def _read_at_most(largest: int, limit_in_words: str) -> None:
    # Werkzeug cuts a body of unstated length off at its limit, silently. One more byte tells.
    request.max_content_length = largest + 1
    if (request.content_length or len(request.get_data())) > largest:
        raise RequestEntityTooLarge(f"the body is larger than {limit_in_words}")
