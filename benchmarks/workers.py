"""Two workers beside one, on PostgreSQL."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from statistics import median

import pytest
from sqlalchemy import text

from benchmarks.measuring import Bench, Unavailable, target
from crdtrack.scheduler.workers import Workers
from tests.support.crds import field, root, v1
from tests.support.postgres import Postgres
from tests.support.processes import in_background
from tests.support.world import nightly, running_world

BUILDS, CRDS, FIELDS = 24, 30, 600
_PATIENCE_SECONDS = 600
_PROGRESS = text("""
    SELECT (SELECT count(*) FROM builds WHERE state = 'scanned'),
           EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted)
""")


def two_workers(bench: Bench) -> Iterator[bool]:
    """Two workers on a backlog of builds that share no CRD"""
    try:
        server = Postgres()
    except pytest.skip.Exception as missing:
        raise Unavailable(missing.msg) from None
    print(f"  {BUILDS} builds, each with {CRDS} CRDs of {FIELDS} fields")
    with closing(server):
        rounds = [[_work(bench, server, n) for n in (1, 2)] for _ in range(min(bench.runs, 3))]
    rates = []
    for name, results in zip(("one worker", "two workers"), zip(*rounds, strict=True), strict=True):
        rate, locked = map(median, zip(*results, strict=True))
        print(f"  {name:12}{rate:6.0f} builds a minute, write lock held {locked:.0%} of the time")
        rates.append(rate)
    print(f"  two do {rates[1] / rates[0]:.2f} times the builds a minute")
    yield target("time ratio", rates[0] / rates[1], at_most=1 / 1.5)


def _work(bench: Bench, server: Postgres, workers: int) -> tuple[float, float]:
    """Builds a minute, and the share of that time for which someone held the write lock."""
    with ExitStack() as stack:
        folder = bench.folder()
        world = stack.enter_context(running_world(folder, stack.enter_context(server.database())))
        arguments = ("worker", "--config", world.config_file)
        logs = (folder / f"log{number}" for number in range(workers))
        for process in [stack.enter_context(in_background(log, *arguments)) for log in logs]:
            process.wait_for("(the worker is running)")
        for day in range(1, BUILDS + 1):
            schema = root({f"field{day}x{n}": field() for n in range(FIELDS)})
            crds = (v1(schema, name=f"kind{n}s.example.com") for n in range(CRDS))
            world.publish(nightly(day), *crds)

        Workers(world.service).run("stream 4.3.0-0.nightly")
        started, scanned, samples = time.monotonic(), 0, []
        while scanned < BUILDS:
            assert time.monotonic() - started < _PATIENCE_SECONDS, f"see the logs in {folder}"
            time.sleep(0.1)
            with world.service.database.read() as tx:
                scanned, is_locked = tx.execute(_PROGRESS).one()
            samples.append(is_locked)
        return BUILDS * 60 / (time.monotonic() - started), sum(samples) / len(samples)
