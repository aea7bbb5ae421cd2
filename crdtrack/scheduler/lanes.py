"""Running the jobs in one lane of the queue, through restarts of the server and its workers."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import Any

import psycopg
from procrastinate import App, JobContext, PsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.worker import Worker
from psycopg_pool import AsyncConnectionPool

from crdtrack.db.database import Transaction
from crdtrack.model.errors import CrdtrackError
from crdtrack.scheduler.queue import SCHEMA, TASK, JobQueue

HEARTBEAT_SECONDS = 4.0
STALLED_AFTER_BEATS = 5
_SILENT_AFTER_BEATS = 2
_RECONNECT_SECONDS = 2
_LOST_CONTACT = (ConnectorException, psycopg.Error, CrdtrackError)
# If no worker at all was heard, the database may have been away, so each one's time starts again.
_BEAT = """
    UPDATE procrastinate_workers SET last_heartbeat = now()
    WHERE id = %(worker)s OR NOT EXISTS (
        SELECT FROM procrastinate_workers
        WHERE last_heartbeat > now() - make_interval(secs => %(silence)s)
    )
"""

log = logging.getLogger("crdtrack")
# They print a traceback for each lost connection. We say it in one line.
for _library in ("procrastinate", "psycopg"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


class _QueuePool(AsyncConnectionPool[Any]):
    """Each transaction names the queue's schema, since PgBouncer refuses it as a startup option."""

    @asynccontextmanager
    async def connection(self, timeout: float | None = None) -> AsyncIterator[Any]:
        async with super().connection(timeout) as connection:
            await connection.execute(f"SET LOCAL search_path = {SCHEMA}")
            yield connection


@dataclass
class Lane:
    queue: JobQueue
    name: str
    at_once: int
    run: Callable[[str], None]
    note_stalled: Callable[[Transaction, str], None]
    stopping: Event
    _running: set[int | None] = field(default_factory=set)

    def work(self) -> None:
        """Until `stopping` is set and the jobs in hand are finished."""
        while not self.stopping.is_set():
            try:
                self.queue.prepare()
                asyncio.run(self._work_while_connected())
            except CrdtrackError as error:
                log.error("%s", error)
            except _LOST_CONTACT as error:
                log.error("%s", self.queue.describe(error))
            except Exception:
                log.exception("the %s lane: a fault in crdtrack", self.name)
            self.stopping.wait(_RECONNECT_SECONDS)

    async def _work_while_connected(self) -> None:
        # Only the failure to mark a job as done ends up here, and the sweep mends that.
        asyncio.get_running_loop().set_exception_handler(lambda _loop, _context: None)
        connector = PsycopgConnector(
            pool_factory=_QueuePool,
            kwargs=self.queue.database.driver_arguments() | {"prepare_threshold": None},
            min_size=1,
            max_size=1,
            timeout=5,
            # The pool's own back-off doubles, and would keep us silent long after an outage.
            reconnect_timeout=_RECONNECT_SECONDS,
        )
        app = App(connector=connector)
        app.task(name=TASK, pass_context=True)(self._run)
        worker = Worker(
            app,
            queues=[self.name],
            concurrency=self.at_once,
            delete_jobs="always",
            install_signal_handlers=False,
            fetch_job_polling_interval=1,
            update_heartbeat_interval=math.inf,  # `_beat_and_sweep` does it.
        )
        async with app.open_async():
            await _beat(app, None)  # Before Procrastinate forgets the workers that were silent.
            helpers = self._obey_stop(worker), self._beat_and_sweep(app, worker)
            tasks = [asyncio.create_task(helper) for helper in helpers]
            try:
                await worker.run()  # type: ignore[no-untyped-call]
            finally:
                for task in tasks:
                    task.cancel()

    async def _run(self, context: JobContext, name: str) -> None:
        self._running.add(context.job.id)
        try:
            await asyncio.to_thread(self.run, name)
        finally:
            self._running.discard(context.job.id)

    async def _obey_stop(self, worker: Worker) -> None:
        while True:
            await asyncio.sleep(0.2)
            if self.stopping.is_set():
                worker.stop()  # type: ignore[no-untyped-call]

    async def _beat_and_sweep(self, app: App, worker: Worker) -> None:
        """Procrastinate's own heartbeat stops during a shutdown, while jobs may still run."""
        manager, idle_before = app.job_manager, set[int | None]()
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if worker.worker_id is None:
                continue
            try:
                began = time.monotonic()
                await _beat(app, worker.worker_id)
                stalled = await manager.get_stalled_jobs(
                    queue=self.name, seconds_since_heartbeat=HEARTBEAT_SECONDS * STALLED_AFTER_BEATS
                )
                if time.monotonic() - began > HEARTBEAT_SECONDS * _SILENT_AFTER_BEATS:
                    continue  # A pooler held the query through an outage.
                # Ours, but not running: a reply was lost as it was fetched or finished.
                ours = await manager.list_jobs_async(status="doing", worker_id=worker.worker_id)
                idle = [job for job in ours if job.id not in self._running]
                for job in (*stalled, *(job for job in idle if job.id in idle_before)):
                    await asyncio.to_thread(self.take_over, job)
                idle_before = {job.id for job in idle}
            except _LOST_CONTACT:
                continue
            except Exception:
                log.exception("a fault in the sweep of stalled jobs")

    def take_over(self, job: Job) -> None:
        """Once, however many workers noticed it, and ahead of the jobs that may wait for it."""
        name = str(job.task_kwargs["name"])
        with self.queue.database.write() as tx:
            if not self.queue.remove(tx, job):
                return
            self.note_stalled(tx, name)
            self.queue.enqueue(tx, self.name, [name], priority=job.priority + 1)
        log.warning("job %s lost its worker, and will run again", name)


async def _beat(app: App, worker_id: int | None) -> None:
    silence = HEARTBEAT_SECONDS * _SILENT_AFTER_BEATS
    await app.connector.execute_query_async(_BEAT, worker=worker_id, silence=silence)
