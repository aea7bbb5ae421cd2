from flask import Response

from crdtrack.actions import bugs as actions
from crdtrack.reports import bugs as reports
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Id, Input, PageQuery, Text, guarded, reply

routes = guarded("bugs", "Bugs as last read from Bugzilla, and what they wait for.")


class BugPath(Input):
    bug: Id


class LinkInput(Input):
    crd: Text
    check: Text
    path: Text = ""


@routes.get("/bugs", responses={200: reports.Bugs})
def list_bugs(query: PageQuery) -> Response:
    """List the bugs that have a link or are in an advisory"""
    return reply(reports.list_bugs(service(), caller(), **dict(query)))


@routes.get("/bugs/<int:bug>", responses={200: reports.BugView})
def show_bug(path: BugPath) -> Response:
    """Show a bug, and each condition for verifying it"""
    return reply(reports.show_bug(service(), caller(), path.bug))


@routes.post("/bugs/<int:bug>/links", responses={200: reports.BugView})
def link_bug(path: BugPath, body: LinkInput) -> Response:
    """Link a bug to a CRD and check

    Needs the qe role. Linking again changes nothing.
    """
    return reply(actions.link_bug(service(), caller(), path.bug, **dict(body)))


@routes.delete("/bugs/<int:bug>/links", responses={200: reports.BugView})
def unlink_bug(path: BugPath, query: LinkInput) -> Response:
    """Remove a link

    Needs the qe role.
    """
    return reply(actions.unlink_bug(service(), caller(), path.bug, **dict(query)))
