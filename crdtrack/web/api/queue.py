from flask import Response
from pydantic import Field

from crdtrack.actions import queue as actions
from crdtrack.actions import suggestions
from crdtrack.reports import queue as reports
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import (
    After,
    BugReference,
    FailurePath,
    Input,
    Limit,
    ReleaseName,
    Text,
    bug_number,
    guarded,
    reply,
)

routes = guarded("queue", "The ON_QA queue, and links that wait for someone to confirm them.")


class QueueFilter(Input):
    release: ReleaseName | None = None
    qa_contact: Text | None = Field(default=None, description="A login, or its part before the @.")
    limit: Limit | None = Field(default=None, description="By default, all.")
    after: After = 0


class QueueToConfirm(QueueFilter):
    code: Text = Field(description="From the queue that was shown, with the same filters.")
    bugs: list[BugReference] = Field(
        default=[], max_length=1000, description="By default, all that are not in doubt."
    )


@routes.get("/queue", responses={200: reports.Queue})
def show_queue(query: QueueFilter) -> Response:
    """Show the ON_QA bugs as last read, and what each waits for"""
    return reply(reports.show_queue(service(), caller(), **dict(query)))


@routes.post("/queue/reading", responses={200: reports.Queue})
def read_queue(body: QueueFilter) -> Response:
    """Read the queue from Bugzilla, with the descriptions of bugs that have no link

    Needs the qe role.
    """
    return reply(actions.read_queue(service(), caller(), **dict(body)))


@routes.post("/queue/confirmation", responses={200: actions.Confirmation})
def confirm_queue(body: QueueToConfirm) -> Response:
    """Make the links that the queue proposed

    Answers 409, and links nothing, if the proposals have changed. Needs the qe role.
    """
    arguments = dict(body)
    arguments["bugs"] = [bug_number(bug) for bug in body.bugs]
    return reply(actions.confirm_queue(service(), caller(), **arguments))


@routes.get("/failures/<int:failure>/suggestions", responses={200: suggestions.Suggestions})
def suggest_bugs(path: FailurePath) -> Response:
    """Search Bugzilla for bugs that may be about a failure

    Links nothing. Needs the qe role.
    """
    return reply(suggestions.suggest_bugs(service(), caller(), path.failure))
