"""Errors as RFC 9457 problem documents."""

from http import HTTPStatus
from typing import Any

from flask import Flask, Response, jsonify
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException

from crdtrack.model import errors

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


def answer_errors_with_problems(app: Flask) -> None:
    @app.errorhandler(errors.CrdtrackError)
    def expected(error: errors.CrdtrackError) -> Response:
        status = next(code for kind, code in _STATUS.items() if isinstance(error, kind))
        return problem(status, str(error))

    @app.errorhandler(RecursionError)
    def too_deep(_: RecursionError) -> Response:
        return problem(HTTPStatus.UNPROCESSABLE_ENTITY, "the body is nested too deeply")

    @app.errorhandler(HTTPException)
    def http(error: HTTPException) -> Response:
        response = problem(error.code or 500, error.description or "")
        response.headers.extend(h for h in error.get_headers() if h[0] != "Content-Type")
        return response
