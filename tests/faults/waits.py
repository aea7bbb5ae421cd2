"""Skipping the waits that recovery takes, by doing to the rows what time would do."""

from datetime import datetime, timedelta

from sqlalchemy import select, text, update

from crdtrack.db.tables.service import failing_jobs, outbox
from crdtrack.history.jobs.scanning import MOST_SCAN_ATTEMPTS
from crdtrack.model.messages import DeliveryState
from crdtrack.outbox.store import LEASE
from crdtrack.service.jobs import MOST_JOB_ATTEMPTS

_WAITS = outbox.c.state == DeliveryState.WAITING


def waiting_messages(service):
    with service.database.read() as tx:
        return tx.execute(select(outbox.c.leased_until, outbox.c.due_at).where(_WAITS)).all()


def is_close_to_setting_aside(service):
    """A build that is set aside loses its turn, which rightly changes what is announced."""
    with service.database.read() as tx:
        jobs = tx.execute(select(failing_jobs.c.name, failing_jobs.c.attempts)).all()
    return any(
        attempts + 2 >= (MOST_SCAN_ATTEMPTS if name.startswith("scan ") else MOST_JOB_ATTEMPTS)
        for name, attempts in jobs
    )


def hasten_messages(service, orphaned_leases):
    """Ends the back-off, and the leases of the dead. One that a living process holds stays."""
    now, waiting = service.now(), waiting_messages(service)
    expired = orphaned_leases & {message.leased_until for message in waiting}
    if expired or any(message.due_at > now for message in waiting):
        with service.database.write() as tx:
            tx.execute(update(outbox).where(_WAITS, outbox.c.due_at > now).values(due_at=now))
            theirs = update(outbox).where(outbox.c.leased_until.in_(expired))
            tx.execute(theirs.values(leased_until=now - timedelta(seconds=1)))


def hasten_filings(service, search_lag):
    """A filing that may have arrived waits for the search. Here that lags by far less."""
    now = service.now()
    unheld = outbox.c.leased_until.is_(None) | (outbox.c.leased_until < now)
    waiting = select(outbox.c.id, outbox.c.body).where(_WAITS, unheld)

    def waiting_too_long(tx):
        for number, body in tx.execute(waiting).all():
            due = body.get("searchable_at")
            if due and datetime.fromisoformat(due) > now + 2 * search_lag:
                yield number, body | {"searchable_at": (now + 2 * search_lag).isoformat()}

    with service.database.read() as tx:
        is_needed = any(waiting_too_long(tx))
    if is_needed:
        with service.database.write() as tx:
            for number, body in waiting_too_long(tx):
                tx.execute(update(outbox).where(outbox.c.id == number).values(body=body))


def leases_taken_before(service, moment):
    ends = (message.leased_until for message in waiting_messages(service))
    return {end for end in ends if end and service.now() < end < moment + LEASE}


def hasten_schedule(service, workers):
    """Enqueues now what `serve` would within minutes, unless the workers are behind."""
    with service.database.read() as tx:
        is_behind = tx.scalar(_in_queue("SELECT count(*) FROM {}_jobs WHERE status = 'todo'"))
    if not is_behind:
        for job in workers.jobs.values():
            if job.schedule and job.name not in ("digest", "retention"):
                workers.enqueue(job)


def hasten_sweep(service, orphaned_lanes):
    """Ages the last heartbeat of the dead, so that the living take over their jobs."""
    theirs = "WHERE id = ANY(:ids) AND last_heartbeat > now() - interval '20 s'"
    ids = {"ids": list(orphaned_lanes)}
    with service.database.read() as tx:
        is_needed = tx.scalar(_in_queue("SELECT count(*) FROM {}_workers " + theirs), ids)
    if is_needed:
        ageing = "UPDATE {}_workers SET last_heartbeat = now() - interval '20 s' " + theirs
        with service.database.write() as tx:
            tx.execute(_in_queue(ageing), ids)


def _in_queue(statement):
    from crdtrack.scheduler.queue import SCHEMA

    return text(statement.format(f"{SCHEMA}.procrastinate"))
