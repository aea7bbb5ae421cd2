from flask import render_template
from flask.typing import ResponseReturnValue

from crdtrack.actions.links import unlink_bug
from crdtrack.policy.links import subject_of
from crdtrack.reports.bugs import show_tracked_bug
from crdtrack.reports.triage import failures_of
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import ID, attempt, done, pages, typed


@pages.get(f"/bugs/<{ID}:bug_id>")
def bug(bug_id: int) -> str:
    view = show_tracked_bug(service(), caller(), bug_id)
    failures = failures_of(service(), caller(), set(map(subject_of, view.links)))
    return render_template("pages/bug.html", view=view, failures=failures)


@pages.post(f"/bugs/<{ID}:bug_id>/unlink")
def unlink(bug_id: int) -> ResponseReturnValue:
    def act() -> ResponseReturnValue:
        view = unlink_bug(service(), caller(), bug_id, typed("crd"), typed("check"), typed("path"))
        if view.links:
            return done("The link is removed.", "pages.bug", bug_id=bug_id)
        return done(f"Bug {bug_id} has no link any more.", "pages.queue")

    return attempt(act, lambda: bug(bug_id))
