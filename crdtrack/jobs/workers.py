"""The jobs on Procrastinate. Import this only for PostgreSQL."""

import sys
from functools import partial
from threading import Thread

from crdtrack.jobs.catalog import LANES, Job, run_job, scheduled_jobs
from crdtrack.jobs.decide import queue_writes
from crdtrack.jobs.setting_aside import record_failure
from crdtrack.jobs.side_by_side import (
    SCAN_LANE,
    SCAN_PREFIX,
    enqueue_unread,
    fold,
    hand_out,
    read_build,
)
from crdtrack.jobs.tally import Tally, log
from crdtrack.service import Service
from crdtrack.store.database import Transaction
from crdtrack.store.job_queue import JobQueue
from crdtrack.store.lanes import Lane

FOLD_EVERY_SECONDS = 30
_AHEAD_OF_SCANS = 2


class Workers:
    """All the workers of an installation, and this process's share in them once it is started."""

    def __init__(self, service: Service) -> None:
        self._service, self._queue = service, JobQueue(service.database)
        self._threads: list[Thread] = []
        # Beside a scan it would wait for Python's lock, all the while holding the database's.
        self._fold = Job("fold", self._fold_readings, FOLD_EVERY_SECONDS, SCAN_LANE)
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

    def _fold_readings(self, tally: Tally) -> None:
        fold(self._service, tally)
        with self._service.database.write() as tx:
            enqueue_unread(self._queue, tx)
        if tally.scanned:
            self.enqueue(self._decide)

    def _note_stalled(self, tx: Transaction, name: str) -> None:
        if not name.startswith(SCAN_PREFIX):  # A scan was counted as it began.
            record_failure(self._service, tx, name, "its worker stopped answering")
