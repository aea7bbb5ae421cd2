"""Announcing a stream that cannot be polled, once for each spell."""

from datetime import timedelta

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.events import announce
from crdtrack.model.builds import Stream
from crdtrack.model.messages import MessageType
from crdtrack.policy.trust import is_overdue
from crdtrack.reports.events.service import StreamStale
from crdtrack.service import Service
from crdtrack.store.database import Transaction
from crdtrack.store.events import is_recorded, notice_spell, spell_noticed_at
from crdtrack.store.streams import all_streams

GRACE = timedelta(minutes=15)
"""After downtime every stream is overdue. Until a poll fails, it has this long to catch up."""


def announce_stale_streams(service: Service) -> None:
    with service.database.read() as tx:
        if not _unannounced(service, tx):
            return
    with service.database.write() as tx:
        now = service.now()
        for spell, event in _unannounced(service, tx).items():
            notice_spell(tx, spell, now)
            if abs(now - (spell_noticed_at(tx, spell) or now)) >= _patience(event):
                announce(service, tx, event, spell)


def _patience(event: StreamStale) -> timedelta:
    if event.polled_at is None:
        return timedelta(seconds=event.stale_after_seconds)
    return timedelta() if event.problem else GRACE


def _unannounced(service: Service, tx: Transaction) -> dict[str, StreamStale]:
    """By spell, which is named for the last good poll: the next good one ends it."""
    streams = all_streams(tx)
    overdue = (_overdue(service, each, streams.get(each.name)) for each in service.config.streams)
    spells = {f"{event.stream}:{event.polled_at}": event for event in overdue if event}
    return {
        spell: event
        for spell, event in spells.items()
        if not is_recorded(tx, MessageType.STREAM_STALE, spell)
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
