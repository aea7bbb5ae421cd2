"""The list of advisories, and one advisory's readiness."""

from flask import render_template

from crdtrack.advisories.policy.values import AdvisoryState, Readiness
from crdtrack.advisories.views import list_advisories, show_readiness
from crdtrack.dashboards.failures import failures_of
from crdtrack.model.history import Subject
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import asked, asked_choice, asked_number, pages

ADVISORIES_ON_A_PAGE = 100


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
