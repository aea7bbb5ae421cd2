"""What the routes share."""

from inspect import signature
from typing import Annotated

from flask import Response, current_app, request
from flask_openapi3.blueprint import APIBlueprint
from flask_openapi3.models.tag import Tag
from pydantic import BaseModel, ConfigDict, Field

from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.model.errors import BadInput
from crdtrack.model.people import Role
from crdtrack.web.access import authenticate, caller, service
from crdtrack.web.problems import documented

PREFIX = "/api/v1"

Id = Annotated[int, Field(ge=1, le=LARGEST_BUG_ID)]
Number = Annotated[Id, Field(strict=True)]
"""In a body, where `true` must not pass for 1."""
Text = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]
BugReference = Annotated[Number | Text, Field(description="A bug's number or its URL.")]
ReleaseName = Annotated[Text, Field(description="Such as `4.3` or `openshift/4.3`.")]


class Input(BaseModel):
    """A misspelt filter is an error, not a filter that silently does nothing."""

    model_config = ConfigDict(extra="forbid")


class PageQuery(Input):
    limit: int = Field(default=100, ge=1, le=1000)
    after: int = Field(default=0, ge=0, le=LARGEST_BUG_ID, description="The last page's `next`.")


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


def bug_number(reference: int | str) -> int:
    return service().config.require_bugzilla().bug_number(str(reference))


def _refuse_unread_parameters() -> None:
    """Routes that take a query refuse unknown parameters by themselves."""
    view = current_app.view_functions[str(request.endpoint)]
    if request.args and "query" not in signature(view).parameters:
        raise BadInput(f"{next(iter(request.args))}: this route takes no parameters")


def reply(view: BaseModel, status: int = 200) -> Response:
    return Response(view.model_dump_json(), status, mimetype="application/json")
