"""Timing calls in this process, and counting their queries."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median, quantiles

from sqlalchemy import Engine, event


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float
    queries: int


def timed(call: Callable[[], object]) -> Timing:
    queries = 0

    def count(*_: object) -> None:
        nonlocal queries
        queries += 1

    event.listen(Engine, "before_cursor_execute", count)
    try:
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        return Timing(time.perf_counter() - wall, time.process_time() - cpu, queries)
    finally:
        event.remove(Engine, "before_cursor_execute", count)


def taking_turns(runs: int, *contenders: Callable[[], Timing]) -> list[Sequence[Timing]]:
    """Each one's timings. The first round only warms up."""
    rounds = [[measure() for measure in contenders] for _ in range(runs + 1)][1:]
    return list(zip(*rounds, strict=True))


def usual(timings: Sequence[Timing]) -> Timing:
    return Timing(
        median(each.wall_seconds for each in timings),
        median(each.cpu_seconds for each in timings),
        max(each.queries for each in timings),
    )


def paired_ratio(ours: Sequence[Timing], theirs: Sequence[Timing]) -> float:
    """The median over the rounds, so that a machine which changes pace slows both sides alike."""
    return median(a.wall_seconds / b.wall_seconds for a, b in zip(ours, theirs, strict=True))


def p95(seconds: Sequence[float]) -> float:
    return quantiles(seconds, n=20, method="inclusive")[-1] if len(seconds) > 1 else seconds[0]


def show_timings(name: str, ours: Timing, baseline_name: str, baseline: Timing) -> None:
    print(f"  {'':44}{'wall s':>10}{'CPU s':>10}{'queries':>10}")
    for label, each in ((name, ours), (baseline_name, baseline)):
        print(f"  {label:44}{each.wall_seconds:10.3f}{each.cpu_seconds:10.3f}{each.queries:10}")
