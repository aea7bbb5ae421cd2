from flask import render_template

from crdtrack.reports.overview import show_overview
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import pages


@pages.get("/")
def overview() -> str:
    return render_template("pages/overview.html", view=show_overview(service(), caller()))
