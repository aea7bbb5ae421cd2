from flask import Response

from crdtrack.actions.bugs import link_bug
from crdtrack.model.history import FailureState
from crdtrack.reports import failures
from crdtrack.reports.bugs import BugView
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Id, Input, PageQuery, ReleaseName, Text, guarded, reply

routes = guarded("failures", "Checks that fail, or failed, on a CRD of a release.")


class FailureQuery(PageQuery):
    release: ReleaseName | None = None
    operator: Text | None = None
    crd: Text | None = None
    check: Text | None = None
    state: FailureState | None = None
    regression: bool | None = None


class FailurePath(Input):
    failure: Id


class BugToLink(Input):
    bug: Id
    path: Text = ""


@routes.get("/failures", responses={200: failures.Failures})
def list_failures(query: FailureQuery) -> Response:
    """List failures, with their first bad and last good builds"""
    return reply(failures.list_failures(service(), caller(), **dict(query)))


@routes.get("/failures/<int:failure>", responses={200: failures.FailureView})
def show_failure(path: FailurePath) -> Response:
    """Show one failure"""
    return reply(failures.show_failure(service(), caller(), path.failure))


@routes.post("/failures/<int:failure>/bugs", responses={200: BugView})
def link_failure(path: FailurePath, body: BugToLink) -> Response:
    """Link a failure to a bug

    The link is judged in the release that the bug targets. Needs the qe role.
    """
    failure = failures.show_failure(service(), caller(), path.failure)
    return reply(link_bug(service(), caller(), body.bug, failure.crd, failure.check, body.path))
