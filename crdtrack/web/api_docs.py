"""The OpenAPI document, and the page on which to try it. Neither holds any data."""

import gzip
import json
import re
from copy import deepcopy
from functools import lru_cache
from importlib.resources import files
from typing import Any

from flask import Blueprint, Response, render_template, request
from flask_openapi3.openapi import OpenAPI

from crdtrack.web.access import service
from crdtrack.web.api.common import PREFIX
from crdtrack.web.problems import documented

DESCRIPTION = (
    "Send a token as `Authorization: Bearer TOKEN`. A browser that is signed in can read without "
    "one. Writing needs at least the qe role. Errors are RFC 9457 problem "
    "documents. To get a list's next page, pass its `next` as `after`."
)
_NEEDS_ROLE = re.compile(r"[Nn]eeds\s+the\s+(qe|admin)\s+role")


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
    for operations in document["paths"].values():
        for method, operation in operations.items():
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
    reference = body["content"].get("application/json", {}).get("schema", {}).get("$ref", "")
    schema = schemas.get(reference.rpartition("/")[2], {})
    return "properties" in schema and not schema.get("required")
