"""Copying bugs from Bugzilla."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from crdtrack.jobs.overruling import notice_overruling
from crdtrack.jobs.relations import note_relations, read_relatives
from crdtrack.model.bugs import Bug, BugQuery
from crdtrack.model.writes import Action
from crdtrack.policy import whiteboard
from crdtrack.reports.evidence import mirrored_product
from crdtrack.service import Service
from crdtrack.store import bugs as bug_store
from crdtrack.store.bugs import MirroredBug
from crdtrack.store.database import Transaction
from crdtrack.store.products import save_product
from crdtrack.tracker.base import Tracker

OVERLAP = timedelta(seconds=5)
"""Bugzilla stamps a change a moment before it commits it."""
CLOCK_SKEW = timedelta(minutes=1)
CONFIRMED_PER_RUN = 100
CHOICES_LAST = timedelta(days=1)


def mirror(service: Service) -> None:
    """Read what changed since the last time. The requests do not grow with the bugs tracked."""
    with service.tracker() as tracker:
        mirror_with(service, tracker)
        if Action.FILE in service.config.require_bugzilla().actions:
            for product in set(service.config.bugzilla_products.values()):
                mirror_choices(service, tracker, product, CHOICES_LAST)


def mirror_with(service: Service, tracker: Tracker) -> None:
    began, their_time = service.now(), tracker.clock()
    with service.database.read() as tx:
        names = sorted(set(service.config.bugzilla_products.values()))
        known = [mirrored_product(service, tx, name).changed_until for name in names]
    is_new = None in known
    if is_new:
        query = BugQuery(tuple(names), whiteboard=whiteboard.PREFIX)
    else:
        query = BugQuery(tuple(names), changed_since=min(filter(None, known), default=None))
    changed = tracker.search(query) if names else []
    with service.database.write() as tx:
        mirrored = bug_store.load_bugs(tx, (bug.id for bug in changed))
        ours = [bug for bug in changed if bug.id in mirrored or whiteboard.has_token(bug)]
        record_bugs(service, tx, ours, began)
        # A search cannot show a bug that was hidden from us or moved away, so ask for some in turn.
        unconfirmed = bug_store.longest_unread(tx, began, None if is_new else CONFIRMED_PER_RUN)
    if unconfirmed:
        read_at = service.now()
        read = tracker.read_bugs if is_new else tracker.read_some
        _record(service, read(unconfirmed), read_at)
    follow_relations(service, tracker)
    with service.database.write() as tx:
        for name in names:
            product = mirrored_product(service, tx, name)
            save_product(tx, replace(product, changed_until=their_time - OVERLAP, read_at=began))


def refresh_bugs(service: Service, bug_ids: Collection[int]) -> None:
    """Read these now, with the bugs that they pass links to."""
    if bug_ids:
        with service.tracker() as tracker:
            read_at = service.now()
            _record(service, tracker.read_bugs(bug_ids), read_at)
            follow_relations(service, tracker)


def mirror_choices(service: Service, tracker: Tracker, name: str, within: timedelta) -> None:
    """The components, versions and targets of a product, unless they were read `within` that."""
    with service.database.read() as tx:
        last = mirrored_product(service, tx, name).choices_read_at
    if last is None or service.now() - last >= within:
        choices = tracker.product_values(name)
        with service.database.write() as tx:
            product = mirrored_product(service, tx, name)
            save_product(tx, replace(product, choices=choices, choices_read_at=service.now()))


def record_bugs(
    service: Service, tx: Transaction, bugs: Collection[Bug], read_at: datetime
) -> None:
    """`read_at` is when the request began, so that a slow reply cannot undo a later one."""
    known = bug_store.load_bugs(tx, (bug.id for bug in bugs))
    changed = []
    for bug in bugs:
        before = known.get(bug.id)
        if before and before.read_at > read_at:
            continue
        status_by = _status_by(bug, before, service.now())
        mirrored = MirroredBug(bug, read_at, status_by, before.exempted_by if before else None)
        bug_store.save_bug(tx, mirrored)
        if not before or before.bug != bug:
            changed.append(mirrored)
    for each in changed:
        notice_overruling(service, tx, each)
    if changed:
        note_relations(service, tx, [each.bug for each in changed])


def _status_by(bug: Bug, before: MirroredBug | None, now: datetime) -> datetime:
    """After an outage, the bug's own time tells better than the time at which we learnt of it."""
    if before and before.bug.state == bug.state:
        return before.status_by
    by = min(now, bug.changed_at + CLOCK_SKEW) if bug.changed_at else now
    return max(by, before.read_at) if before else by


def follow_relations(service: Service, tracker: Tracker) -> None:
    read_relatives(service, tracker, partial(_record, service))


def _record(service: Service, bugs: Collection[Bug], read_at: datetime) -> None:
    with service.database.write() as tx:
        record_bugs(service, tx, bugs, read_at)
