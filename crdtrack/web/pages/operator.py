from flask import render_template

from crdtrack.reports.operators import list_operators, show_operator
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import asked, asked_number, pages


@pages.get("/operators")
def operators() -> str:
    view = list_operators(service(), caller(), release=asked("release"), after=asked("after"))
    return render_template("pages/operators.html", view=view)


@pages.get("/operators/<path:name>")
def operator(name: str) -> str:
    release, stream, after = asked("release"), asked("stream"), asked_number("after")
    view = show_operator(service(), caller(), name, release=release, stream=stream, after=after)
    checks = sorted({check for version in view.versions for check in version.checks})
    return render_template("pages/operator.html", view=view, checks=checks, stream=stream)
