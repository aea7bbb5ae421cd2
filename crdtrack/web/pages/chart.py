"""The geometry of the chart of open failures. Coordinates are percentages, from the top left."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import count

from crdtrack.reports.releases import Point, StreamGrid

_MOST_STEPS = 4
_DATES = 4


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
