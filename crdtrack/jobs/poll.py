"""Finding a stream's new builds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.against import read_against
from crdtrack.jobs.failures import redo_failures
from crdtrack.jobs.tally import log
from crdtrack.model.builds import Build, BuildState, Stream
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.policy.ordering import (
    aliases_among,
    horizon,
    is_beyond,
    names_its_place,
    place_by_name,
    position,
    position_among,
    time_in_name,
)
from crdtrack.service import Service
from crdtrack.sources.base import BuildSource, Listing, Location
from crdtrack.store import builds as build_store
from crdtrack.store import streams as stream_store
from crdtrack.store.builds import NewBuild
from crdtrack.store.database import Transaction

NEWEST_LOCATED_AGAIN = 50
"""A registry may keep years of nightlies, and asking where each points takes a request."""


@dataclass(frozen=True)
class Offer:
    """What a source lists now, beside what we know under the same names."""

    listings: Sequence[Listing]
    known: Mapping[str, Sequence[Build]]
    locations: Mapping[str, Location]
    new: Sequence[NewBuild]
    horizon: bytes
    floating: Collection[str]
    """The names that tell nothing of their place."""


def register(service: Service, settings: StreamConfig) -> Stream:
    """The stream as stored, created or corrected to match the config."""
    release = settings.tracked_release
    with service.database.write() as tx:
        before = stream_store.all_streams(tx).get(settings.name)
        if before and before.release != release:
            _require_builds_of(settings, build_store.newest_scanned(tx, before))
        stream_store.save_stream(
            tx,
            settings.name,
            release,
            settings.kind,
            of_clusters=settings.of_clusters,
            declared=settings.declared,
        )
        if before and before.release != release:
            redo_failures(service, tx, [before.release, release])
        return stream_store.all_streams(tx)[settings.name]


def _require_builds_of(settings: StreamConfig, newest: Build | None) -> None:
    """A wrong `release` can be corrected. Moving on to the next release is a new stream."""
    if newest and settings.is_of_another_release(newest.name):
        raise BadInput(
            f"it holds {newest.name}, which is not of {settings.release}: give it a new name"
        )


def poll(service: Service, settings: StreamConfig, source: BuildSource) -> tuple[Stream, Offer]:
    """Record new builds as pending: all of them or, if the poll fails, none."""
    stream = register(service, settings)
    started = service.now()
    try:
        if stream.against != settings.against:
            read_against(service, settings, stream)
        offer = _survey(service, settings, stream, source)
    except CrdtrackError as error:
        with service.database.write() as tx:
            stream_store.record_failed_poll(tx, stream, str(error))
        raise
    with service.database.write() as tx:
        # Read again: another process may have polled meanwhile.
        stream = stream_store.all_streams(tx)[stream.name]
        for build in sorted(offer.new, key=lambda build: build.position):
            found = replace(build, absent_at=stream.polled_at)
            build_store.add_build(tx, stream, found, baseline=stream.polled_at is None)
        _follow_changes(tx, stream, offer)
        stream_store.record_poll(tx, stream, started, offer.horizon, _head(settings, offer))
    return stream, offer


def _survey(service: Service, settings: StreamConfig, stream: Stream, source: BuildSource) -> Offer:
    listings = [listing for listing in source.listings() if settings.takes(listing.name)]
    if not (listings or settings.takes_uploads):
        log.info("stream %s lists no build: crdtrack doctor may say why", stream.name)
    names = [listing.name for listing in listings]
    aliases = aliases_among(names) if settings.of_tags else set()
    oldest = stream.horizon
    if stream.polled_at is None:
        oldest = horizon(set(names) - aliases, settings.first_builds)
    listings = [listing for listing in listings if not is_beyond(listing.name, oldest)]
    with service.database.read() as tx:
        known = build_store.builds_named(tx, stream, (listing.name for listing in listings))
    floating = aliases.union(each.name for each in listings if not names_its_place(each.name))
    locations = _locate(source, listings, known, floating)
    new = [
        _describe(service, source, listing, location, earlier)
        for listing in listings
        if (location := locations.get(listing.name))
        and not ((earlier := known.get(listing.name, [])) and earlier[-1].digest == location.digest)
    ]
    return Offer(listings, known, locations, _placed(new, known, floating), oldest, floating)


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


def _head(settings: StreamConfig, offer: Offer) -> str | None:
    eligible = (each.name for each in offer.listings if each.phase in (None, *settings.phases))
    return max(set(eligible).difference(offer.floating), key=place_by_name, default=None)


def _locate(
    source: BuildSource,
    listings: Sequence[Listing],
    known: Mapping[str, Sequence[Build]],
    floating: Collection[str],
) -> dict[str, Location]:
    dated = sorted((each.name for each in listings if time_in_name(each.name)), key=place_by_name)
    found, old = {}, set(dated[:-NEWEST_LOCATED_AGAIN])
    for listing in listings:
        last = known[listing.name][-1] if listing.name in known else None
        is_old = last and last.state is BuildState.SCANNED and listing.name in old
        try:
            if last and (listing.settled or is_old) and last.state is not BuildState.PRUNED:
                found[listing.name] = Location(last.digest, last.target)
            else:
                found[listing.name] = source.locate(listing.name)
        except NotFound:
            continue  # Pruned since the listing.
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
    built_at = max([built_at, *(build.built_at for build in earlier)])
    place = position(listing.name, built_at, revision=len(earlier))
    return NewBuild(listing.name, location.digest, location.target, place, built_at, listing.phase)


def _created(source: BuildSource, location: Location) -> datetime | None:
    try:
        return source.created(location)
    except (BadInput, NotFound):
        return None  # Its scan will say what is wrong.


def _follow_changes(tx: Transaction, stream: Stream, offer: Offer) -> None:
    """A deleted unreadable build stops casting doubt. A restored pruned one is tried again."""
    digests = {name: location.digest for name, location in offer.locations.items()}
    for build in build_store.unscanned_builds(tx, stream):
        if build.state is BuildState.UNREADABLE and digests.get(build.name) != build.digest:
            build_store.record_no_scan(tx, build, BuildState.PRUNED, build.problem, None)
    for listing in offer.listings:
        for build in offer.known.get(listing.name, [])[-1:]:
            if build.state is BuildState.PRUNED and digests.get(build.name) == build.digest:
                build_store.record_no_scan(tx, build, BuildState.PENDING, None, None)
            if build.phase != listing.phase:
                build_store.record_phase(tx, build, listing.phase)
