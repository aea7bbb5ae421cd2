"""Who is calling. Every API route passes through here before its input is even read."""

from flask import current_app, g, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from crdtrack.actions.tokens import identify
from crdtrack.model.people import ANONYMOUS, Actor, Role
from crdtrack.service import Service


def service() -> Service:
    found: Service = current_app.extensions["crdtrack"]
    return found


def caller() -> Actor:
    actor: Actor = g.actor
    return actor


def authenticate() -> None:
    reading = request.method in ("GET", "HEAD", "OPTIONS")
    credentials = request.authorization
    if credentials is None and reading and service().config.anonymous_read:
        g.actor = ANONYMOUS
        return
    if credentials is None or credentials.type != "bearer":
        raise _unauthorized("send a token, as in: Authorization: Bearer TOKEN")
    g.actor = identify(service(), credentials.token or "")
    if g.actor is None:
        raise _unauthorized("the token is not valid")
    if not reading:
        caller().require(Role.QE, "writing")


def _unauthorized(detail: str) -> Unauthorized:
    return Unauthorized(detail, www_authenticate=WWWAuthenticate("bearer"))
