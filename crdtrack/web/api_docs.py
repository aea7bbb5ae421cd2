"""The OpenAPI document as it is served, and the page on which to browse and try it."""

import gzip
import json
import re
from copy import deepcopy
from functools import lru_cache
from importlib.resources import files
from typing import Any

from flask import Blueprint, Response, render_template, request
from flask_openapi3.openapi import OpenAPI

from crdtrack.model.bugs import JIRA
from crdtrack.web.access import service
from crdtrack.web.api.common import PREFIX
from crdtrack.web.problems import documented

_NEEDS_ROLE = re.compile(r"[Nn]eeds\s+the\s+(qe|admin)\s+role")
_EXPECTATION = {
    "name": "size-is-nullable",
    "crd": "widgets.example.com",
    "field": "spec.size",
    "has": {"nullable": True},
}
_EXAMPLES: dict[str, object] = {
    **dict.fromkeys(("advisory", "name"), "RHBA-2020:0062"),
    "build": "4.3.0-0.nightly-2019-11-19-122017",
    "check": "explain",
    "code": "5d41402abc",
    "crd": _EXPECTATION["crd"],
    "destination": "chat",
    "documents": [_EXPECTATION],
    "erratum": {
        "errata": {"rhba": {"id": 46256, "fulladvisory": "RHBA-2020:0062-01"}},
        "bugs": {"idsfixed": [1769016]},
    },
    "expectation": _EXPECTATION["name"],
    "operator": "samples",
    "product": "openshift",
    "q": "widgets",
    "reason": "The team accepts this until the next release.",
    "release": "4.3",
    "role": "qe",
    "stream": "4.3.0-0.nightly",
}
"""By the name of a parameter or field. Left alone, the page invents text to fit each pattern."""
_ALSO_SHOWN = ("crd", "check", "bugs", "add_bugs")
"""Optional fields without which a request would do little."""


def register_api_docs(app: OpenAPI) -> None:
    @lru_cache(maxsize=8)
    def encoded(root: str, compressed: bool) -> bytes:
        """Every command that goes through the API starts by asking for it."""
        if compressed:
            return gzip.compress(encoded(root, False))
        return json.dumps(_as_served(app.api_doc, root), separators=(",", ":")).encode()

    def document() -> Response:
        compressed = bool(request.accept_encodings["gzip"])
        headers = {"Vary": "Accept-Encoding"} | ({"Content-Encoding": "gzip"} if compressed else {})
        body = encoded(request.script_root, compressed)
        return Response(body, headers=headers, mimetype="application/json")

    # The library's own page has inline script, so only its copy of Swagger UI is used.
    viewer = files("flask_openapi3_swagger") / "templates" / "swagger"
    docs = Blueprint("openapi", __name__, url_prefix=PREFIX, static_folder=str(viewer))
    docs.add_url_rule("/", "openapi", lambda: render_template("api_docs.html"))
    docs.add_url_rule("/openapi.json", "doc_url", document)
    app.register_blueprint(docs)


def _as_served(generated: dict[str, Any], root: str) -> dict[str, Any]:
    """Adds what depends on this installation, and on the guards that all routes share."""
    document = deepcopy(generated)
    document["servers"] = [{"url": root or "/"}]
    for schema in document["components"]["schemas"].values():
        for name, field in schema.get("properties", {}).items():
            if field.get("type") == "string" and name in _EXAMPLES and name != "name":
                field["examples"] = [_EXAMPLES[name]]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            _add_examples(path, operation, document["components"]["schemas"])
            responses = operation["responses"]
            if method != "get" or _NEEDS_ROLE.search(operation.get("description", "")):
                responses.setdefault("403", documented("The token lacks a role or a grant."))
            elif service().config.anonymous_read and "403" not in responses:
                operation["security"].append({})
            if body := operation.get("requestBody"):
                responses["413"] = documented("The body is too large.")
                body["required"] = not _may_be_left_out(body, document["components"]["schemas"])
    return document


def _may_be_left_out(body: dict[str, Any], schemas: dict[str, Any]) -> bool:
    """A JSON object with no required field."""
    schema = _schema_of(body["content"].get("application/json", {}), schemas)
    return "properties" in schema and not schema.get("required")


def _add_examples(path: str, operation: dict[str, Any], schemas: dict[str, Any]) -> None:
    """Only for what a request needs, since the page sends each example that it shows."""
    has_only_jira = [site.name for site in service().configured_sites] == [JIRA]
    bug = "OCPBUGS-43353" if has_only_jira else 1769016
    examples = _EXAMPLES | {"bug": bug, "bugs": [bug], "add_bugs": [bug], "plan": f"verify-{bug}"}
    if "/tokens" in path:
        examples["name"] = "ci-gate"
    for each in operation.get("parameters", ()):
        if each["required"]:
            is_id = each["schema"].get("type") == "integer"
            each["example"] = 1 if is_id else examples[each["name"]]
    body = operation.get("requestBody", {}).get("content", {}).get("application/json")
    if body and path.endswith("/expectations"):
        body["example"] = _EXPECTATION
    elif body:
        schema = _schema_of(body, schemas)
        wanted = (*schema.get("required", ()), *_ALSO_SHOWN)
        body["example"] = {n: examples[n] for n in schema["properties"] if n in wanted}


def _schema_of(body: dict[str, Any], schemas: dict[str, Any]) -> dict[str, Any]:
    schema: dict[str, Any] = schemas.get(body.get("schema", {}).get("$ref", "").split("/")[-1], {})
    return schema
