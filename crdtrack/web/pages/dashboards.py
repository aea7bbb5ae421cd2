"""The pages that only show: the overview, releases, builds, operators and search."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

from flask import redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from crdtrack.dashboards import search as searching
from crdtrack.dashboards.operators import list_operators, show_operator
from crdtrack.dashboards.overview import show_overview
from crdtrack.dashboards.releases import Point, StreamGrid, show_release
from crdtrack.history.views.builds import causes_in, show_build
from crdtrack.model.builds import StreamKind
from crdtrack.model.history import EXPECT
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import ID, pages
from crdtrack.web.pages.filters import asked, asked_among, asked_number, page_of

OPERATORS_ON_A_PAGE = 100
_MOST_STEPS = 4
_DATES = 4


@pages.get("/")
def overview() -> str:
    return render_template("pages/overview.html", view=show_overview(service(), caller()))


@pages.get("/releases/<product>/<line>")
def release(product: str, line: str) -> str:
    stream, after = _asked_stream(f"{product}/{line}")
    view = show_release(service(), caller(), f"{product}/{line}", stream=stream, after=after)
    # A narrow screen shows the grid's right-hand end, so what ships goes there.
    nightlies = {each.name for each in view.streams if each.kind is StreamKind.NIGHTLY}
    grids = sorted(view.grids, key=lambda grid: grid.stream in nightlies)
    return render_template(
        "pages/release.html", view=view, grids=grids, chart=draw(view.grids), stream=stream
    )


def _asked_stream(release: str | None) -> tuple[str | None, int]:
    """With the build that its page goes back from."""
    stream = asked_among("stream", searching.stream_names(service(), release))
    return stream, asked_number("after") if stream else 0


@pages.get(f"/builds/<{ID}:build_id>")
def build(build_id: int) -> str:
    operator, crd = asked("operator"), (asked("crd") or "").lower() or None
    view = show_build(service(), caller(), build_id, operator=operator, crd=crd)
    checks, expected = _columns({check for each in view.crds for check in each.checks})
    return render_template(
        "pages/build.html",
        view=view,
        checks=checks,
        expected=expected,
        operator=operator,
        crd=crd,
        causes=causes_in(view),
    )


def _columns(names: set[str]) -> tuple[list[str], set[str]]:
    """The checks that get a column each, and the expectations, which share one.

    There can be thousands of those, so a suite stands for its tests.
    """
    checks = sorted(name for name in names if not name.startswith(EXPECT))
    return checks, {name for name in names.difference(checks) if name.count(":") == 1}


@pages.get("/operators")
def operators() -> str:
    found = list_operators(service(), caller(), release=asked("release"), limit=None).operators
    worst_first = sorted(found, key=lambda each: (-each.regressions, -each.open_failures))
    return render_template("pages/operators.html", part=page_of(worst_first, OPERATORS_ON_A_PAGE))


@pages.get("/operators/<path:name>")
def operator(name: str) -> str:
    release = asked("release")
    stream, after = _asked_stream(release)
    view = show_operator(service(), caller(), name, release=release, stream=stream, after=after)
    checks, expected = _columns({check for version in view.versions for check in version.checks})
    return render_template(
        "pages/operator.html", view=view, checks=checks, expected=expected, stream=stream
    )


@pages.get("/search")
def search() -> ResponseReturnValue:
    text = asked("q") or ""
    hits = searching.search(service(), caller(), text)
    if place := _only_place(text, hits):
        return redirect(place)
    return render_template("pages/search.html", hits=hits, text=text)


def _only_place(text: str, hits: searching.Hits) -> str | None:
    """A bug's number, or a name that one build or advisory has, leads straight there."""
    if hits.bug:
        return url_for("pages.bug", bug_id=hits.bug.id)
    places = [
        (name, url_for("pages.build", build_id=each.id))
        for each in hits.builds
        for name in {each.name, searching.short_name(each.name)}
    ]
    places += [(name, url_for("pages.advisory", name=name)) for name in hits.advisories]
    named = [place for name, place in places if name.casefold() == text.casefold()]
    return named[0] if len(named) == 1 else None


@dataclass(frozen=True)
class Line:
    stream: str
    path: str
    dots: list[tuple[float, float, Point]]
    """Where the count changed, and at either end."""


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    levels: list[tuple[float, int]]
    dates: list[tuple[float, str]]


def draw(grids: Sequence[StreamGrid]) -> Chart | None:
    """None until there are two moments to draw a line between."""
    points = [point for grid in grids for point in grid.trend]
    times = {point.built_at for point in points}
    if len(times) < 2:
        return None
    start, span = min(times), max(times) - min(times)
    highest = max(point.failures for point in points)
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * _MOST_STEPS > highest)
    top: int = (highest // step + 1) * step

    def height(failures: int) -> float:
        return round(100 - 100 * failures / top, 2)

    def line(grid: StreamGrid) -> Line:
        trend = sorted(grid.trend, key=lambda point: point.built_at)
        dots = [
            (round(100 * (point.built_at - start) / span, 2), height(point.failures), point)
            for i, point in enumerate(trend)
            if i in (0, len(trend) - 1) or point.failures != trend[i - 1].failures
        ]
        path = f"M{dots[0][0]} {dots[0][1]}" + "".join(f"H{x}V{y}" for x, y, _ in dots[1:])
        return Line(grid.stream, path, dots)

    spelling = "%Y-%m-%d" if span > timedelta(days=_DATES) else "%m-%d %H:%M"
    shares = [i / (_DATES - 1) for i in range(_DATES)]
    return Chart(
        lines=[line(grid) for grid in grids if grid.trend],
        levels=[(height(level), level) for level in range(0, top + 1, step)],
        dates=[(round(100 * share, 2), format(start + span * share, spelling)) for share in shares],
    )
