from flask import render_template

from crdtrack.model.families import BackportState
from crdtrack.model.releases import Release
from crdtrack.reports.backports import list_families
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import asked, asked_choice, asked_number, pages

FAMILIES_ON_A_PAGE = 25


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
        after=asked_number("after"),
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
