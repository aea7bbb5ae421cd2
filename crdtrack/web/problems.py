"""Errors: RFC 9457 problem documents under /api, and pages elsewhere."""

import logging
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, current_app, flash, jsonify, redirect, request
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from crdtrack.model import errors
from crdtrack.model.text import printable
from crdtrack.web.access import discard_body, is_authenticated, referring_page, template_context

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"

_STATUS = {
    errors.BadInput: HTTPStatus.UNPROCESSABLE_ENTITY,
    errors.NotFound: HTTPStatus.NOT_FOUND,
    errors.Conflict: HTTPStatus.CONFLICT,
    errors.Forbidden: HTTPStatus.FORBIDDEN,
    errors.Refused: HTTPStatus.BAD_GATEWAY,
    errors.Unreachable: HTTPStatus.SERVICE_UNAVAILABLE,
}


class Problem(BaseModel):
    """An error, as RFC 9457 describes."""

    type: str
    title: str
    status: int
    detail: str


def problem(status: int, detail: str) -> Response:
    title = HTTPStatus(status).phrase
    response = jsonify(type="about:blank", title=title, status=int(status), detail=detail)
    response.status_code, response.mimetype = status, MEDIA_TYPE
    return response


def status_of(error: errors.CrdtrackError) -> int:
    return next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)


def invalid_request(error: ValidationError) -> Response:
    causes = (
        f"{'.'.join(map(str, each['loc']))}: {each['msg']}"
        if each["loc"]
        else "the body must be a JSON object, sent as application/json"
        for each in error.errors()
    )
    return problem(HTTPStatus.UNPROCESSABLE_ENTITY, "; ".join(causes))


def documented(description: str) -> dict[str, Any]:
    """An OpenAPI response that is a problem."""
    schema = {"$ref": f"#/components/schemas/{Problem.__name__}"}
    return {"description": description, "content": {MEDIA_TYPE: {"schema": schema}}}


def answer_errors(app: Flask) -> None:
    @app.errorhandler(errors.CrdtrackError)
    def expected(error: errors.CrdtrackError) -> Response:
        status = status_of(error)
        if isinstance(error, errors.Unreachable) and not is_authenticated():
            # The cause names servers and files, which are none of a stranger's business.
            log.warning("%s", error)
            return _answer(status, "a server that crdtrack needs is not answering; see its log")
        return _answer(status, str(error))

    @app.errorhandler(RecursionError)
    def too_deep(_: RecursionError) -> Response:
        return _answer(HTTPStatus.UNPROCESSABLE_ENTITY, "the body is nested too deeply")

    @app.errorhandler(RequestEntityTooLarge)
    def too_large(error: RequestEntityTooLarge) -> ResponseReturnValue:
        if request.blueprint == "pages" and (page := referring_page()):
            discard_body()
            flash(_detail(error), "refusal")
            return redirect(page, HTTPStatus.SEE_OTHER)
        return http(error)

    @app.errorhandler(HTTPException)
    def http(error: HTTPException) -> Response:
        response = _answer(error.code or 500, _detail(error))
        response.headers.extend(h for h in error.get_headers() if h[0] != "Content-Type")
        return response


def _detail(error: HTTPException) -> str:
    """In plain words, where Werkzeug would use its own."""
    detail = error.description or ""
    plain = {
        404: "there is nothing at this address",
        405: f"this address does not take {request.method}",
        413: "the body is larger than this address takes",
        500: "crdtrack has a fault; its log has the details",
    }
    return plain.get(error.code or 500, detail) if detail == type(error).description else detail


def _answer(status: int, detail: str) -> Response:
    if request.path.split("/")[1] == "api":
        return problem(status, detail)
    # Without the context of the page that failed, which may need a caller or the database.
    page = current_app.jinja_env.get_template("error.html").render(
        template_context(),
        status=int(status),
        title=HTTPStatus(status).phrase.capitalize(),
        detail=printable(detail),
    )
    return Response(page, status)
