"""Bugs, their links and verification, and the planned writes."""

from flask import Response
from pydantic import Field

from crdtrack.access import views as access_views
from crdtrack.bugs import views as bug_views
from crdtrack.triage import actions as triage_actions
from crdtrack.triage import views as triage_views
from crdtrack.verification import actions as verification_actions
from crdtrack.verification import views as verification_views
from crdtrack.verification.views import BugView
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    Approve,
    BugName,
    BugPageQuery,
    BugPath,
    Input,
    PageQuery,
    ReleaseName,
    Text,
    guarded,
    reply,
)

bug_routes = guarded("bugs", "Bugs as last read from the tracker, and what they wait for.")


class BugQuery(BugPageQuery):
    release: ReleaseName | None = Field(default=None, description="The one that it targets.")
    status: Text | None = None
    assignee: Text | None = None
    crd: Text | None = Field(default=None, description="One that it is linked to.")


class LinkInput(Input):
    crd: Text
    check: Text
    path: Text = ""


class VerifyInput(Input):
    approve: Approve = False
    broken: Text | None = Field(
        default=None, description="An older image, in a stream's repository, that shows the fault."
    )


@bug_routes.get("/bugs", responses={200: bug_views.Bugs})
def list_bugs(query: BugQuery) -> Response:
    """List the bugs that have a link or are in an advisory"""
    return reply(bug_views.list_bugs(service(), caller(), **dict(query)))


@bug_routes.get("/bugs/<bug:bug>", responses={200: verification_views.BugView})
def show_bug(path: BugPath) -> Response:
    """Show a bug, and each condition for verifying it"""
    return reply(verification_views.show_tracked_bug(service(), caller(), path.bug))


@bug_routes.get("/bugs/<bug:bug>/current", responses={200: verification_views.BugView})
def show_bug_afresh(path: BugPath) -> Response:
    """Show a bug as the tracker has it now

    A viewer gets only tracked bugs, and an anonymous reader only the last reading.
    """
    return reply(verification_actions.show_bug_afresh(service(), caller(), path.bug))


@bug_routes.get("/tracker", responses={200: bug_views.TrackerView})
def show_tracker() -> Response:
    """Tell which trackers the bugs are in"""
    return reply(bug_views.show_tracker(service(), caller()))


@bug_routes.post("/bugs/<bug:bug>/links", responses={200: verification_views.BugView})
def link_bug(path: BugPath, body: LinkInput) -> Response:
    """Link a bug to a CRD and check

    Needs the qe role. Linking again changes nothing.
    """
    return reply(verification_actions.link_bug(service(), caller(), path.bug, **dict(body)))


@bug_routes.delete("/bugs/<bug:bug>/links", responses={200: verification_views.BugView})
def unlink_bug(path: BugPath, query: LinkInput) -> Response:
    """Remove a link

    Needs the qe role.
    """
    return reply(verification_actions.unlink_bug(service(), caller(), path.bug, **dict(query)))


@bug_routes.post("/bugs/<bug:bug>/verification", responses={200: verification_views.BugView})
def verify_bug(path: BugPath, body: VerifyInput) -> Response:
    """Verify a bug now, if every condition is met

    Needs the qe role.
    """
    return reply(verification_actions.verify_bug(service(), caller(), path.bug, **dict(body)))


@bug_routes.put("/bugs/<bug:bug>/exemption", responses={200: verification_views.BugView})
def exempt_bug(path: BugPath) -> Response:
    """Keep crdtrack from writing anything to a bug

    Needs the qe role.
    """
    return reply(verification_actions.exempt_bug(service(), caller(), path.bug))


@bug_routes.delete("/bugs/<bug:bug>/exemption", responses={200: verification_views.BugView})
def end_exemption(path: BugPath) -> Response:
    """Let crdtrack write to a bug again

    Needs the qe role.
    """
    return reply(verification_actions.end_exemption(service(), caller(), path.bug))


plan_routes = guarded(
    "plans", "What crdtrack would write to the tracker, and the record of what it did."
)


class PlanPath(Input):
    plan: Text


class AuditQuery(PageQuery):
    bug: BugName | None = None
    action: Text | None = None


@plan_routes.get("/plans", responses={200: triage_views.Plans})
def list_plans() -> Response:
    """List every planned write in full"""
    return reply(triage_views.list_plans(service(), caller()))


@plan_routes.post("/plans/<plan>/approval", responses={200: BugView})
def approve_plan(path: PlanPath) -> Response:
    """Write one plan although writing is off

    It is decided again first. Needs the qe role.
    """
    return reply(triage_actions.approve_plan(service(), caller(), path.plan))


@plan_routes.get("/audit", responses={200: access_views.AuditTrail})
def list_audit(query: AuditQuery) -> Response:
    """List decisions and writes, newest first"""
    return reply(access_views.list_audit(service(), caller(), **dict(query)))
