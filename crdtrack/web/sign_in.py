"""The pages for signing in and out."""

from typing import Any
from urllib.parse import urlsplit

from flask import Blueprint, flash, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from crdtrack.access import actions
from crdtrack.config.web import OidcConfig
from crdtrack.model.errors import NotFound
from crdtrack.web import oidc
from crdtrack.web.access import check_csrf, own_path, service, session_secret, start_afresh

routes = Blueprint("session", __name__)


@routes.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if request.method != "POST":
        return _form()
    check_csrf()
    secret = actions.sign_in_with_token(service(), request.form.get("token", "").strip())
    if secret is None:
        return _form("That token is unknown, has expired or was revoked."), 403
    return _enter(secret, _destination())


@routes.get("/sign-in/oidc")
def to_provider() -> ResponseReturnValue:
    settings = _oidc_settings()
    # The provider returns to the public host, which gets no cookie that is set under another name.
    # One move is enough, and a proxy that rewrites `Host` must not make it a loop.
    is_elsewhere = urlsplit(_callback()).hostname != urlsplit(request.root_url).hostname
    if is_elsewhere and "moved" not in request.args:
        return redirect(_public_url(".to_provider", next=_destination(), moved="1"), 303)
    address, attempt = oidc.begin(settings, _callback())
    session["oidc"] = attempt | {"next": _destination()}
    return redirect(address, 303)


@routes.get("/sign-in/oidc/callback")
def from_provider() -> ResponseReturnValue:
    attempt = session.pop("oidc", None)
    person, groups = oidc.finish(_oidc_settings(), _callback(), attempt, request.args)
    response = _enter(actions.sign_in_as(service(), person), attempt["next"])
    flash(f"You have the role {person.role}; {groups}.")
    return response


@routes.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    if session_secret():
        check_csrf()
        _replace_session(None)
        flash("You are signed out.")
    return redirect(url_for(".sign_in"), 303)


def _form(error: str | None = None) -> str:
    settings = service().config.web.oidc
    provider = settings.label if settings else None
    return render_template("sign_in.html", error=error, provider=provider, next=_destination())


def _enter(secret: str, destination: str) -> ResponseReturnValue:
    _replace_session(secret)
    return redirect(request.script_root + destination, 303)


def _replace_session(secret: str | None) -> None:
    if old := session_secret():
        actions.sign_out(service(), old)
    start_afresh(secret)


def _destination() -> str:
    return own_path(request.values.get("next", ""))


def _oidc_settings() -> OidcConfig:
    settings = service().config.web.oidc
    if settings is None:
        raise NotFound("single sign-on is not set up here")
    return settings


def _callback() -> str:
    return _public_url(".from_provider")


def _public_url(endpoint: str, **query: Any) -> str:
    root = service().config.public_url or request.root_url
    return root.rstrip("/") + url_for(endpoint, **query).removeprefix(request.script_root)
