"""Procrastinate's queue, and running its jobs through restarts of the server and its workers.

The queue holds only the names of jobs, so losing it loses nothing.
"""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Event
from typing import Any

import psycopg
from procrastinate import App, JobContext, PsycopgConnector, SyncPsycopgConnector, sql
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager
from procrastinate.worker import Worker
from psycopg_pool import AsyncConnectionPool
from sqlalchemy import text

from crdtrack.db.database import Database, DatabaseUnavailable, Transaction
from crdtrack.model.errors import CrdtrackError

TASK = "run"
_TABLES = SchemaManager.get_schema()
SCHEMA = f"crdtrack_queue_{hashlib.sha256(_TABLES.encode()).hexdigest()[:8]}"
"""Another Procrastinate gets a new, empty queue, which spares us its migrations."""

_LISTED = text("SELECT lock FROM procrastinate_jobs WHERE status::text = ANY(:statuses)")
_REMOVE = text("DELETE FROM procrastinate_jobs WHERE id = :id")

NO_WORKER_FOR = timedelta(seconds=30)
HELD_UP_FOR = timedelta(minutes=15)
# Only the default lane's jobs are short. One that waits for its running namesake is not held up.
_BACKLOG = text(f"""
    SELECT max(now() - event.at) AS waited,
           max(now() - event.at) FILTER (
               WHERE job.queue_name = 'default' AND NOT EXISTS (
                   SELECT FROM {SCHEMA}.procrastinate_jobs
                   WHERE status = 'doing' AND lock = job.lock
               )
           ) AS held_up,
           (SELECT now() - max(last_heartbeat) FROM {SCHEMA}.procrastinate_workers) AS silence
    FROM {SCHEMA}.procrastinate_jobs job
    JOIN {SCHEMA}.procrastinate_events event ON event.job_id = job.id AND event.type = 'deferred'
    WHERE job.status = 'todo'
""")
_RIGHTS = text("""
    SELECT (SELECT has_schema_privilege(oid, 'USAGE') FROM pg_namespace WHERE nspname = :schema),
           has_database_privilege(current_database(), 'CREATE')
""")


def why_no_job_runs(tx: Transaction) -> str | None:
    """None while jobs are being taken, or none is due."""
    may_use, may_create = tx.execute(_RIGHTS, {"schema": SCHEMA}).one()
    if may_use is None and may_create:
        return None  # Nothing was enqueued yet.
    if not may_use:
        verb = "create" if may_use is None else "use"
        return f"no job can run: the database's user may not {verb} the schema {SCHEMA}"
    waited, held_up, silence = tx.execute(_BACKLOG).one()
    if waited and waited > NO_WORKER_FOR and (silence is None or silence > NO_WORKER_FOR):
        return (
            f"jobs have waited for {waited.total_seconds():.0f} s, and no worker takes them; "
            "start crdtrack worker, or read its log"
        )
    if held_up and held_up > HELD_UP_FOR:
        return (
            f"jobs have waited for {held_up.total_seconds():.0f} s, though a worker answers; "
            "read its log, and restart it"
        )
    return None


class JobQueue:
    """Jobs of one name run one at a time, and at most one of them waits.

    Enqueueing takes a write transaction, so that nobody else enqueues in between.
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self._connector = SyncPsycopgConnector()

    def prepare(self) -> None:
        with self.database.write() as tx, self._opened(tx):
            pass

    def enqueue(
        self,
        tx: Transaction,
        lane: str,
        names: Iterable[str],
        *,
        unless_running: bool = False,
        priority: int = 0,
    ) -> None:
        with self._opened(tx) as connection:
            statuses = ["todo", "doing"] if unless_running else ["todo"]
            listed = set(tx.scalars(_LISTED, {"statuses": statuses}))
            jobs = [
                Job(
                    queue=lane,
                    task_name=TASK,
                    task_kwargs={"name": name},
                    lock=name,
                    queueing_lock=name,
                    priority=priority,
                )
                for name in names
                if name not in listed
            ]
            if jobs:
                JobManager(self._connector).batch_defer_jobs(jobs, connection)

    def enqueue_tick(self, tx: Transaction, lane: str, name: str, tick: int, priority: int) -> None:
        """Once for each tick of the job's schedule, however many schedulers report it."""
        with self._opened(tx) as connection:
            if name in set(tx.scalars(_LISTED, {"statuses": ["todo"]})):
                return
            self._connector.execute_query_all_with_connection(
                connection,
                sql.queries["defer_periodic_job"],
                queue=lane,
                task_name=TASK,
                args={"name": name},
                lock=name,
                queueing_lock=name,
                priority=priority,
                periodic_id=hashlib.sha256(name.encode()).hexdigest(),
                defer_timestamp=tick,
            )

    def remove(self, tx: Transaction, job: Job) -> bool:
        """False if it is gone already."""
        with self._opened(tx):
            return bool(tx.execute(_REMOVE, {"id": job.id}).rowcount)

    @contextmanager
    def _opened(self, tx: Transaction) -> Iterator[Any]:
        """The transaction's own connection, looking at the queue, which is made if it is gone."""
        connection: Any = tx.connection.driver_connection
        tx.exec_driver_sql(f"SET LOCAL search_path = {SCHEMA}")
        try:
            if tx.scalar(text("SELECT to_regclass('procrastinate_jobs')")) is None:
                connection.execute(f"CREATE SCHEMA IF NOT EXISTS {SCHEMA}; {_TABLES}")
            yield connection
        except (ConnectorException, psycopg.Error) as error:
            raise DatabaseUnavailable(self.describe(error)) from error
        tx.exec_driver_sql("SET LOCAL search_path TO DEFAULT")

    def describe(self, error: BaseException) -> str:
        cause = error.__cause__ if isinstance(error, ConnectorException) else None
        first_line = str(cause or error).partition("\n")[0]
        return f"the queue in database {self.database.name}: {first_line}"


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
