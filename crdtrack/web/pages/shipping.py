"""Advisories and their readiness, the backport grid, and one family with its forms."""

from flask import render_template
from flask.typing import ResponseReturnValue

from crdtrack.advisories.policy.values import AdvisoryState, Readiness
from crdtrack.advisories.views import list_advisories, show_readiness
from crdtrack.backports.actions import create_clone, decline_backport, reconsider_backport
from crdtrack.backports.policy import BackportState
from crdtrack.backports.views import list_families, show_family
from crdtrack.dashboards.failures import failures_of
from crdtrack.model.bugs import BugId
from crdtrack.model.history import Subject
from crdtrack.model.releases import Release
from crdtrack.triage.views import FilingView
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import attempt, done, pages, typed, writing_is_on
from crdtrack.web.pages.filters import asked, asked_bug, asked_choice, asked_number

ADVISORIES_ON_A_PAGE = 100
FAMILIES_ON_A_PAGE = 25


@pages.get("/advisories")
def advisories() -> str:
    state = asked_choice("state", AdvisoryState) or AdvisoryState.OPEN
    view = list_advisories(
        service(),
        caller(),
        release=asked("release"),
        state=state,
        readiness=asked_choice("readiness", Readiness),
        after=asked_number("after"),
        limit=ADVISORIES_ON_A_PAGE,
    )
    return render_template(
        "pages/advisories.html",
        view=view,
        state=state,
        states=list(AdvisoryState),
        answers=list(Readiness),
    )


@pages.get("/advisories/<path:name>")
def advisory(name: str) -> str:
    tried = asked("build")
    view = show_readiness(service(), caller(), name, tried)
    subjects = {Subject(each.crd, each.check) for each in view.reasons if each.crd and each.check}
    subjects |= {Subject(each.crd, each.check) for each in view.waived}
    subjects |= {Subject(each.crd, each.check) for each in view.old_failures}
    failures = {
        (each.crd, each.check): each.id
        for each in failures_of(service(), caller(), subjects)
        if (each.product, each.release) == (view.advisory.product, view.advisory.release)
    }
    return render_template("pages/advisory.html", view=view, failures=failures, tried=tried)


@pages.get("/backports")
def backports() -> str:
    view = list_families(
        service(),
        caller(),
        release=asked("release"),
        operator=asked("operator"),
        assignee=asked("assignee"),
        state=asked_choice("state", BackportState),
        gaps_only=asked("gaps_only") is not None,
        after=asked_bug("after"),
        limit=FAMILIES_ON_A_PAGE,
    )
    # Two products may each have a release of one number.
    rows = [
        (
            family,
            {Release.of(each.product, each.release): each for each in family.releases.values()},
        )
        for family in view.families
    ]
    columns = sorted({release for _, cells in rows for release in cells if release})
    return render_template(
        "pages/backports.html", view=view, rows=rows, columns=columns, states=list(BackportState)
    )


@pages.get("/backports/<bug:bug_id>")
def family(bug_id: BugId, draft: FilingView | None = None) -> str:
    view, site = show_family(service(), caller(), bug_id), service().site_of(bug_id)
    return render_template(
        "pages/family.html", view=view, draft=draft, site=site, writes=writing_is_on(site)
    )


@pages.post("/backports/<bug:bug_id>/clone")
def clone(bug_id: BugId) -> ResponseReturnValue:
    """With writing off, the clone is shown first, and filed only once it is approved."""

    def act() -> ResponseReturnValue:
        approve, force = bool(typed("approve")), bool(typed("force"))
        filing = create_clone(service(), caller(), bug_id, typed("release"), approve, force)
        if filing.bug is None:
            return family(bug_id, filing)
        return done(f"Bug {filing.bug} is filed.", "pages.family", bug_id=bug_id)

    return attempt(act, lambda: family(bug_id))


@pages.post("/backports/<bug:bug_id>/decline")
def decline(bug_id: BugId) -> ResponseReturnValue:
    def act() -> ResponseReturnValue:
        decline_backport(service(), caller(), bug_id, typed("release"), typed("reason"))
        return done("The backport is declined.", "pages.family", bug_id=bug_id)

    return attempt(act, lambda: family(bug_id))


@pages.post("/backports/<bug:bug_id>/reconsider")
def reconsider(bug_id: BugId) -> ResponseReturnValue:
    reconsider_backport(service(), caller(), bug_id, typed("release"))
    return done("The decline is taken back.", "pages.family", bug_id=bug_id)
