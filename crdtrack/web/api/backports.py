"""Families and their gaps, clones and declines."""

from typing import Literal

from flask import Response
from flask_openapi3.models.data_type import DataType
from flask_openapi3.models.media_type import MediaType
from flask_openapi3.models.schema import Schema
from pydantic import Field

from crdtrack.backports import actions, views
from crdtrack.backports.policy import BackportState
from crdtrack.backports.views import Families, FamilyView, Gaps, gaps_as_csv
from crdtrack.triage.views import FilingView
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    Approve,
    BugPageQuery,
    BugPath,
    Input,
    ReleaseName,
    Text,
    TextPageQuery,
    guarded,
    reply,
)

routes = guarded("backports", "Which supported releases still lack a fix.")


class Filters(Input):
    release: ReleaseName | None = None
    operator: Text | None = None
    assignee: Text | None = None
    state: BackportState | None = None


class GapQuery(Filters, TextPageQuery):
    format: Literal["json", "csv"] = Field(default="json", description="CSV comes unpaged.")


class FamilyQuery(Filters, BugPageQuery):
    gaps_only: bool = False


class NewClone(Input):
    release: ReleaseName
    approve: Approve = False
    force: bool = Field(default=False, description="Although an unlinked bug may be that clone.")


class DeclinedRelease(Input):
    release: ReleaseName


class NewDecline(DeclinedRelease):
    reason: Text


class GapList(Gaps):
    model_config = Gaps.model_config | {  # type: ignore[assignment]
        "openapi_extra": {"content": {"text/csv": MediaType(schema=Schema(type=DataType.STRING))}}
    }


@routes.get("/backports", responses={200: GapList})
def list_gaps(query: GapQuery) -> Response:
    """List the gaps: releases in which a linked check still fails"""
    filters = query.model_dump(include=set(Filters.model_fields))
    if query.format == "json":
        page = views.list_gaps(service(), caller(), **filters, after=query.after, limit=query.limit)
        return reply(page)
    text = gaps_as_csv(views.list_gaps(service(), caller(), **filters).gaps)
    headers = {"Content-Disposition": "attachment; filename=backports.csv"}
    # Without the mark, Excel does not take it for UTF-8.
    return Response(text.encode("utf-8-sig"), mimetype="text/csv", headers=headers)


@routes.get("/backports/families", responses={200: Families})
def list_families(query: FamilyQuery) -> Response:
    """List families, each with its state in every supported release"""
    return reply(views.list_families(service(), caller(), **dict(query)))


@routes.get("/backports/<bug:bug>", responses={200: FamilyView})
def show_family_afresh(path: BugPath) -> Response:
    """Show a bug's family

    Reads it from the tracker afresh, unless the reader is anonymous.
    """
    return reply(actions.show_family_afresh(service(), caller(), path.bug))


@routes.post("/backports/<bug:bug>/clones", responses={200: FilingView, 201: FilingView})
def create_clone(path: BugPath, body: NewClone) -> Response:
    """File the clone that a release lacks

    Answers 409 if it has one. With writing off, 200 only shows the clone. Needs the qe role.
    """
    view = actions.create_clone(service(), caller(), path.bug, **dict(body))
    return reply(view, 201 if view.bug else 200)


@routes.post("/backports/<bug:bug>/decline", responses={200: FamilyView})
def decline_backport(path: BugPath, body: NewDecline) -> Response:
    """Decline a backport

    Nothing is filed. Answers 409 if the release has a bug, or is unaffected. Needs the qe role.
    """
    return reply(actions.decline_backport(service(), caller(), path.bug, **dict(body)))


@routes.delete("/backports/<bug:bug>/decline", responses={200: FamilyView})
def reconsider_backport(path: BugPath, query: DeclinedRelease) -> Response:
    """Take a decline back

    Needs the qe role.
    """
    return reply(actions.reconsider_backport(service(), caller(), path.bug, query.release))
