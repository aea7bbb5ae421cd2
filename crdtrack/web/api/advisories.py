"""Advisories, their readiness, and waivers."""

from typing import Annotated, Any, Literal

from flask import Response
from pydantic import Field, StrictBool

from crdtrack.advisories import views
from crdtrack.advisories.actions import advisories as advisory_actions
from crdtrack.advisories.actions import waivers as waiver_actions
from crdtrack.advisories.policy.values import AdvisoryState, Readiness
from crdtrack.advisories.text import as_markdown, as_text
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    BugInBody,
    BugName,
    BugPageQuery,
    Id,
    Input,
    PageQuery,
    ReleaseName,
    Text,
    Until,
    guarded,
    reply,
)

advisory_routes = guarded("advisories", "Errata, and whether they can ship.")
Bugs = Annotated[list[BugInBody], Field(max_length=5000)]
Names = Annotated[list[Text], Field(max_length=1000)]
FindBugs = Annotated[
    StrictBool, Field(description="Add the release's fixed bugs that are in no advisory.")
]
_REPORT = {
    "description": "The report, in the format asked for.",
    "content": {
        "application/json": {"schema": {"$ref": "#/components/schemas/ReadinessView"}},
        "text/markdown": {"schema": {"type": "string"}},
        "text/plain": {"schema": {"type": "string"}},
    },
}


class AdvisoryQuery(PageQuery):
    release: ReleaseName | None = None
    state: AdvisoryState | None = None
    readiness: Readiness | None = None
    bug: BugName | None = None


class NewAdvisory(Input):
    name: Text
    release: ReleaseName
    bugs: Bugs = Field(default=[])
    find_bugs: FindBugs = False
    operators: Names = Field(default=[], description="Only their regressions count.")
    build: Text | None = Field(default=None, description="Pins the candidate.")


class AdvisoryChanges(Input):
    name: Text | None = None
    release: ReleaseName | None = None
    add_bugs: Bugs = Field(default=[])
    remove_bugs: Bugs = Field(default=[])
    find_bugs: FindBugs = False
    remove_issues: Bugs = Field(default=[], description="The same as `remove_bugs`.")
    operators: Names | None = Field(default=None, description="An empty list lifts the limit.")
    build: Text | None = Field(default=None, description="Pins the candidate.")
    unpin: StrictBool = False
    dropped: StrictBool | None = None
    reopen: StrictBool = Field(default=False, description="Undoes `shipped`. Needs the admin role.")


class ImportedAdvisory(Input):
    erratum: dict[str, Any] = Field(
        description="The Errata Tool's `/api/v1/erratum/ID`, or a Konflux shipment file as JSON."
    )
    release: ReleaseName | None = Field(
        default=None, description="By default a shipment's, or its bugs' target."
    )
    source: Text = Field(default="the erratum", description="What errors call it.")
    name: Text | None = Field(default=None, description="For a shipment that has no `live_id` yet.")


class AdvisoryPath(Input):
    advisory: Text = Field(description="Any name that it has had, or its id.")


class AttestationPath(AdvisoryPath):
    bug: BugName


class NewAttestation(Input):
    reason: Text
    until: Until = None


class ReadinessQuery(Input):
    build: Text | None = Field(default=None, description="Judged in place of its candidate.")


class ReportQuery(ReadinessQuery):
    format: Literal["json", "text", "markdown"] = "json"


class UnattachedQuery(BugPageQuery):
    release: ReleaseName


@advisory_routes.get("/advisories", responses={200: views.Advisories})
def list_advisories(query: AdvisoryQuery) -> Response:
    """List advisories, each with its last known readiness"""
    return reply(views.list_advisories(service(), caller(), **dict(query)))


@advisory_routes.post("/advisories", responses={201: views.AdvisoryView})
def create_advisory(body: NewAdvisory) -> Response:
    """Create an advisory

    Needs the qe role. Creating the same one again changes nothing.
    """
    return reply(advisory_actions.create_advisory(service(), caller(), **dict(body)), 201)


@advisory_routes.post("/advisory-imports", responses={200: views.AdvisoryView})
def import_advisory(body: ImportedAdvisory) -> Response:
    """Create or update an advisory from the Errata Tool's JSON, or from a Konflux shipment

    Needs the qe role.
    """
    return reply(advisory_actions.import_advisory(service(), caller(), **dict(body)))


@advisory_routes.get("/advisories/<advisory>", responses={200: views.AdvisoryView})
def show_advisory(path: AdvisoryPath) -> Response:
    """Show one advisory"""
    return reply(views.show_advisory(service(), caller(), path.advisory))


@advisory_routes.patch("/advisories/<advisory>", responses={200: views.AdvisoryView})
def edit_advisory(path: AdvisoryPath, body: AdvisoryChanges) -> Response:
    """Change an advisory

    Needs the qe role. What is left out stays as it is. Once shipped, only its name can change.
    """
    changes = dict(body)
    changes["remove_bugs"] = [*body.remove_bugs, *changes.pop("remove_issues")]
    return reply(advisory_actions.edit_advisory(service(), caller(), path.advisory, **changes))


@advisory_routes.get("/advisories/<advisory>/readiness", responses={200: views.ReadinessView})
def show_readiness_afresh(path: AdvisoryPath, query: ReadinessQuery) -> Response:
    """Tell whether an advisory can ship, and why not

    Reads its bugs from the tracker afresh, unless the reader is anonymous.
    """
    return reply(
        advisory_actions.show_readiness_afresh(service(), caller(), path.advisory, query.build)
    )


@advisory_routes.get("/advisories/<advisory>/report", responses={200: _REPORT})
def show_advisory_report(path: AdvisoryPath, query: ReportQuery) -> Response:
    """Get an advisory's readiness from the mirror, as JSON, text or Markdown"""
    view = views.show_readiness(service(), caller(), path.advisory, query.build)
    if query.format == "markdown":
        return Response(f"{as_markdown(view)}\n", mimetype="text/markdown")
    if query.format == "text":
        return Response(f"{as_text(view)}\n", mimetype="text/plain")
    return reply(view)


@advisory_routes.put(
    "/advisories/<advisory>/attestations/<bug:bug>", responses={200: views.AdvisoryView}
)
def attest(path: AttestationPath, body: NewAttestation) -> Response:
    """Vouch for a bug that crdtrack's account may not read

    Needs the admin role. It replaces any earlier attestation of that bug in this advisory.
    """
    return reply(waiver_actions.attest(service(), caller(), **dict(path), **dict(body)))


@advisory_routes.delete(
    "/advisories/<advisory>/attestations/<bug:bug>", responses={200: views.AdvisoryView}
)
def withdraw_attestation(path: AttestationPath) -> Response:
    """Withdraw an attestation

    Needs the admin role.
    """
    return reply(waiver_actions.withdraw_attestation(service(), caller(), **dict(path)))


@advisory_routes.get("/unattached-bugs", responses={200: views.UnattachedBugs})
def list_unattached_afresh(query: UnattachedQuery) -> Response:
    """List a release's verified bugs that are in no advisory

    Searches the tracker afresh, unless the reader is anonymous.
    """
    return reply(advisory_actions.list_unattached_afresh(service(), caller(), **dict(query)))


waiver_routes = guarded("waivers", "Regressions that someone has accepted for a while.")


class WaiverQuery(PageQuery):
    release: ReleaseName | None = None
    crd: Text | None = None
    check: Text | None = None
    active: bool = Field(default=False, description="Leave out expired and revoked ones.")


class WaiverPath(Input):
    waiver: Id


class NewWaiver(Input):
    release: ReleaseName
    crd: Text | None = Field(default=None, description="A glob. Needed unless `cause` is given.")
    check: Text | None = Field(default=None, description="Needed unless `cause` is given.")
    reason: Text
    until: Until = None
    cause: Text | list[Text] = Field(default=[], description="Only today's findings of these.")
    path: Text | None = Field(default=None, description="Only today's findings at this glob.")


@waiver_routes.get("/waivers", responses={200: views.Waivers})
def list_waivers(query: WaiverQuery) -> Response:
    """List waivers"""
    return reply(views.list_waivers(service(), caller(), **dict(query)))


@waiver_routes.post("/waivers", responses={201: views.WaiverView})
def waive(body: NewWaiver) -> Response:
    """Stop a regression from blocking advisories

    Needs the qe role. The token's name is recorded as the author.
    """
    return reply(waiver_actions.waive(service(), caller(), **dict(body)), 201)


@waiver_routes.delete("/waivers/<int:waiver>", responses={200: views.WaiverView})
def revoke_waiver(path: WaiverPath) -> Response:
    """Revoke a waiver

    Needs the qe role. It stays on record.
    """
    return reply(waiver_actions.revoke_waiver(service(), caller(), path.waiver))
