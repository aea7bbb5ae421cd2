from flask import render_template

from crdtrack.model.families import BackportState
from crdtrack.reports.backports import list_families, show_family
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import ID, asked, asked_choice, asked_number, pages

FAMILIES_ON_A_PAGE = 100


@pages.get("/backports")
def backports() -> str:
    view = list_families(
        service(),
        caller(),
        release=asked("release"),
        operator=asked("operator"),
        assignee=asked("assignee"),
        state=asked_choice("state", BackportState),
        gaps_only=asked("gaps") is not None,
        after=asked_number("after"),
        limit=FAMILIES_ON_A_PAGE,
    )
    return render_template("pages/backports.html", view=view, states=list(BackportState))


@pages.get(f"/backports/<{ID}:bug_id>")
def family(bug_id: int) -> str:
    return render_template("pages/family.html", view=show_family(service(), caller(), bug_id))
