"""Correcting stored builds: those dated ahead, and those that format 0001 stored.

The older builds get today's order and feature gates. Otherwise the wrong build could count as the
newest, and a CRD that was never applied would look lost in the first new build. Each step can run
twice, and announces nothing.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from crdtrack.config.streams import StreamConfig
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import common_rules
from crdtrack.history.jobs.judging import judge_crds, redo_failures, rejudge
from crdtrack.history.jobs.scanning import why_stray
from crdtrack.history.jobs.unpacking import access_for
from crdtrack.history.policy.builds import (
    contradiction,
    is_ci_build,
    outdone,
    place_by_name,
    position,
    position_among,
)
from crdtrack.history.store.builds import (
    builds_by_id,
    forget_scan,
    list_builds,
    newest_scanned,
    record_contradiction,
    scanned_builds,
    unscanned_builds,
)
from crdtrack.history.store.contents import (
    BuildGroup,
    content_hash,
    load_crds,
    load_inventory,
    move_builds,
    move_group,
    newest_of_groups,
)
from crdtrack.history.store.runs import fold_again, fold_out
from crdtrack.history.store.streams import all_streams, record_rules
from crdtrack.model.builds import Build, BuildState, Stream
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.history import InventoryEntry, Purpose
from crdtrack.model.manifests import Manifests
from crdtrack.schema.crd import FEATURE_SETS, GATES, Crd
from crdtrack.schema.payloads import Conditions, Payload, gates_document
from crdtrack.service import Service
from crdtrack.service.tally import log
from crdtrack.sources.base import BuildSource, Location
from crdtrack.sources.targets import read_target

_Read = Callable[[], Manifests]


def vet_stored_builds(service: Service, settings: StreamConfig, stream: Stream) -> None:
    """Hold the builds of an older format to the standard of a scan."""
    with service.database.write() as tx:
        for build in scanned_builds(tx, stream):
            now, version = (
                max(service.now(), build.scanned_at or service.now()),
                build.version or "",
            )
            why = contradiction(build.name, now, version, build.built_at)
            if why is None and is_ci_build(version):
                why = why_stray(settings, build.name, version)
            if why:
                _take_out(tx, stream, build, why)
        redo_failures(service, tx, [stream.release])


def vet_future_builds(
    service: Service, tx: Transaction, stream: Stream, listed: Collection[str]
) -> None:
    """Those that were scanned while our own clock ran ahead."""
    now, newest = service.now(), newest_scanned(tx, stream)
    if not (newest and contradiction(newest.name, now)):
        return
    pending = [b for b in unscanned_builds(tx, stream) if b.state is BuildState.PENDING]
    if leaving := outdone(scanned_builds(tx, stream), pending, listed, now):
        for build, why in leaving:
            _take_out(tx, stream, build, why)
        redo_failures(service, tx, [stream.release])


def _take_out(tx: Transaction, stream: Stream, build: Build, why: str) -> None:
    forget_scan(tx, build, why)
    record_contradiction(tx, build, why)
    fold_out(tx, stream, build)
    log.warning("%s is evidence of nothing: %s", build.name, why)


def upgrade_stored_builds(service: Service, settings: StreamConfig, source: BuildSource) -> None:
    rejudge(service)
    with service.database.write() as tx:
        stream = all_streams(tx)[settings.name]
        if moved := _new_positions(list_builds(tx, stream=stream.name)):
            move_builds(tx, moved)
            _redo_history(service, tx, stream)
    if not (settings.of_clusters or settings.takes_uploads):
        _apply_gates(service, settings, stream, source)


def _new_positions(builds: Sequence[Build]) -> dict[int, bytes]:
    """By id, for the builds that have another place today."""

    def revision(build: Build) -> int:
        return int(build.position.rpartition(b" ")[2])

    versioned = [build for build in builds if build.position.startswith(b"v")]
    # The position of a floating name is that of another build, followed by its own.
    floating = [build for build in versioned if build.position.count(b" ") > 2]
    fixed = [build for build in versioned if build not in floating]
    places = {b.id: position(b.name, b.built_at, revision(b)) for b in fixed}
    if all(places[build.id] == build.position for build in fixed):
        return {}
    anchors = [(places[build.id], build.built_at) for build in fixed]
    return places | {
        b.id: position_among(anchors, b.name, b.built_at, revision(b)) for b in floating
    }


def _apply_gates(
    service: Service, settings: StreamConfig, stream: Stream, source: BuildSource
) -> None:
    """Builds whose images are gone take the gates of the next build that is still there."""
    with service.database.read() as tx:
        common = common_rules(tx)
        newest = newest_of_groups(tx, stream)
        builds = builds_by_id(tx, newest.values())
    moves, payload = {}, None
    # The `against` build has no position, so it comes last.
    for group in sorted(newest, key=lambda each: builds[newest[each]].position, reverse=True):
        with service.database.read() as tx:
            entries = load_inventory(tx, group.inventory_id)
            crds = load_crds(tx, {e.content for e in entries if e.purpose is Purpose.SHIPPED})
        if not _depends_on_its_release(list(crds.values())):
            continue
        build = builds[newest[group]]
        read = partial(source.read, Location(build.digest, build.target))
        if group.is_against:
            read = partial(read_target, build.target, access_for(service.config, settings))
        payload = _payload([read]) or payload or _payload(_on_offer(settings, source))
        if payload is None:
            raise NotFound("no build can be read to tell the feature gates of its stored builds")
        placed, new_crds = _placed(entries, crds, payload)
        rules = common if group.is_against else common.of_stream(stream)
        judged = judge_crds(service, rules, placed, group.kubernetes, new_crds)
        with service.database.write() as tx:
            moves[group] = judged.save(tx)
    if moves:
        _switch(service, stream, moves)
        rejudge(service)


def _depends_on_its_release(crds: Sequence[Crd]) -> bool:
    strictest = Payload(is_release=True, uses_profiles=any(crd.variant.profiles for crd in crds))
    return any(
        GATES in crd.annotations or Conditions.of(crd.annotations).majors or strictest.refusal(crd)
        for crd in crds
    )


def _on_offer(settings: StreamConfig, source: BuildSource) -> Iterator[_Read]:
    def read(name: str) -> Manifests:
        return source.read(source.locate(name))

    names = filter(settings.takes, (listing.name for listing in source.listings()))
    return (partial(read, name) for name in sorted(names, key=place_by_name, reverse=True))


def _payload(reads: Iterable[_Read]) -> Payload | None:
    """Of the first build that is still there, and readable."""
    for read in reads:
        with suppress(BadInput, NotFound):
            manifests = read()
            return Payload.of(manifests.files, manifests.image)
    return None


def _placed(
    entries: Iterable[InventoryEntry], crds: Mapping[str, Crd], payload: Payload
) -> tuple[list[InventoryEntry], dict[str, Crd]]:
    """The entries as a scan makes them today, and their CRDs by content."""
    gates = gates_document(payload)
    new_crds = {content_hash(gates): gates} if gates else {}
    declared, placed = next(iter(new_crds), ""), []
    for entry in entries:
        old = crds[entry.content] if entry.purpose is Purpose.SHIPPED else None
        # Placing a gated CRD gives it a feature set, so one that has both was placed before.
        if old is None or {GATES, FEATURE_SETS} <= old.annotations.keys():
            placed.append(entry)
            continue
        for crd in payload.place(old):
            new_crds[content := content_hash(crd)] = crd
            placed.append(replace(entry, variant=crd.variant, content=content, declared=declared))
    return placed, new_crds


def _switch(service: Service, stream: Stream, moves: Mapping[BuildGroup, tuple[int, int]]) -> None:
    with service.database.write() as tx:
        for group, ids in moves.items():
            move_group(tx, stream, group, *ids)
        _redo_history(service, tx, stream)
        # The rules may have changed meanwhile, and do change with the `against` build's CRDs.
        record_rules(tx, stream, None)


def _redo_history(service: Service, tx: Transaction, stream: Stream) -> None:
    fold_again(tx, stream, common_rules(tx).of_stream(stream).checks.keys())
    redo_failures(service, tx, [stream.release])
