"""Procrastinate's queue. It holds only the names of jobs, so losing it loses nothing."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import psycopg
from procrastinate import SyncPsycopgConnector, sql
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job
from procrastinate.manager import JobManager
from procrastinate.schema import SchemaManager
from sqlalchemy import text

from crdtrack.db.database import Database, DatabaseUnavailable, Transaction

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
