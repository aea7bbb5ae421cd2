from flask import render_template

from crdtrack.reports.triage import Selection, by_urgency, list_briefs
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import asked, asked_choice, asked_number, pages


@pages.get("/failures")
def failures() -> str:
    show = asked_choice("show", Selection) or Selection.OPEN
    view = list_briefs(
        service(),
        caller(),
        show=show,
        release=asked("release"),
        operator=asked("operator"),
        check=asked("check"),
        after=asked_number("after"),
    )
    rows = by_urgency(view.failures)
    return render_template("pages/failures.html", view=view, rows=rows, show=show)
