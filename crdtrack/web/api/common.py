"""What the routes share."""

from typing import Annotated

from flask import Response
from flask_openapi3.blueprint import APIBlueprint
from flask_openapi3.models.tag import Tag
from pydantic import BaseModel, ConfigDict, Field

from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.web.access import authenticate
from crdtrack.web.problems import documented

PREFIX = "/api/v1"

Id = Annotated[int, Field(ge=1, le=LARGEST_BUG_ID)]
Text = Annotated[str, Field(max_length=1000, pattern=r"^[^\x00]*$")]
ReleaseName = Annotated[Text, Field(description="Such as `4.3` or `openshift/4.3`.")]


class Input(BaseModel):
    """A misspelt filter is an error, not a filter that silently does nothing."""

    model_config = ConfigDict(extra="forbid")


class PageQuery(Input):
    limit: int = Field(default=100, ge=1, le=1000)
    after: int = Field(default=0, ge=0, le=LARGEST_BUG_ID, description="The last page's `next`.")


def guarded(name: str, description: str) -> APIBlueprint:
    """Routes that need a token, and answer errors with problem documents."""
    routes = APIBlueprint(
        name,
        __name__,
        url_prefix=PREFIX,
        abp_tags=[Tag(name=name, description=description)],
        abp_security=[{"token": []}],
        abp_responses={
            401: documented("The token is missing or not valid."),
            422: documented("The request is not valid."),
            "default": documented("Any other error, such as 403, 404, 409 or 503."),
        },
        operation_id_callback=lambda name, **_: name,
    )
    routes.before_request(authenticate)
    return routes


def reply(view: BaseModel, status: int = 200) -> Response:
    return Response(view.model_dump_json(), status, mimetype="application/json")
