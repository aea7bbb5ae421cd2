"""Failures and their bugs, and the ON_QA queue."""

from flask import Response
from pydantic import Field

from crdtrack.dashboards import failures
from crdtrack.model.history import FailureState
from crdtrack.triage import actions, views
from crdtrack.triage.views import FilingView
from crdtrack.verification.actions import link_bug
from crdtrack.verification.views import BugView
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    AfterBug,
    Approve,
    BugReference,
    FailurePath,
    Input,
    Limit,
    PageQuery,
    ReleaseName,
    Text,
    bug_named,
    guarded,
    reply,
)

failure_routes = guarded("failures", "Checks that fail, or failed, on a CRD of a release.")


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


@failure_routes.get("/failures", responses={200: failures.Failures})
def list_failures(query: FailureQuery) -> Response:
    """List failures, with their first bad and last good builds"""
    return reply(failures.list_failures(service(), caller(), **dict(query)))


@failure_routes.get("/failures/<int:failure>", responses={200: failures.FailureView})
def show_failure(path: FailurePath) -> Response:
    """Show one failure"""
    return reply(failures.show_failure(service(), caller(), path.failure))


@failure_routes.post("/failures/<int:failure>/bugs", responses={200: BugView})
def link_failure(path: FailurePath, body: BugToLink) -> Response:
    """Link a failure to a bug

    The link is judged in the release that the bug targets. Needs the qe role.
    """
    failure = failures.show_failure(service(), caller(), path.failure)
    return reply(
        link_bug(service(), caller(), bug_named(body.bug), failure.crd, failure.check, body.path)
    )


@failure_routes.post("/failures/<int:failure>/filing", responses={200: FilingView, 201: FilingView})
def file_bug(path: FailurePath, body: BugToFile) -> Response:
    """File a bug for a failure

    Answers 409 if it has one. With writing off, 200 only shows the bug. New values replace those
    of a filing that still waits. Needs the qe role.
    """
    view = actions.file_bug(service(), caller(), path.failure, **dict(body))
    return reply(view, 201 if view.bug else 200)


@failure_routes.delete("/failures/<int:failure>/filing", responses={200: FilingView})
def cancel_filing(path: FailurePath) -> Response:
    """Cancel the bug or clone that waits to be filed

    Answers 409 if an earlier attempt has filed it. Needs the qe role.
    """
    return reply(actions.cancel_filing(service(), caller(), path.failure))


queue_routes = guarded("queue", "The ON_QA queue, and links that wait for someone to confirm them.")


class QueueFilter(Input):
    release: ReleaseName | None = None
    qa_contact: Text | None = Field(default=None, description="A login, or its part before the @.")
    limit: Limit | None = Field(default=None, description="By default, all.")
    after: AfterBug | None = None


class QueueToConfirm(QueueFilter):
    code: Text = Field(description="From the queue that was shown, with the same filters.")
    bugs: list[BugReference] = Field(
        default=[], max_length=1000, description="By default, all that are not in doubt."
    )


@queue_routes.get("/queue", responses={200: views.Queue})
def show_queue(query: QueueFilter) -> Response:
    """Show the ON_QA bugs as last read, and what each waits for"""
    return reply(views.show_queue(service(), caller(), **dict(query)))


@queue_routes.post("/queue/reading", responses={200: views.Queue})
def read_queue(body: QueueFilter) -> Response:
    """Read the queue from the tracker, with the descriptions of bugs that have no link

    Needs the qe role.
    """
    return reply(actions.read_queue(service(), caller(), **dict(body)))


@queue_routes.post("/queue/confirmation", responses={200: actions.Confirmation})
def confirm_queue(body: QueueToConfirm) -> Response:
    """Make the links that the queue proposed

    Answers 409, and links nothing, if the proposals have changed. Needs the qe role.
    """
    arguments = dict(body)
    arguments["bugs"] = [bug_named(bug) for bug in body.bugs]
    return reply(actions.confirm_queue(service(), caller(), **arguments))


@queue_routes.get("/failures/<int:failure>/suggestions", responses={200: actions.Suggestions})
def suggest_bugs(path: FailurePath) -> Response:
    """Search the tracker for bugs that may be about a failure

    Links nothing. Needs the qe role.
    """
    return reply(actions.suggest_bugs(service(), caller(), path.failure))
