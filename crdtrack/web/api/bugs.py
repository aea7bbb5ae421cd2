from flask import Response
from pydantic import Field

from crdtrack.actions import bugs as actions
from crdtrack.actions import links, reading
from crdtrack.reports import bugs as reports
from crdtrack.reports import tracker
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    Approve,
    BugPath,
    Input,
    PageQuery,
    ReleaseName,
    Text,
    guarded,
    reply,
)

routes = guarded("bugs", "Bugs as last read from Bugzilla, and what they wait for.")


class BugQuery(PageQuery):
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


@routes.get("/bugs", responses={200: reports.Bugs})
def list_bugs(query: BugQuery) -> Response:
    """List the bugs that have a link or are in an advisory"""
    return reply(reports.list_bugs(service(), caller(), **dict(query)))


@routes.get("/bugs/<int:bug>", responses={200: reports.BugView})
def show_bug(path: BugPath) -> Response:
    """Show a bug, and each condition for verifying it"""
    return reply(reports.show_tracked_bug(service(), caller(), path.bug))


@routes.get("/bugs/<int:bug>/current", responses={200: reports.BugView})
def show_bug_afresh(path: BugPath) -> Response:
    """Show a bug as Bugzilla has it now

    A viewer gets only tracked bugs, and an anonymous reader only the last reading.
    """
    return reply(reading.show_bug_afresh(service(), caller(), path.bug))


@routes.get("/tracker", responses={200: tracker.TrackerView})
def show_tracker() -> Response:
    """Tell which Bugzilla the bugs are in"""
    return reply(tracker.show_tracker(service(), caller()))


@routes.post("/bugs/<int:bug>/links", responses={200: reports.BugView})
def link_bug(path: BugPath, body: LinkInput) -> Response:
    """Link a bug to a CRD and check

    Needs the qe role. Linking again changes nothing.
    """
    return reply(links.link_bug(service(), caller(), path.bug, **dict(body)))


@routes.delete("/bugs/<int:bug>/links", responses={200: reports.BugView})
def unlink_bug(path: BugPath, query: LinkInput) -> Response:
    """Remove a link

    Needs the qe role.
    """
    return reply(links.unlink_bug(service(), caller(), path.bug, **dict(query)))


@routes.post("/bugs/<int:bug>/verification", responses={200: reports.BugView})
def verify_bug(path: BugPath, body: VerifyInput) -> Response:
    """Verify a bug now, if every condition is met

    Needs the qe role.
    """
    return reply(actions.verify_bug(service(), caller(), path.bug, **dict(body)))


@routes.put("/bugs/<int:bug>/exemption", responses={200: reports.BugView})
def exempt_bug(path: BugPath) -> Response:
    """Keep crdtrack from writing anything to a bug

    Needs the qe role.
    """
    return reply(actions.exempt_bug(service(), caller(), path.bug))


@routes.delete("/bugs/<int:bug>/exemption", responses={200: reports.BugView})
def end_exemption(path: BugPath) -> Response:
    """Let crdtrack write to a bug again

    Needs the qe role.
    """
    return reply(actions.end_exemption(service(), caller(), path.bug))
