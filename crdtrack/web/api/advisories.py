from datetime import date

from flask import Response
from pydantic import Field

from crdtrack.actions import advisories as actions
from crdtrack.reports import advisories as reports
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Input, Number, PageQuery, ReleaseName, Text, guarded, reply

routes = guarded("advisories", "Errata, whether they can ship, and waivers.")


class NewAdvisory(Input):
    name: Text
    release: ReleaseName
    bugs: list[Number] = Field(default=[], max_length=5000)


class AdvisoryPath(Input):
    advisory: Text = Field(description="Its name or its id.")


class ReadinessQuery(Input):
    build: Text | None = Field(default=None, description="By default, the newest nightly.")


class WaiverQuery(PageQuery):
    release: ReleaseName | None = None


class NewWaiver(Input):
    release: ReleaseName
    crd: Text
    check: Text
    reason: Text
    until: date | None = Field(default=None, description="By default, 30 days from now.")


@routes.get("/advisories", responses={200: reports.Advisories})
def list_advisories(query: PageQuery) -> Response:
    """List advisories"""
    return reply(reports.list_advisories(service(), caller(), **dict(query)))


@routes.post("/advisories", responses={201: reports.AdvisoryView})
def create_advisory(body: NewAdvisory) -> Response:
    """Create an advisory

    Needs the qe role. Creating the same one again changes nothing.
    """
    return reply(actions.create_advisory(service(), caller(), **dict(body)), 201)


@routes.get("/advisories/<advisory>", responses={200: reports.AdvisoryView})
def show_advisory(path: AdvisoryPath) -> Response:
    """Show one advisory"""
    return reply(reports.AdvisoryView.of(reports.find_advisory(service(), caller(), path.advisory)))


@routes.get("/advisories/<advisory>/readiness", responses={200: reports.ReadinessView})
def show_readiness(path: AdvisoryPath, query: ReadinessQuery) -> Response:
    """Tell whether an advisory can ship, and why not

    Reads its bugs from Bugzilla afresh.
    """
    return reply(actions.show_readiness_afresh(service(), caller(), path.advisory, query.build))


@routes.get("/waivers", responses={200: reports.Waivers})
def list_waivers(query: WaiverQuery) -> Response:
    """List waivers, expired ones too"""
    return reply(reports.list_waivers(service(), caller(), **dict(query)))


@routes.post("/waivers", responses={201: reports.WaiverView})
def waive(body: NewWaiver) -> Response:
    """Stop a regression from blocking advisories

    Needs the qe role. The token's name is recorded as the author.
    """
    return reply(actions.waive(service(), caller(), **dict(body)), 201)
