from flask import render_template
from flask.typing import ResponseReturnValue

from crdtrack.actions.backports import decline_backport, reconsider_backport
from crdtrack.actions.clones import create_clone
from crdtrack.reports.backports import show_family
from crdtrack.reports.plans import FilingView
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import ID, attempt, done, pages, typed, writing_is_on


@pages.get(f"/backports/<{ID}:bug_id>")
def family(bug_id: int, draft: FilingView | None = None) -> str:
    view, writes = show_family(service(), caller(), bug_id), writing_is_on()
    return render_template("pages/family.html", view=view, draft=draft, writes=writes)


@pages.post(f"/backports/<{ID}:bug_id>/clone")
def clone(bug_id: int) -> ResponseReturnValue:
    """With writing off, the clone is shown first, and filed only once it is approved."""

    def act() -> ResponseReturnValue:
        approve, force = bool(typed("approve")), bool(typed("force"))
        filing = create_clone(service(), caller(), bug_id, typed("release"), approve, force)
        if filing.bug is None:
            return family(bug_id, filing)
        return done(f"Bug {filing.bug} is filed.", "pages.family", bug_id=bug_id)

    return attempt(act, lambda: family(bug_id))


@pages.post(f"/backports/<{ID}:bug_id>/decline")
def decline(bug_id: int) -> ResponseReturnValue:
    def act() -> ResponseReturnValue:
        decline_backport(service(), caller(), bug_id, typed("release"), typed("reason"))
        return done("The backport is declined.", "pages.family", bug_id=bug_id)

    return attempt(act, lambda: family(bug_id))


@pages.post(f"/backports/<{ID}:bug_id>/reconsider")
def reconsider(bug_id: int) -> ResponseReturnValue:
    reconsider_backport(service(), caller(), bug_id, typed("release"))
    return done("The decline is taken back.", "pages.family", bug_id=bug_id)
