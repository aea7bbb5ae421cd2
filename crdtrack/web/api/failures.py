from flask import Response
from pydantic import Field

from crdtrack.actions import filing
from crdtrack.actions.links import link_bug
from crdtrack.model.history import FailureState
from crdtrack.reports import failures
from crdtrack.reports.bugs import BugView
from crdtrack.reports.plans import FilingView
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    Approve,
    BugReference,
    FailurePath,
    Input,
    PageQuery,
    ReleaseName,
    Text,
    bug_number,
    guarded,
    reply,
)

routes = guarded("failures", "Checks that fail, or failed, on a CRD of a release.")


class FailureQuery(PageQuery):
    release: ReleaseName | None = None
    operator: Text | None = None
    crd: Text | None = None
    check: Text | None = None
    state: FailureState | None = None
    regression: bool | None = None


class BugToLink(Input):
    bug: BugReference
    path: Text = ""


class BugToFile(Input):
    component: Text | None = Field(default=None, description="By default, from `owners`.")
    sub_component: Text | None = None
    approve: Approve = False
    force: bool = Field(default=False, description="Although an unlinked bug may be about it.")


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
    return reply(
        link_bug(service(), caller(), bug_number(body.bug), failure.crd, failure.check, body.path)
    )


@routes.post("/failures/<int:failure>/filing", responses={200: FilingView, 201: FilingView})
def file_bug(path: FailurePath, body: BugToFile) -> Response:
    """File a bug for a failure

    Answers 409 if it has one. With writing off, 200 only shows the bug. New values replace those
    of a filing that still waits. Needs the qe role.
    """
    view = filing.file_bug(service(), caller(), path.failure, **dict(body))
    return reply(view, 201 if view.bug else 200)


@routes.delete("/failures/<int:failure>/filing", responses={200: FilingView})
def cancel_filing(path: FailurePath) -> Response:
    """Cancel the bug or clone that waits to be filed

    Answers 409 if an earlier attempt has filed it. Needs the qe role.
    """
    return reply(filing.cancel_filing(service(), caller(), path.failure))
