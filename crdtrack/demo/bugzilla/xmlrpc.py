"""The API over XML-RPC, which is what python-bugzilla picks unless it is told otherwise."""

from typing import Any
from xml.parsers.expat import ExpatError
from xmlrpc import client as wire

from flask import Blueprint, Response, request

from crdtrack.demo.bugzilla import values
from crdtrack.demo.bugzilla.api import Api
from crdtrack.demo.bugzilla.faults import Fault


def blueprint(api: Api) -> Blueprint:
    xmlrpc = Blueprint("xmlrpc", __name__)

    @xmlrpc.route("/xmlrpc.cgi", methods=["HEAD", "POST"])
    def endpoint() -> Response:
        # Faults go out as HTTP 200 too, and stored control characters as XML that nobody can parse.
        document = wire.dumps(_answer(api, request.get_data()), methodresponse=True)
        return Response(document, content_type="text/xml")

    return xmlrpc


def _answer(api: Api, document: bytes) -> tuple[Any] | wire.Fault:
    try:
        arguments, method = wire.loads(document, use_builtin_types=True)
    except (ExpatError, ValueError, wire.Error):
        return wire.Fault("Client", "The request is not XML-RPC.")  # type: ignore[arg-type]
    try:
        params = values.mapping("The argument", arguments[0] if arguments else {})
        result = api.call(method or "", params, request.headers.get("Authorization", ""))
        return (_without_nulls(result),)
    except Fault as fault:
        return wire.Fault(int(fault.code), str(fault))


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_without_nulls(each) for each in value]
    return value
