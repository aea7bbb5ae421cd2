"""Serves the stand-in on loopback: its REST API, and two read-only pages."""

import json
from datetime import datetime
from functools import partial
from http import HTTPStatus
from typing import Any

from flask import Blueprint, Response, render_template, request

from crdtrack.demo.bugzilla import site, values
from crdtrack.demo.bugzilla.api import Api
from crdtrack.demo.bugzilla.values import Code, Fault
from crdtrack.demo.bugzilla.views import View
from crdtrack.demo.standins import Server

_ROUTES = (
    ("GET", "/version", "Bugzilla.version"),
    ("GET", "/time", "Bugzilla.time"),
    ("GET", "/user", "User.get"),
    ("GET", "/product", "Product.get"),
    ("GET", "/field/bug", "Bug.fields"),
    ("GET", "/field/bug/<names>", "Bug.fields"),
    ("GET", "/bug", "Bug.search"),
    ("POST", "/bug", "Bug.create"),
    ("GET", "/bug/<ids>", "Bug.get"),
    ("PUT", "/bug/<ids>", "Bug.update"),
    ("GET", "/bug/<ids>/comment", "Bug.comments"),
    ("POST", "/bug/<id>/comment", "Bug.add_comment"),
    ("GET", "/bug/<ids>/history", "Bug.history"),
)
_NOT_FOUND = (Code.UNKNOWN_VALUE, Code.NO_SUCH_BUG, Code.NO_SUCH_ROUTE)
_UNAUTHORIZED = (
    Code.PRIVATE_BUG,
    Code.ENTRY_DENIED,
    Code.NOT_AN_INSIDER,
    Code.CHANGE_DENIED,
    Code.GROUP_DENIED,
    Code.LOGIN_REQUIRED,
    Code.USERS_NEED_LOGIN,
)
_DOCUMENTATION = "https://bugzilla.readthedocs.org/en/5.0/api/"


class StandIn(Server):
    """An empty Bugzilla. Without an `api`, it has the usual product and the real time."""

    def __init__(self, port: int = 0, api: Api | None = None) -> None:
        super().__init__("Bugzilla", port)
        api = api or Api()
        self.app.register_blueprint(_rest_routes(api))
        self.app.register_blueprint(_pages(api))


def _rest_routes(api: Api) -> Blueprint:
    rest = Blueprint("rest", __name__, url_prefix="/rest")
    for verb, path, method in _ROUTES:
        rest.add_url_rule(path, f"{verb} {path}", partial(_call, api, method), methods=[verb])
    for path in ("/", "/<path:path>"):
        rest.add_url_rule(path, None, _no_such_route, methods=["GET", "POST", "PUT", "DELETE"])
    rest.register_error_handler(Fault, _refusal)
    return rest


def _call(api: Api, method: str, **from_path: str) -> Response:
    query = {name: many if len(many) > 1 else many[0] for name, many in request.args.lists()}
    query.pop("permissive", None)  # It has no effect over REST.
    # The body wins, even over the bug that the path names.
    params = {**query, **from_path, **_body()}
    result = api.call(method, params, request.headers.get("Authorization", ""))
    return _reply(result, HTTPStatus.CREATED if method == "Bug.add_comment" else HTTPStatus.OK)


def _body() -> values.Params:
    if request.method == "GET" or not request.get_data():
        return {}
    try:
        body: Any = json.loads(request.get_data())
    except ValueError:
        raise Fault(Code.OTHER, "The body is not JSON.") from None
    return values.mapping("The body", body)


def _no_such_route(path: str = "") -> Response:
    raise Fault(Code.NO_SUCH_ROUTE, f"The stand-in has no route {request.method} /{path}.")


def _refusal(fault: Fault) -> Response:
    status = HTTPStatus.BAD_REQUEST
    if fault.code in _NOT_FOUND:
        status = HTTPStatus.NOT_FOUND
    elif fault.code in _UNAUTHORIZED:
        status = HTTPStatus.UNAUTHORIZED
    error = {"error": True, "code": fault.code, "message": str(fault)}
    return _reply(error | {"documentation": _DOCUMENTATION}, status)


def _reply(body: View, status: HTTPStatus) -> Response:
    text = json.dumps(body, default=_timestamp)
    return Response(text, status, content_type="application/json; charset=UTF-8")


def _timestamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _pages(api: Api) -> Blueprint:
    pages = Blueprint("pages", __name__, template_folder="templates")

    @pages.get("/")
    def front_page() -> str:
        return render_template("bugs.html", bugs=api.public_bugs()[::-1], site=site)

    @pages.get("/show_bug.cgi")
    def show_bug() -> str:
        bug = api.public_bug(request.args.get("id", ""))
        return render_template("bug.html", bug=bug, comments=bug.comments_for(None))

    @pages.errorhandler(Fault)
    def no_bug(fault: Fault) -> tuple[str, HTTPStatus]:
        status = HTTPStatus.FORBIDDEN if fault.code == Code.PRIVATE_BUG else HTTPStatus.NOT_FOUND
        return render_template("no_bug.html", reason=str(fault)), status

    return pages
