"""Copying bugs from the tracker."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from crdtrack.access import audit
from crdtrack.bugs.evidence import belongs_in_queue, mirrored_product, mistyped_tokens
from crdtrack.bugs.jobs.relations import note_relations, read_relatives
from crdtrack.bugs.store.links import links_as_stated, links_of
from crdtrack.bugs.store.markers import installation_id
from crdtrack.bugs.store.mirror import abridged_bugs, load_bugs, note_reading, rename_bug, save_bug
from crdtrack.bugs.store.queue import (
    Description,
    load_descriptions,
    load_queue,
    queued_ids,
    save_description,
    update_queue,
)
from crdtrack.bugs.store.readings import (
    forget_failed_reading,
    note_readable,
    readable_elsewhere,
    readable_in_products,
    redate_readings,
    save_failed_reading,
    save_product,
    save_sweep,
    sweep_began_at,
    unread_since,
)
from crdtrack.db.database import DatabaseUnavailable, Transaction
from crdtrack.db.values import hash_of
from crdtrack.model.bugs import (
    TOKEN_PREFIX,
    Bug,
    BugAccess,
    BugId,
    BugQuery,
    LinkOrigin,
    MirroredBug,
    Stage,
    tracker_of,
)
from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.model.people import SERVICE
from crdtrack.model.text import printable
from crdtrack.model.writes import Action
from crdtrack.service import Service
from crdtrack.service.tally import log
from crdtrack.trackers.base import Site, Tracker

OVERLAP = timedelta(seconds=5)
"""The tracker stamps a change a moment before it commits it."""
CLOCK_SKEW = timedelta(minutes=1)
LONGEST_LAG = timedelta(minutes=15)
"""For this long, a search that shows a bug as older than we know it is taken to lag."""
SWEPT_PER_RUN = 100
DESCRIPTIONS_PER_READING = 200
"""Each costs a request."""
CHOICES_LAST = timedelta(days=1)


def mirror(service: Service, *sites: Site) -> None:
    """Read what changed in these trackers, or in all.

    Only an unlinked ON_QA bug that changed costs a request: links are proposed from its text.
    """
    for site in sites or service.configured_sites:
        with _noting_failure(service, site), service.tracker(site) as tracker:
            mirror_with(service, tracker, sweep=True)
            if Action.FILE in site.settings.actions:
                for product in site.products:
                    mirror_choices(service, tracker, product, CHOICES_LAST)
            with service.database.read() as tx:
                queued = queued_ids(tx, site.name)
                unlinked = queued - {link.bug for link in links_of(tx, queued)}
            if unlinked:
                read_descriptions(service, tracker, unlinked)


@contextmanager
def _noting_failure(service: Service, site: Site) -> Iterator[None]:
    try:
        yield
    except DatabaseUnavailable:
        raise
    except (BadInput, Refused, Unreachable) as error:
        with service.database.write() as tx:
            save_failed_reading(tx, site.name, service.now(), str(error))
        raise


def mirror_with(
    service: Service, tracker: Tracker, *, whole_queue: bool = False, sweep: bool = False
) -> None:
    """Read the changes and their relatives. New settings have the whole ON_QA queue read too."""
    site = service.sites[tracker.name]
    names = site.products
    began, their_time, settings = service.now(), tracker.clock(), _queue_settings(service, site)
    with service.database.read() as tx:
        known = [mirrored_product(tx, site, name).changed_until for name in names]
        round_began = sweep_began_at(tx, settings)
    since = None if None in known else min(filter(None, known), default=None)
    if since and since > their_time:  # The tracker's clock was wrong then.
        since = round_began = None
    has_newcomers = _read_changes(service, tracker, names, since)
    if whole_queue or round_began is None:
        _read_queue(service, tracker, names)
    if since is None:
        _read_all(service, tracker, began)
    round_began = min(round_began or began, began)
    if sweep or (has_newcomers and since):  # A newcomer may be a bug of ours under a new key.
        _read_hidden(service, tracker, names)
    if sweep:
        round_began = _sweep(service, tracker, round_began, began)
    follow_relations(service, tracker)
    until = their_time - OVERLAP - tracker.search_lag
    with service.database.write() as tx:
        installation_id(tx)  # Before any write, so that every useful backup holds it.
        forget_failed_reading(tx, site.name)
        save_sweep(tx, site.name, settings, round_began)
        for name in names:
            product = mirrored_product(tx, site, name)
            save_product(tx, replace(product, changed_until=until, read_at=began))


def _queue_settings(service: Service, site: Site) -> str:
    config = service.config
    fields = (*site.identity, site.workflow.on_qa)
    names = {ours: p.name for ours, p in config.products.items() if p.tracker == site.name}
    return hash_of([fields, names, sorted(map(str, config.releases))])


def _read_changes(
    service: Service, tracker: Tracker, products: tuple[str, ...], since: datetime | None
) -> bool:
    """A first run has no changes to ask for, and looks for tokens instead.

    Returns whether a bug with a token was mirrored for the first time.
    """
    query = BugQuery(products, changed_since=since, whiteboard=None if since else TOKEN_PREFIX)
    read_at, found = service.now(), {bug.id: bug for bug in tracker.search(query)}
    with service.database.read() as tx:
        known = load_bugs(tx, found)
    parted: set[BugId] = set()
    if service.sites[tracker.name].conceals_bugs:
        # Only reading it tells whether a neighbour was unlinked, or hidden.
        parted = {other for i in known for other in known[i].bug.neighbours - found[i].neighbours}
    _record_known(service, [*found.values(), *tracker.read_bugs(parted - found.keys())], read_at)
    return any(service.tokens(bug) for bug in found.values() if bug.id not in known)


def _read_queue(service: Service, tracker: Tracker, products: tuple[str, ...]) -> None:
    read_at = service.now()
    on_qa = service.sites[tracker.name].workflow.statuses(Stage.ON_QA)
    found = tracker.search(BugQuery(products, on_qa))
    _record_known(service, found, read_at)
    with service.database.write() as tx:
        gone = queued_ids(tx, tracker.name) - {bug.id for bug in found}
        if not tracker.search_lag:  # Then the search is proof enough that they have left.
            update_queue(tx, (), gone, read_at)
            gone = set(load_bugs(tx, gone))
    _record_known(service, tracker.read_bugs(gone), read_at)


def _read_all(service: Service, tracker: Tracker, began: datetime) -> None:
    with service.database.read() as tx:
        bug_ids = unread_since(tx, tracker.name, began, None)
    _read_in_batches(service, tracker, set(bug_ids))


def _read_hidden(service: Service, tracker: Tracker, products: tuple[str, ...]) -> None:
    """A search for changes cannot show a bug that was hidden from us, deleted or moved away."""
    with service.database.read() as tx:
        expected, due = (
            readable_in_products(tx, tracker.name),
            set(readable_elsewhere(tx, tracker.name)),
        )
    listed = tracker.list_readable(products, expected) if expected and products else set()
    gone, new = set(expected) - listed, listed.difference(expected)
    if gone or new:
        with service.database.write() as tx:
            held = {*load_bugs(tx, gone | new), *queued_ids(tx, tracker.name)} & (gone | new)
            # Those that we hold stay in doubt until they are read, so a failed run loses none.
            note_readable(tx, dict.fromkeys(new - held, True), gone - held)
        due |= held
    _read_in_batches(service, tracker, due)


def _read_in_batches(service: Service, tracker: Tracker, due: set[BugId]) -> None:
    while due:
        read_at, bugs = service.now(), tracker.read_some(due)
        _record_known(service, bugs, read_at)
        due -= {bug.id for bug in bugs}


def _sweep(service: Service, tracker: Tracker, round_began: datetime, began: datetime) -> datetime:
    """Ask for some bugs in turn, for those that were unreadable and for changes with no date.

    Returns when the round began. None is asked for twice in one, so a server that gives only the
    lowest few numbers at a time still gets to the highest.
    """
    with service.database.read() as tx:
        due = unread_since(tx, tracker.name, round_began, SWEPT_PER_RUN)
        if not due:
            round_began, due = began, unread_since(tx, tracker.name, began, SWEPT_PER_RUN)
    if due:
        read_at = service.now()
        _record_known(service, tracker.read_some(due), read_at)
    return round_began


def _record_known(service: Service, bugs: Collection[Bug], read_at: datetime) -> None:
    """Update the bugs that are mirrored already, and add those with a whiteboard token."""
    with service.database.write() as tx:
        ours = set(load_bugs(tx, (bug.id for bug in bugs)))
        ours |= {bug.id for bug in bugs if service.tokens(bug)}
        record_bugs(service, tx, [bug for bug in bugs if bug.id in ours], read_at)
        _note_seen(service, tx, [bug for bug in bugs if bug.id not in ours], read_at)


def _note_seen(service: Service, tx: Transaction, bugs: Collection[Bug], read_at: datetime) -> None:
    """Keep the queue and the list of readable bugs in step with what was read."""
    products = {(each.tracker, each.name.casefold()) for each in service.config.products.values()}
    readable = {
        b.id: (tracker_of(b.id), b.product.casefold()) in products
        for b in bugs
        if b.access is BugAccess.READABLE and not b.moved_to
    }
    note_readable(tx, readable, (bug.id for bug in bugs if bug.id not in readable))
    waiting = {bug.id: bug for bug in bugs if bug.id in readable and belongs_in_queue(service, bug)}
    update_queue(tx, waiting.values(), (bug.id for bug in bugs if bug.id not in waiting), read_at)


def refresh_bugs(service: Service, bug_ids: Collection[BugId]) -> None:
    """Read these now, with the bugs that they pass links to."""
    for site, its_bugs in service.by_site(bug_ids):
        with service.tracker(site) as tracker:
            read_at = service.now()
            _record(service, tracker.read_bugs(its_bugs), read_at)
            follow_relations(service, tracker)


def read_descriptions(service: Service, tracker: Tracker, bug_ids: Collection[BugId]) -> bool:
    """Of queued bugs: first those never read, then those that changed. True if there were any."""
    with service.database.read() as tx:
        known = load_descriptions(tx, bug_ids)
        bugs = [
            bug
            for bug in load_queue(tx)
            if bug.id in bug_ids and tracker_of(bug.id) == tracker.name
        ]
    due = [bug for bug in bugs if bug.id not in known]
    due += [bug for bug in bugs if bug.id in known and known[bug.id].as_of != bug.changed_at]
    for bug in due[:DESCRIPTIONS_PER_READING]:
        text = printable(tracker.descriptions([bug.id]).get(bug.id, ""))
        with service.database.write() as tx:
            save_description(tx, bug.id, Description(text, bug.changed_at))
    return bool(due)


def mirror_choices(service: Service, tracker: Tracker, name: str, within: timedelta) -> None:
    """The components, versions and targets of a product, unless they were read `within` that."""
    site = service.sites[tracker.name]
    with service.database.read() as tx:
        last = mirrored_product(tx, site, name).choices_read_at
    if last is None or abs(service.now() - last) >= within:
        choices = tracker.product_values(name)
        with service.database.write() as tx:
            product = mirrored_product(tx, site, name)
            save_product(tx, replace(product, choices=choices, choices_read_at=service.now()))


def record_bugs(
    service: Service, tx: Transaction, bugs: Collection[Bug], read_at: datetime
) -> None:
    """`read_at` is when the request began, so that a slow reply cannot undo a later one."""
    redate_readings(tx, service.now() + CLOCK_SKEW, to=read_at)
    bugs = {bug.id: bug for bug in _following_moves(service, tx, bugs, read_at)}.values()
    known = load_bugs(tx, (bug.id for bug in bugs))
    current = [bug for bug in bugs if _is_current(bug, read_at, known.get(bug.id))]
    current = _with_hidden_neighbours(service, tx, current, known)
    changed, remarked = [], []
    for read in current:
        before = known.get(read.id)
        is_doubtful = before and read.created_at not in (None, before.bug.created_at)
        if before and is_doubtful and _counts_by_number(service, tx, read.id):
            require_same_bug(service.site_of(read.id), before.bug, read)
        bug = _keeping_what_was_known(read, before)
        status_by = _status_by(bug, before, service.now())
        mirrored = MirroredBug(bug, read_at, status_by)
        if before:
            was, is_now = map(service.stage, (before.bug, bug))
            went_back = is_now is Stage.OPEN and was in (Stage.ON_QA, Stage.VERIFIED)
            left_qa_by = status_by if went_back else before.left_qa_by
            mirrored = replace(mirrored, exempted_by=before.exempted_by, left_qa_by=left_qa_by)
        if not before or before.bug != bug:
            save_bug(tx, mirrored)
            changed.append(mirrored)
        if not bug.resolution and (not before or before.bug.whiteboard != bug.whiteboard):
            remarked.append(bug)
    note_reading(tx, (bug.id for bug in current), read_at)
    _note_seen(service, tx, current, read_at)
    _report_mistyped_tokens(service, tx, remarked)
    for each in changed:
        service.registry().on_bug_change(service, tx, each)
    if changed:
        note_relations(service, tx, [each.bug for each in changed])


def _is_current(bug: Bug, read_at: datetime, before: MirroredBug | None) -> bool:
    if before is None:
        return True
    was, is_now = before.bug.changed_at, bug.changed_at
    if was and is_now and is_now > was and before.read_at - read_at < LONGEST_LAG:
        return True  # What we hold was read later, but from a search that lagged.
    lags = bug.abridged and was and is_now and is_now < was
    return read_at >= before.read_at + (LONGEST_LAG if lags else timedelta())


def _following_moves(
    service: Service, tx: Transaction, bugs: Collection[Bug], read_at: datetime
) -> Iterator[Bug]:
    """A bug that has a new key takes along all that we know of it, and its old key is missing."""
    for bug in bugs:
        if not bug.moved_to:
            yield bug
            continue
        present = replace(bug, id=bug.moved_to, moved_to=None)
        known = load_bugs(tx, [bug.id, present.id])
        old, new = known.get(bug.id), known.get(present.id)
        if old and not old.bug.moved_to:
            if _counts_by_number(service, tx, bug.id):
                require_same_bug(service.site_of(bug.id), old.bug, bug)
            exempted_by = old.exempted_by or (new.exempted_by if new else None)
            save_bug(tx, replace(old, bug=replace(old.bug, id=present.id), exempted_by=exempted_by))
        elif not new:
            save_bug(tx, MirroredBug(Bug(present.id, BugAccess.UNREADABLE), read_at, read_at))
        is_news = not old or old.bug.moved_to != present.id
        rename_bug(tx, bug.id, present.id, in_documents=is_news)
        stub = Bug(bug.id, BugAccess.MISSING, moved_to=present.id)
        save_bug(tx, MirroredBug(stub, read_at, read_at))
        _note_seen(service, tx, [stub], read_at)
        if is_news:
            audit.record(tx, service.now(), SERVICE, "bug.moved", present.id, old_key=bug.id)
        yield present


def _with_hidden_neighbours(
    service: Service, tx: Transaction, bugs: Collection[Bug], known: Mapping[BugId, MirroredBug]
) -> list[Bug]:
    """Where a tracker drops the links to a bug that it hides, that bug would leave no doubt behind.

    Taking a link off changes the bug, so one that went without a change was hidden too.
    """
    parted = {
        bug.id: gone
        for bug in bugs
        if bug.id in known and bug.access is BugAccess.READABLE
        if service.site_of(bug.id).conceals_bugs
        if (gone := known[bug.id].bug.neighbours - bug.neighbours)
    }
    others = load_bugs(tx, {other for gone in parted.values() for other in gone})
    access = {bug.id: bug.access for bug in (*(each.bug for each in others.values()), *bugs)}

    def completed(bug: Bug) -> Bug:
        was = known[bug.id].bug
        hiding = {BugAccess.PRIVATE, BugAccess.UNREADABLE}
        hiding |= {BugAccess.READABLE} if was.changed_at == bug.changed_at else set()
        kept = {each for each in parted[bug.id] if access.get(each, BugAccess.READABLE) in hiding}
        is_duplicate = was.duplicate_of in kept and bug.resolution == was.resolution
        return replace(
            bug,
            depends_on=tuple(sorted({*bug.depends_on, *kept.intersection(was.depends_on)})),
            blocks=tuple(sorted({*bug.blocks, *kept.intersection(was.blocks)})),
            clones=tuple(sorted({*bug.clones, *kept.intersection(was.clones)})),
            clone_of=was.clone_of if was.clone_of in kept else bug.clone_of,
            duplicate_of=was.duplicate_of if is_duplicate else bug.duplicate_of,
        )

    return [completed(bug) if bug.id in parted else bug for bug in bugs]


def require_same_bug(site: Site, known: Bug, read: Bug) -> None:
    """Links go by number, so in another server they would verify the wrong bugs."""
    is_other = known.created_at != read.created_at and known.summary != read.summary
    if known.created_at and read.created_at and is_other:
        raise BadInput(
            f"bug {read.id} at {site.url} is not the bug that this database knows by that number: "
            f"another {site.title} needs a database of its own. If this is the right {site.title}, "
            "unlink that bug and take it out of its advisories"
        )


def _counts_by_number(service: Service, tx: Transaction, bug_id: BugId) -> bool:
    """Whether a link or an advisory of ours refers to the bug by its number.

    A whiteboard link does not count, since it comes and goes with the bug that has the token.
    """
    return bool(
        any(link.origin is not LinkOrigin.WHITEBOARD for link in links_of(tx, [bug_id]))
        or links_as_stated(tx, [bug_id], removed=False)
        or service.registry().is_in_an_advisory(tx, bug_id)
    )


def _keeping_what_was_known(bug: Bug, before: MirroredBug | None) -> Bug:
    """A bug that we cannot read keeps its links, or its failure would be filed again.

    It keeps its creation time too, by which to tell whether it is the same when it returns.
    """
    if before is None or (bug.access is BugAccess.READABLE and not bug.abridged):
        return bug
    if before.bug.moved_to and bug.access is not BugAccess.READABLE:
        return before.bug
    if bug.abridged:
        was = before.bug
        return replace(
            bug,
            pull_requests=was.pull_requests,
            fixed_in=was.fixed_in,
            is_released=was.is_released,
            abridged=was.abridged or was.changed_at != bug.changed_at,
        )
    tokens = "" if bug.access is BugAccess.MISSING else before.bug.whiteboard
    return replace(bug, whiteboard=tokens, created_at=before.bug.created_at)


def _report_mistyped_tokens(service: Service, tx: Transaction, bugs: Collection[Bug]) -> None:
    for bug, problems in mistyped_tokens(service, tx, bugs).items():
        audit.record(tx, service.now(), SERVICE, "bug.mistyped_token", bug.id, problems=problems)
        if not bug.restricted:
            place = service.site_of(bug.id).link_field
            log.warning("the %s of bug %s: %s", place, bug.id, problems[0])


def _status_by(bug: Bug, before: MirroredBug | None, now: datetime) -> datetime:
    """The latest time at which the bug can have got its status.

    After an outage, its own time of change is closer to that than the time of our reading.
    """
    if before and before.bug.state == bug.state:
        return before.status_by
    by = min(now, bug.changed_at + CLOCK_SKEW) if bug.changed_at else now
    return max(by, before.read_at) if before else by


def follow_relations(service: Service, tracker: Tracker) -> None:
    read_relatives(service, tracker, partial(_record, service))
    _read_in_full(service, tracker)


def _read_in_full(service: Service, tracker: Tracker) -> None:
    """Pull requests and comments cost requests, so they are read only where they can decide."""
    workflow = service.sites[tracker.name].workflow
    with service.database.read() as tx:
        due = abridged_bugs(tx, tracker.name, workflow, DESCRIPTIONS_PER_READING)
    for bug_id in due:
        read_at = service.now()
        _record(service, [tracker.read_bug(bug_id)], read_at)


def _record(service: Service, bugs: Collection[Bug], read_at: datetime) -> None:
    with service.database.write() as tx:
        record_bugs(service, tx, bugs, read_at)
