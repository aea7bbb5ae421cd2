from flask import render_template

from crdtrack.reports.build_details import show_build
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import ID, asked, pages


@pages.get(f"/builds/<{ID}:build_id>")
def build(build_id: int) -> str:
    operator, crd = asked("operator"), asked("crd")
    view = show_build(service(), caller(), build_id, operator=operator, crd=crd)
    checks = sorted({check for each in view.crds for check in each.checks})
    return render_template("pages/build.html", view=view, checks=checks, operator=operator, crd=crd)
