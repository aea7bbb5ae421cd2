"""Retiring streams that left the config, announcing stale ones, and pruning old builds."""

from datetime import timedelta

from crdtrack.access import audit
from crdtrack.config.streams import StreamConfig
from crdtrack.db.database import Transaction
from crdtrack.history.events import StreamStale
from crdtrack.history.jobs.judging import redo_failures
from crdtrack.history.policy.builds import is_overdue
from crdtrack.history.store.retention import delete_builds, prunable_builds
from crdtrack.history.store.streams import (
    all_streams,
    notice_staleness,
    retired_ids,
    save_retired_ids,
    save_successors,
    staleness_noticed_at,
    stored_successors,
)
from crdtrack.model.builds import Stream
from crdtrack.model.messages import MessageType
from crdtrack.model.people import SERVICE
from crdtrack.model.text import count
from crdtrack.outbox.events import announce
from crdtrack.outbox.store import is_recorded
from crdtrack.service import Service
from crdtrack.service.jobs import Job
from crdtrack.service.tally import log

GRACE = timedelta(minutes=15)
"""After downtime every stream is overdue. Until a poll fails, it has this long to catch up."""
MOST_PRUNED_PER_RUN = 20_000
"""Bounds the time for which the write lock is held."""
_FOR_EVER = timedelta(days=500 * 365)


def history_jobs(service: Service) -> list[Job]:
    return [
        # A worker that still has the old config may have taken the job at the start.
        Job("retirement", lambda _: retire_streams(service), 5 * 60),
        Job("succession", lambda _: reorder_releases(service), 5 * 60),
        Job("retention", lambda _: prune(service), "17 3 * * *"),
    ]


def retire_streams(service: Service) -> None:
    """Retire the streams that left the config, restore those that are back, and redo failures."""
    with service.database.read() as tx:
        if not _changed(service, tx):
            return
    with service.database.write() as tx:
        changed = _changed(service, tx)
        save_retired_ids(tx, retired_ids(tx) ^ {stream.id for stream in changed})
        redo_failures(service, tx, (stream.release for stream in changed))
        for stream in changed:
            action = "stream.return" if service.config.stream(stream.name) else "stream.retire"
            audit.record(tx, service.now(), SERVICE, action, stream=stream.name)
    for stream in changed:
        if not service.config.stream(stream.name):
            log.info("stream %s left the config: it is retired, and keeps its history", stream.name)


def reorder_releases(service: Service) -> None:
    """Redo all failures if `followed_by` changed, since regressions go by the previous release."""
    stated = {str(release): str(after) for release, after in service.config.successors.items()}
    with service.database.read() as tx:
        if stored_successors(tx) == stated:
            return
    with service.database.write() as tx:
        save_successors(tx, stated)
        redo_failures(service, tx, (stream.release for stream in all_streams(tx).values()))


def _changed(service: Service, tx: Transaction) -> list[Stream]:
    retired = retired_ids(tx)
    return [
        stream
        for stream in all_streams(tx).values()
        if (service.config.stream(stream.name) is None) != (stream.id in retired)
    ]


def announce_stale_streams(service: Service) -> None:
    with service.database.read() as tx:
        if not _unannounced(service, tx):
            return
    with service.database.write() as tx:
        now = service.now()
        for period, event in _unannounced(service, tx).items():
            notice_staleness(tx, period, now)
            if abs(now - (staleness_noticed_at(tx, period) or now)) >= _patience(event):
                announce(service, tx, event, period)


def _patience(event: StreamStale) -> timedelta:
    if event.polled_at is None:
        return timedelta(seconds=event.stale_after_seconds)
    return timedelta() if event.problem else GRACE


def _unannounced(service: Service, tx: Transaction) -> dict[str, StreamStale]:
    """By stale period. A period is named for the last good poll, so the next one ends it."""
    streams = all_streams(tx)
    overdue = (_overdue(service, each, streams.get(each.name)) for each in service.config.streams)
    periods = {f"{event.stream}:{event.polled_at}": event for event in overdue if event}
    return {
        period: event
        for period, event in periods.items()
        if not is_recorded(tx, MessageType.STREAM_STALE, period)
    }


def _overdue(service: Service, settings: StreamConfig, stream: Stream | None) -> StreamStale | None:
    limit = settings.stale_after or service.config.stale_after
    if stream and not is_overdue(stream.polled_at, service.now(), limit):
        return None
    return StreamStale(
        product=settings.tracked_release.product,
        release=settings.tracked_release.line,
        stream=settings.name,
        polled_at=stream.polled_at if stream else None,
        stale_after_seconds=int(limit.total_seconds()),
        problem=stream.problem if stream else None,
    )


def prune(service: Service) -> None:
    keep = service.config.operations.keep_builds
    if keep is None:
        return
    before = service.now() - min(keep, _FOR_EVER)
    with service.database.read() as tx:
        if not prunable_builds(tx, before):
            return
    with service.database.write() as tx:
        # Again, as something may have come to cite one.
        builds = prunable_builds(tx, before)[:MOST_PRUNED_PER_RUN]
        delete_builds(tx, builds)
        audit.record(tx, service.now(), SERVICE, "builds.prune", count=len(builds), before=before)
    log.info("pruned %s from before %s", count(len(builds), "build"), before.date())
