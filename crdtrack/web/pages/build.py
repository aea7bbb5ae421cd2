from flask import render_template

from crdtrack.model.history import EXPECT
from crdtrack.reports.build_details import show_build
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import ID, asked, pages


@pages.get(f"/builds/<{ID}:build_id>")
def build(build_id: int) -> str:
    operator, crd = asked("operator"), asked("crd")
    view = show_build(service(), caller(), build_id, operator=operator, crd=crd)
    names = {check for each in view.crds for check in each.checks}
    checks = sorted(name for name in names if not name.startswith(EXPECT))
    # There can be thousands, so they share a column, in which a suite stands for its tests.
    expected = {name for name in names.difference(checks) if name.count(":") == 1}
    return render_template(
        "pages/build.html", view=view, checks=checks, expected=expected, operator=operator, crd=crd
    )
