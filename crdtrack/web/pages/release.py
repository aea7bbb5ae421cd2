from flask import render_template

from crdtrack.model.builds import StreamKind
from crdtrack.reports.releases import show_release
from crdtrack.web.access import caller, service
from crdtrack.web.pages.chart import draw
from crdtrack.web.pages.common import asked, asked_number, pages


@pages.get("/releases/<product>/<line>")
def release(product: str, line: str) -> str:
    stream, after = asked("stream"), asked_number("after")
    view = show_release(service(), caller(), f"{product}/{line}", stream=stream, after=after)
    # A narrow screen shows the grid's right-hand end, so what ships goes there.
    nightlies = {each.name for each in view.streams if each.kind is StreamKind.NIGHTLY}
    grids = sorted(view.grids, key=lambda grid: grid.stream in nightlies)
    return render_template(
        "pages/release.html", view=view, grids=grids, chart=draw(view.grids), stream=stream
    )
