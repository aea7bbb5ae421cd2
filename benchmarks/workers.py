"""Builds a minute with one worker and with two, on builds that share no CRD.

python -m benchmarks.workers
"""

import time
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import text

from crdtrack.jobs.workers import Workers
from tests.support.crds import field, root, v1
from tests.support.postgres import Postgres
from tests.support.processes import in_background
from tests.support.world import nightly, running_world

BUILDS, CRDS, FIELDS = 12, 12, 300
PROGRESS = text("""
    SELECT (SELECT count(*) FROM builds WHERE state = 'scanned'),
           EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted)
""")


def measure(server: Postgres, workers: int) -> tuple[float, float]:
    """Builds a minute, and the share of that time for which someone held the write lock."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        world = stack.enter_context(running_world(folder, stack.enter_context(server.database())))
        for day in range(1, BUILDS + 1):
            schema = root({f"field{day}x{n}": field() for n in range(FIELDS)})
            crds = (v1(schema, name=f"kind{n}s.example.com") for n in range(CRDS))
            world.publish(nightly(day), *crds)
        arguments = ("worker", "--config", world.config_file)
        logs = (folder / f"log{number}" for number in range(workers))
        for process in [stack.enter_context(in_background(log, *arguments)) for log in logs]:
            process.wait_for("(the worker is running)")

        Workers(world.service).run("stream 4.3.0-0.nightly")
        started, scanned, samples = time.monotonic(), 0, []
        while scanned < BUILDS:
            time.sleep(0.05)
            with world.service.database.read() as tx:
                scanned, is_locked = tx.execute(PROGRESS).one()
            samples.append(is_locked)
        return BUILDS * 60 / (time.monotonic() - started), sum(samples) / len(samples)


if __name__ == "__main__":
    with closing(Postgres()) as server:
        for workers in (1, 2):
            rate, locked = measure(server, workers)
            print(f"{workers} at work: {rate:.0f} builds a minute, write lock held {locked:.0%}")
