"""Finding a stream's new builds and their changelogs, and getting them scanned."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from heapq import merge
from itertools import pairwise

from crdtrack.config.streams import StreamConfig
from crdtrack.db.database import DatabaseUnavailable, Transaction
from crdtrack.history.evidence import read_stream_waivers
from crdtrack.history.jobs.judging import redo_failures, rejudge
from crdtrack.history.jobs.scanning import Scanner, Work, examine_again, reading_settings, scan_all
from crdtrack.history.jobs.unpacking import open_source, read_against
from crdtrack.history.jobs.vetting import (
    upgrade_stored_builds,
    vet_future_builds,
    vet_stored_builds,
)
from crdtrack.history.policy.builds import (
    aliases_among,
    contradiction,
    horizon,
    is_beyond,
    is_superseded,
    names_its_place,
    place_by_name,
    position,
    position_after,
    position_among,
    time_in_name,
)
from crdtrack.history.store import streams as stream_store
from crdtrack.history.store.builds import (
    NewBuild,
    add_build,
    builds_named,
    builds_to_scan,
    newest_eligible,
    newest_scanned,
    recent_builds,
    record_no_scan,
    record_phase,
    record_target,
    unscanned_builds,
)
from crdtrack.history.store.changelogs import load_changelogs, save_changelog
from crdtrack.model.builds import Build, BuildState, Stream, is_in_the_future
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.service import Service
from crdtrack.service.tally import Tally, describe_error, log
from crdtrack.sources.base import Branch, BuildSource, HasChangelogs, Listing, Location

NEWEST_LOCATED_AGAIN = 50
"""A registry may keep years of nightlies, and asking where each points takes a request."""
MOST_CHANGELOG_ATTEMPTS = 5
"""A controller answers blank while it is still working one out, and for some pairs for ever."""
CHANGELOG_TIME_PER_POLL = timedelta(minutes=2)
_TICK = timedelta(milliseconds=1)


def follow_streams(
    service: Service, streams: Iterable[StreamConfig], tally: Tally, scanner: Scanner = scan_all
) -> None:
    """Poll all, then scan oldest first, so that a regression is announced where it began."""
    with ExitStack() as sources:
        work = []
        for settings in streams:
            if service.stopping.is_set():
                return
            with tally.isolating(f"stream {settings.name}"):
                source = sources.enter_context(closing(_open_source(service, settings)))
                builds = find_work(service, settings, source)
                work.append([Work(settings, source, build) for build in builds])
        with tally.isolating("judging the stored builds again"):
            rejudge(service)
        with tally.isolating("scanning"):
            # A merge keeps each stream's own order, even where its times and versions disagree.
            scanner(service, list(merge(*work, key=lambda each: each.build.built_at)), tally)


def _open_source(service: Service, settings: StreamConfig) -> BuildSource:
    try:
        return open_source(service.config, settings)
    except Exception as error:
        record_failed_poll(service, settings, error)
        raise


def find_work(service: Service, settings: StreamConfig, source: BuildSource) -> list[Build]:
    """Poll, and return the builds that wait for a scan, oldest first."""
    stream, polled = poll(service, settings, source)
    read_changelogs(service, stream, source, polled)
    with service.database.read() as tx:
        return builds_to_scan(tx, stream, reading_settings(settings))


@dataclass(frozen=True)
class Poll:
    """What a source lists now, beside what we know under the same names."""

    listings: Sequence[Listing]
    known: Mapping[str, Sequence[Build]]
    locations: Mapping[str, Location]
    new: Sequence[NewBuild]
    horizon: bytes
    floating: Collection[str]
    """The names that tell nothing of their place."""
    is_empty: bool
    head: str | None = None
    """The newest build, from a source that knows the order itself."""


def register(service: Service, settings: StreamConfig) -> Stream:
    """The stream as stored, created or corrected to match the config."""
    release = settings.tracked_release
    with service.database.write() as tx:
        before = stream_store.all_streams(tx).get(settings.name)
        if before and before.release != release:
            _require_builds_of(settings, newest_scanned(tx, before))
        stream_store.save_stream(
            tx,
            settings.name,
            release,
            settings.kind,
            of_clusters=settings.of_clusters,
            declared=settings.declared,
        )
        stream = stream_store.all_streams(tx)[settings.name]
        if stream.severities != settings.severities:
            stream_store.set_severities(tx, stream, settings.severities, service.now())
            stream = stream_store.all_streams(tx)[settings.name]
        if before and before.release != release:
            redo_failures(service, tx, [before.release, release])
        return stream


def _require_builds_of(settings: StreamConfig, newest: Build | None) -> None:
    """Raise if the stream's `release` was changed to one that its builds are not of.

    A wrong `release` can be corrected. Moving on to the next release is a new stream.
    """
    if newest and settings.is_of_another_release(newest.name):
        raise BadInput(
            f"it holds {newest.name}, which is not of {settings.release}: give it a new name"
        )


def poll(service: Service, settings: StreamConfig, source: BuildSource) -> tuple[Stream, Poll]:
    """Record new builds as pending: all of them or, if the poll fails, none."""
    stream = register(service, settings)
    started = service.now()
    try:
        if stream.unvetted:
            vet_stored_builds(service, settings, stream)
            upgrade_stored_builds(service, settings, source)
        read_stream_waivers(settings)  # Only here is a mistake in them reported.
        if stream.against != settings.against:
            read_against(service, settings, stream)
        if stream.objects or settings.objects:
            examine_again(service, settings, stream)
        ask = _ask_branch if isinstance(source, Branch) else _ask_source
        polled = ask(service, settings, stream, source)
    except DatabaseUnavailable:
        raise
    except Exception as error:
        record_failed_poll(service, settings, error)
        raise
    with service.database.write() as tx:
        # Read again: another process may have polled meanwhile.
        stream = stream_store.all_streams(tx)[stream.name]
        is_clock_wrong = stream.polled_at and is_in_the_future(stream.polled_at, started)
        for build in sorted(polled.new, key=lambda build: build.position):
            found = replace(build, absent_at=None if is_clock_wrong else stream.polled_at)
            add_build(tx, stream, found, baseline=stream.polled_at is None)
        vet_future_builds(service, tx, stream, polled.locations)
        _follow_changes(tx, stream, polled)
        newest = newest_eligible(tx, stream, settings.phases)
        _retry_what_has_come_due(tx, stream, newest, started)
        head = polled.head or _head(settings, polled, started)
        stream_store.record_poll(tx, stream, started, polled.horizon, head)
        unlisted = _unlisted(settings, polled, newest)
        stream_store.record_listing(tx, stream, lists_nothing=polled.is_empty, unlisted=unlisted)
    return stream, polled


def record_failed_poll(service: Service, settings: StreamConfig, error: Exception) -> None:
    with service.database.write() as tx:
        if stream := stream_store.all_streams(tx).get(settings.name):
            stream_store.record_failed_poll(tx, stream, describe_error(error))


def _ask_source(
    service: Service, settings: StreamConfig, stream: Stream, source: BuildSource
) -> Poll:
    offered = source.listings()
    listings = [listing for listing in offered if settings.takes(listing.name)]
    # A cluster that has moved on to the next release has withdrawn nothing.
    is_empty = not (listings or settings.takes_uploads or (settings.of_clusters and offered))
    if is_empty:
        log.info("stream %s lists no build: crdtrack doctor may say why", stream.name)
    names = [listing.name for listing in listings]
    aliases = aliases_among(names) if settings.of_tags else set()
    oldest = stream.horizon
    if stream.polled_at is None:
        oldest = horizon(set(names) - aliases, settings.first_builds)
    listings = [listing for listing in listings if not is_beyond(listing.name, oldest)]
    with service.database.read() as tx:
        known = builds_named(tx, stream, (listing.name for listing in listings))
        newest = newest_eligible(tx, stream, settings.phases)
    floating = aliases.union(each.name for each in listings if not names_its_place(each.name))
    if newest is None and (eligible := _eligible(settings, listings)):
        # Even if the rest of this poll fails, the stream has now had a build.
        with service.database.write() as tx:
            stream_store.record_head(tx, stream, max(eligible, key=place_by_name))
    locations = _locate(source, listings, known, floating, newest)
    new = [
        _describe(service, source, listing, location, earlier)
        for listing in listings
        if (location := locations.get(listing.name))
        and not ((earlier := known.get(listing.name, [])) and earlier[-1].digest == location.digest)
    ]
    placed = _placed(new, known, floating)
    return Poll(listings, known, locations, placed, oldest, floating, is_empty)


def _ask_branch(
    service: Service, settings: StreamConfig, stream: Stream, source: BuildSource
) -> Poll:
    """Asks only for what follows the last build. After a force push, the history goes on."""
    assert isinstance(source, Branch)
    with service.database.read() as tx:
        last = next(iter(recent_builds(tx, [stream], 1)[stream.name]), None)
        waiting = unscanned_builds(tx, stream)
    names = source.names_since(last.digest if last else None, settings.first_builds)
    locations = {name: source.locate(name) for name in names}
    for build in waiting:
        with suppress(NotFound):
            locations[build.name] = source.locate(build.name)
    new: list[NewBuild] = []
    before: Build | NewBuild | None = last
    for name in names:
        at = locations[name]
        if before and before.digest == at.digest:
            continue
        built_at = _created(source, at) or service.now()
        # Commits can share a second or be dated out of order, and failures are told apart by time.
        built_at = max(built_at, before.built_at + _TICK) if before else built_at
        place = position_after(before.position if before else b"", name)
        new.append(before := NewBuild(name, at.digest, at.target, place, built_at))
    with service.database.read() as tx:
        known = builds_named(tx, stream, names)
    listings, head = list(map(Listing, names)), names[-1] if names else None
    return Poll(listings, known, locations, new, b"", names, not names, head)


def _placed(
    new: Sequence[NewBuild], known: Mapping[str, Sequence[Build]], floating: Collection[str]
) -> list[NewBuild]:
    """Builds with a floating name go among the others by their time."""
    if not any(build.name in floating for build in new):
        return list(new)
    every: list[Build | NewBuild] = [*new, *(build for each in known.values() for build in each)]
    fixed = [(build.position, build.built_at) for build in every if build.name not in floating]

    def place(build: NewBuild) -> bytes:
        return position_among(fixed, build.name, build.built_at, len(known.get(build.name, ())))

    return [replace(b, position=place(b)) if b.name in floating else b for b in new]


def _eligible(settings: StreamConfig, listings: Sequence[Listing]) -> set[str]:
    return {each.name for each in listings if each.phase in (None, *settings.phases)}


def _head(settings: StreamConfig, polled: Poll, now: datetime) -> str | None:
    placed = _eligible(settings, polled.listings).difference(polled.floating)
    names = sorted(placed, key=place_by_name, reverse=True)
    return next((name for name in names if not contradiction(name, now)), None)


def _unlisted(settings: StreamConfig, polled: Poll, newest: Build | None) -> str | None:
    """The name of our newest build, if the source should list it and no longer does.

    A cluster or a branch shows its present state, and need not list an earlier one.
    """
    if newest is None or settings.of_clusters or polled.head or newest.name in polled.locations:
        return None
    is_renamed = any(each.digest == newest.digest for each in polled.locations.values())
    return None if is_renamed and not names_its_place(newest.name) else newest.name


def _locate(
    source: BuildSource,
    listings: Sequence[Listing],
    known: Mapping[str, Sequence[Build]],
    floating: Collection[str],
    newest: Build | None,
) -> dict[str, Location]:
    """Raises unless every build from the `newest` that we trust onwards was found, or is gone."""
    dated = sorted((each.name for each in listings if time_in_name(each.name)), key=place_by_name)
    found, old = {}, set(dated[:-NEWEST_LOCATED_AGAIN])
    newest_place = place_by_name(newest.name) if newest and newest.name not in floating else b""
    for listing in listings:
        name = listing.name
        last = known[name][-1] if name in known else None
        if last and last.state is not BuildState.PRUNED:
            found[name] = Location(last.digest, last.target)
            if listing.settled or (last.state is BuildState.SCANNED and name in old):
                continue
        try:
            found[name] = source.locate(name)
        except NotFound:
            found.pop(name, None)  # Pruned since the listing.
        except CrdtrackError as error:
            if name in floating or place_by_name(name) >= newest_place:
                raise
            log.warning("an older build, %s, is left for the next poll: %s", name, error)
            old.update(each for each in dated if place_by_name(each) < newest_place)
    # A floating tag such as `latest` is only another name for a build that has its own.
    placed = {location.digest for name, location in found.items() if name not in floating}
    return {
        name: at for name, at in found.items() if name not in floating or at.digest not in placed
    }


def _describe(
    service: Service,
    source: BuildSource,
    listing: Listing,
    location: Location,
    earlier: Sequence[Build],
) -> NewBuild:
    built_at = time_in_name(listing.name) or _created(source, location) or service.now()
    # What a name holds now is its newest build, even if that is an older image.
    built_at = max([built_at, *(build.built_at for build in earlier if not build.contradictory)])
    place = position(listing.name, built_at, revision=len(earlier))
    return NewBuild(listing.name, location.digest, location.target, place, built_at, listing.phase)


def _created(source: BuildSource, location: Location) -> datetime | None:
    try:
        return source.created(location)
    except (BadInput, NotFound):
        return None  # Its scan will say what is wrong.


def _follow_changes(tx: Transaction, stream: Stream, polled: Poll) -> None:
    """Update known builds from the listing: phases, and images that went or came back.

    A deleted unreadable build stops casting doubt. A restored pruned one is tried again.
    """
    digests = {name: location.digest for name, location in polled.locations.items()}
    for build in unscanned_builds(tx, stream):
        if build.state is BuildState.UNREADABLE and digests.get(build.name) != build.digest:
            record_no_scan(tx, build, BuildState.PRUNED, build.problem, None)
        elif not build.contradictory and (at := polled.locations.get(build.name)):
            is_read_otherwise = at.digest == build.digest and at.target != build.target
            if is_read_otherwise:
                record_target(tx, build, at.target)
    for listing in polled.listings:
        for build in polled.known.get(listing.name, [])[-1:]:
            is_back = build.state is BuildState.PRUNED and digests.get(build.name) == build.digest
            if is_back and not build.contradictory:
                record_no_scan(tx, build, BuildState.PENDING, None, None)
            if build.phase != listing.phase:
                record_phase(tx, build, listing.phase)


def _retry_what_has_come_due(
    tx: Transaction, stream: Stream, newest: Build | None, now: datetime
) -> None:
    """Queue again the builds that were refused as dated ahead, once that date has passed.

    It may have been our clock that was slow.
    """
    for build in unscanned_builds(tx, stream):
        was_ahead = is_in_the_future(build.built_at, stream.polled_at or now)
        has_come_due = was_ahead and not is_in_the_future(build.built_at, now)
        if build.contradictory and has_come_due and not is_superseded(build, newest):
            record_no_scan(tx, build, BuildState.PENDING, None, None)


def read_changelogs(service: Service, stream: Stream, source: BuildSource, polled: Poll) -> None:
    """Each build's, from the listed build before it. A missing one holds up no scan."""
    if not isinstance(source, HasChangelogs):
        return
    with service.database.read() as tx:
        listed = [builds[-1] for builds in builds_named(tx, stream, polled.locations).values()]
        stored = load_changelogs(tx, [build.id for build in listed])
    deadline = service.now() + CHANGELOG_TIME_PER_POLL
    present = (build for build in listed if build.state is not BuildState.PRUNED)
    for previous, build in pairwise(sorted(present, key=lambda build: build.position)):
        known = stored.get(build.id)
        attempts = known.attempts if known and known.since.id == previous.id else 0
        # One that starts at a build which has since been pruned is closer, and stays.
        if known and known.commits is not None and not known.since.precedes(previous):
            continue
        if attempts >= MOST_CHANGELOG_ATTEMPTS:
            continue
        if service.now() >= deadline:
            return
        try:
            commits = source.changelog(previous.name, build.name)
        except CrdtrackError as error:
            log.warning("no changelog for %s yet: %s", build.name, error)
            commits, deadline = None, service.now()
        if commits is not None or known is None or known.commits is None:
            with service.database.write() as tx:
                save_changelog(tx, build, previous, commits, attempts + 1)
