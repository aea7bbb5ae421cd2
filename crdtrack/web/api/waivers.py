from flask import Response
from pydantic import Field

from crdtrack.actions import waivers as actions
from crdtrack.reports import advisories as reports
from crdtrack.reports import advisory_views as views
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Id, Input, PageQuery, ReleaseName, Text, Until, guarded, reply

routes = guarded("waivers", "Regressions that someone has accepted for a while.")


class WaiverQuery(PageQuery):
    release: ReleaseName | None = None
    crd: Text | None = None
    check: Text | None = None
    active: bool = Field(default=False, description="Leave out expired and revoked ones.")


class WaiverPath(Input):
    waiver: Id


class NewWaiver(Input):
    release: ReleaseName
    crd: Text
    check: Text
    reason: Text
    until: Until = None


@routes.get("/waivers", responses={200: views.Waivers})
def list_waivers(query: WaiverQuery) -> Response:
    """List waivers"""
    return reply(reports.list_waivers(service(), caller(), **dict(query)))


@routes.post("/waivers", responses={201: views.WaiverView})
def waive(body: NewWaiver) -> Response:
    """Stop a regression from blocking advisories

    Needs the qe role. The token's name is recorded as the author.
    """
    return reply(actions.waive(service(), caller(), **dict(body)), 201)


@routes.delete("/waivers/<int:waiver>", responses={200: views.WaiverView})
def revoke_waiver(path: WaiverPath) -> Response:
    """Revoke a waiver

    Needs the qe role. It stays on record.
    """
    return reply(actions.revoke_waiver(service(), caller(), path.waiver))
