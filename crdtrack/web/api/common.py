"""What the routes share."""

from collections.abc import Callable
from datetime import date
from functools import cache
from inspect import signature
from typing import Annotated, Any

from flask import Response, current_app, request
from flask_openapi3.blueprint import APIBlueprint
from flask_openapi3.models.tag import Tag
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    WrapValidator,
    model_validator,
)

from crdtrack.model.bugs import LARGEST_BUG_ID, BugId, BugKey
from crdtrack.model.errors import BadInput
from crdtrack.model.people import Role
from crdtrack.model.text import did_you_mean
from crdtrack.web.access import authenticate, caller, service
from crdtrack.web.problems import documented

PREFIX = "/api/v1"

Id = Annotated[int, Field(ge=1, le=LARGEST_BUG_ID)]
Number = Annotated[Id, Field(strict=True)]
"""In a body, where `true` must not pass for 1."""
Text = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]
BugReference = Annotated[Number | Text, Field(description="A bug's number, key or URL.")]
ReleaseName = Annotated[Text, Field(description="Such as `4.3` or `openshift/4.3`.")]
Approve = Annotated[StrictBool, Field(description="Write this one although writing is off.")]
Until = Annotated[date | None, Field(description="The last day. By default, 30 days from now.")]

NEXT = "The last page's `next`."
After = Annotated[int, Field(ge=0, le=LARGEST_BUG_ID, description=NEXT)]
Limit = Annotated[int, Field(ge=1, le=1000)]


def _with_one_error(given: object, validate: Callable[[object], object]) -> object:
    try:
        return validate(given)
    except ValidationError:
        raise ValueError(f"must be a bug's key, or its number up to {LARGEST_BUG_ID}") from None


BugName = Annotated[Id | BugKey, WrapValidator(_with_one_error)]
BugInBody = Annotated[Number | BugKey, WrapValidator(_with_one_error)]
AfterBug = Annotated[After | BugKey, WrapValidator(_with_one_error), Field(description=NEXT)]


class Input(BaseModel):
    """A misspelt filter is an error, not a filter that silently does nothing."""

    model_config = ConfigDict(extra="forbid")

    @classmethod
    def model_json_schema(cls, *args: Any, **options: Any) -> dict[str, Any]:
        """flask-openapi3 asks for the plain one on every request, only to read it."""
        return super().model_json_schema(*args, **options) if args or options else _schema_of(cls)

    @model_validator(mode="before")
    @classmethod
    def _no_body_is_an_empty_one(cls, given: object) -> object:
        """A body that is not JSON arrives as None too, and must not pass for an empty one."""
        return {} if given is None and not request.get_data() else given


@cache
def _schema_of(model: type[Input]) -> dict[str, Any]:
    return model.model_json_schema(mode="validation")


class PageQuery(Input):
    limit: Limit = 100
    after: After = 0


class BugPageQuery(Input):
    limit: Limit = 100
    after: AfterBug | None = None


class TextPageQuery(Input):
    """For a list whose order is not that of ids."""

    limit: Limit = 100
    after: Text | None = Field(default=None, description=NEXT)


class BugPath(Input):
    bug: BugName


class FailurePath(Input):
    failure: Id


def guarded(name: str, description: str, role: Role = Role.VIEWER) -> APIBlueprint:
    """Routes that need a token of at least `role`, and of at least qe to write."""
    refusal = documented(f"The token lacks the {role} role, or a grant.")
    routes = APIBlueprint(
        name,
        __name__,
        url_prefix=PREFIX,
        abp_tags=[Tag(name=name, description=description)],
        abp_security=[{"token": []}],
        abp_responses={
            401: documented("The token is missing or not valid."),
            **({} if role == Role.VIEWER else {403: refusal}),
            422: documented("The request is not valid."),
            "default": documented("Any other error, such as 404, 409 or 503."),
        },
        operation_id_callback=lambda name, **_: name,
    )
    routes.before_request(authenticate)
    routes.before_request(lambda: caller().require(role, f"access to {name}"))
    routes.before_request(_refuse_unread_parameters)
    return routes


def bug_named(reference: int | str) -> BugId:
    return service().parse_bug(str(reference))


def _refuse_unread_parameters() -> None:
    query = signature(current_app.view_functions[str(request.endpoint)]).parameters.get("query")
    known = list(query.annotation.model_fields) if query else []
    for name, values in request.args.lists():
        if name not in known:
            hint = did_you_mean(name, known) or f"; it takes {', '.join(known) or 'none'}"
            raise BadInput(f"{name}: this route has no such parameter{hint}")
        if len(values) > 1:
            raise BadInput(f"{name}: a parameter can be given only once")


def reply(view: BaseModel, status: int = 200) -> Response:
    return Response(view.model_dump_json(), status, mimetype="application/json")
