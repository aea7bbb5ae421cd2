from flask import Response
from pydantic import Field, StrictBool

from crdtrack.actions import tokens as actions
from crdtrack.model.people import Role
from crdtrack.reports import tokens as reports
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Input, PageQuery, Text, guarded, reply

routes = guarded("tokens", "Who may use the API. These routes need the admin role.", Role.ADMIN)


class TokenPath(Input):
    name: Text


class TokenInput(Input):
    name: Text
    role: Role
    sees_restricted: StrictBool = Field(
        default=False, description="Only a caller who has this grant can give it."
    )
    expires_in: Text | None = Field(default=None, description="Such as `12h` or `90d`.")


@routes.get("/tokens", responses={200: reports.Tokens})
def list_tokens(query: PageQuery) -> Response:
    """List the tokens, without their secrets"""
    return reply(reports.list_tokens(service(), caller(), **dict(query)))


@routes.post("/tokens", responses={201: reports.NewToken})
def issue_token(body: TokenInput) -> Response:
    """Create a token

    A name that is in use is a 409, unless its token has expired.
    """
    return reply(actions.issue_token(service(), caller(), **dict(body)), 201)


@routes.delete("/tokens/<name>", responses={200: reports.TokenView})
def revoke_token(path: TokenPath) -> Response:
    """Revoke a token, and sign out whoever signed in with it"""
    return reply(actions.revoke_token(service(), caller(), path.name))
