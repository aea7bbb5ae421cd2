"""The jobs on Procrastinate. Import this only for PostgreSQL.

Many workers read and judge builds at once, and `fold` then stores them in build order.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import partial
from heapq import merge
from itertools import takewhile
from threading import Thread
from typing import TYPE_CHECKING

from crdtrack.db.database import DatabaseUnavailable, Transaction
from crdtrack.history.jobs.scanning import (
    Work,
    begin_scan,
    noting_failure,
    prepare_scan,
    scan_job_name,
    scan_unless_set_aside,
    store_prepared_scan,
)
from crdtrack.history.jobs.unpacking import open_source
from crdtrack.history.store.builds import (
    all_turns,
    awaits_preparing,
    builds_by_id,
    give_up_turn,
    reserve_turns,
)
from crdtrack.history.store.streams import all_streams
from crdtrack.model.builds import Build, BuildState
from crdtrack.model.releases import Release
from crdtrack.scheduler.jobs import LANES, queue_writes, scheduled_jobs
from crdtrack.scheduler.queue import JobQueue, Lane
from crdtrack.service import Service
from crdtrack.service.jobs import Job, is_set_aside, record_failure, record_success, run_job
from crdtrack.service.tally import Tally, log

FOLD_EVERY_SECONDS = 30
_AHEAD_OF_SCANS = 2
SCAN_LANE = "scans"
SCAN_PREFIX = "scan "


class Workers:
    """All the workers of an installation, and this process's share in them once it is started."""

    def __init__(self, service: Service) -> None:
        self._service, self._queue = service, JobQueue(service.database)
        self._threads: list[Thread] = []
        # Beside a scan it would wait for Python's lock, all the while holding the database's.
        self._fold = Job("fold", self._fold_prepared, FOLD_EVERY_SECONDS, SCAN_LANE)
        self._decide = Job("decide", partial(queue_writes, service))
        scheduled = scheduled_jobs(service, partial(hand_out, self._queue))
        self.jobs = {job.name: job for job in (*scheduled, self._fold, self._decide)}

    def enqueue(self, job: Job, tick: int | None = None) -> None:
        with self._service.database.write() as tx:
            if tick is None:
                self._queue.enqueue(tx, job.lane, [job.name], priority=_AHEAD_OF_SCANS)
            else:
                self._queue.enqueue_tick(tx, job.lane, job.name, tick, _AHEAD_OF_SCANS)

    def start(self, scans_at_once: int = 1) -> None:
        sys.setswitchinterval(0.0005)  # Or a scan slows each query of the other lanes by 5 ms.
        stopping = self._service.stopping
        for name, at_once in (LANES | {SCAN_LANE: scans_at_once}).items():
            lane = Lane(self._queue, name, at_once, self.run, self._note_stalled, stopping)
            self._threads.append(Thread(target=lane.work, name=name))
            self._threads[-1].start()
        log.info("the worker is running")

    def join(self) -> None:
        """Returns when the service is stopping and the jobs in hand are finished."""
        for thread in self._threads:
            thread.join()

    def run(self, name: str) -> None:
        if name.startswith(SCAN_PREFIX):
            with Tally().isolating(name):
                self._scan(int(name.removeprefix(SCAN_PREFIX)))
        elif name in self.jobs:
            run_job(self._service, self.jobs[name])
        else:
            log.warning("job %s is not in this worker's config", name)

    def _scan(self, build_id: int) -> None:
        """If the database is away, the build keeps its turn, and `fold` enqueues it again."""
        read_build(self._service, build_id)
        self.enqueue(self._fold)

    def _fold_prepared(self, tally: Tally) -> None:
        fold(self._service, tally)
        with self._service.database.write() as tx:
            enqueue_unread(self._queue, tx)
        if tally.scanned:
            self.enqueue(self._decide)

    def _note_stalled(self, tx: Transaction, name: str) -> None:
        if not name.startswith(SCAN_PREFIX):  # A scan was counted as it began.
            record_failure(self._service, tx, name, "its worker stopped answering")


if TYPE_CHECKING:
    from crdtrack.scheduler.queue import JobQueue


def hand_out(queue: "JobQueue", service: Service, work: Sequence[Work], tally: Tally) -> None:
    """Enqueue the builds that another machine can read, and scan the rest here."""
    if shared := [each.build for each in work if each.settings.reads_without_listing]:
        with service.database.write() as tx:
            due = [b for b in shared if not is_set_aside(service, tx, scan_job_name(b))]
            reserve_turns(tx, due)
            enqueue_unread(queue, tx)
    own = [each for each in work if not each.settings.reads_without_listing]
    scan_unless_set_aside(service, own, tally)


def enqueue_unread(queue: "JobQueue", tx: Transaction) -> None:
    """Every build that holds a turn, so that a lost job cannot hold up the others."""
    waiting = all_turns(tx)
    unread = [build for build in _in_order(list(waiting)) if waiting[build] is None]
    queue.enqueue(tx, SCAN_LANE, [f"{SCAN_PREFIX}{b.id}" for b in unread], unless_running=True)


def read_build(service: Service, build_id: int) -> None:
    """Prepare the build's scan for `fold`, or else give up its place in the order."""
    with service.database.read() as tx:
        if not awaits_preparing(tx, build_id):
            return
        build = builds_by_id(tx, [build_id])[build_id]
    settings = service.config.stream(str(build.stream))
    if settings and build.state is not BuildState.SCANNED:
        if not begin_scan(service, build):
            return
        with (
            Tally().isolating(f"build {build.name}", unless=DatabaseUnavailable),
            noting_failure(service, build),
            closing(open_source(service.config, settings)) as source,
        ):
            if prepare_scan(service, settings, source, build):
                return
            record_success(service, scan_job_name(build))
    with service.database.write() as tx:
        if awaits_preparing(tx, build_id):
            give_up_turn(tx, build)


def fold(service: Service, tally: Tally) -> None:
    """Store each build that was read, once no earlier one of its release is still to be."""
    with service.database.read() as tx:
        waiting, streams = all_turns(tx), all_streams(tx)
    by_release: dict[Release, list[Build]] = defaultdict(list)
    for build in waiting:
        by_release[streams[str(build.stream)].release].append(build)
    ready = [takewhile(waiting.get, _in_order(builds)) for builds in by_release.values()]
    for build in merge(*ready, key=lambda build: build.built_at):
        prepared = waiting[build]
        if service.stopping.is_set() or not prepared:
            return
        with (
            tally.isolating(f"build {build.name}", unless=DatabaseUnavailable),
            noting_failure(service, build),
        ):
            if store_prepared_scan(service, build, prepared):
                tally.scanned.append(build.name)


def _in_order(builds: Sequence[Build]) -> Iterator[Build]:
    """A merge keeps each stream's own order, even where its times disagree with its versions."""
    by_stream = defaultdict(list)
    for build in builds:
        by_stream[build.stream].append(build)
    return iter(merge(*by_stream.values(), key=lambda build: build.built_at))
