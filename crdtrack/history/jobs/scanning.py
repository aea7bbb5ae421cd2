"""Scanning builds, and setting aside one whose scan keeps failing."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, wraps
from typing import NamedTuple

from crdtrack import __version__
from crdtrack.config.streams import StreamConfig
from crdtrack.db.database import DatabaseUnavailable, Transaction
from crdtrack.db.state import Total, add_to_totals, forget_job, save_error
from crdtrack.history.evidence import Rules, common_rules
from crdtrack.history.jobs.judging import JudgedCrds, judge_crds, rejudge, update_failures
from crdtrack.history.jobs.objects import with_objects
from crdtrack.history.jobs.unpacking import Unpacked, access_for, unpack
from crdtrack.history.policy.builds import contradiction, is_ci_build
from crdtrack.history.store.builds import (
    PreparedScan,
    Scan,
    builds_by_id,
    give_up_turn,
    newest_eligible,
    newest_scanned,
    record_contradiction,
    record_no_scan,
    record_results,
    record_scan,
    save_prepared_scan,
)
from crdtrack.history.store.contents import load_inventory
from crdtrack.history.store.results import load_results, results_keys
from crdtrack.history.store.runs import fold_in
from crdtrack.history.store.streams import all_streams, record_objects
from crdtrack.model.builds import Build, BuildState, Stream, StreamKind
from crdtrack.model.errors import BadInput, Conflict, CrdtrackError, NotFound
from crdtrack.model.history import OBJECTS, InventoryEntry, Run
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import OriginKind, ReleaseImage
from crdtrack.model.releases import Release
from crdtrack.schema.crd import Crd
from crdtrack.service import Service
from crdtrack.service.jobs import count_attempt, is_set_aside, record_success
from crdtrack.service.tally import Tally, describe_error, log
from crdtrack.sources.base import BuildSource, Location

_Scan = Callable[[Service, StreamConfig, BuildSource, Build], bool]
_Save = Callable[[Transaction], Scan]
MOST_SCAN_ATTEMPTS = 5


class Work(NamedTuple):
    settings: StreamConfig
    source: BuildSource
    build: Build


Scanner = Callable[[Service, Sequence[Work], Tally], None]
"""Gets builds scanned, here or elsewhere. They are given oldest first."""


def scan_all(service: Service, work: Sequence[Work], tally: Tally) -> None:
    """For a person who asked: also the builds that are set aside."""
    for settings, source, build in work:
        if service.stopping.is_set():
            return
        with (
            tally.isolating(f"build {build.name}", unless=DatabaseUnavailable),
            noting_failure(service, build),
        ):
            if scan(service, settings, source, build):
                tally.scanned.append(build.name)
            else:
                record_success(service, scan_job_name(build))


def scan_unless_set_aside(service: Service, work: Sequence[Work], tally: Tally) -> None:
    for each in work:
        if not service.stopping.is_set() and begin_scan(service, each.build):
            scan_all(service, [each], tally)


def scan_job_name(build: Build) -> str:
    return f"scan {build.name} of {build.stream}"


def begin_scan(service: Service, build: Build) -> bool:
    """False if it is set aside. It counts beforehand, as a scan can take its process down."""
    name = scan_job_name(build)
    with service.database.write() as tx:
        if not is_set_aside(service, tx, name):
            count_attempt(service, tx, name, MOST_SCAN_ATTEMPTS)
            return True
        give_up_turn(tx, build)
        if build.state is BuildState.PENDING and not build.problem:
            record_no_scan(tx, build, build.state, "its scan is set aside: crdtrack job list", None)
    return False


@contextmanager
def noting_failure(service: Service, build: Build) -> Iterator[None]:
    """The builds after one that fails go ahead without it."""
    try:
        yield
    except DatabaseUnavailable:
        raise
    except Exception as error:
        with service.database.write() as tx:
            give_up_turn(tx, build)
            stored = builds_by_id(tx, [build.id]).get(build.id, build)
            if stored.state is BuildState.PENDING:
                save_error(tx, scan_job_name(build), describe_error(error))
            else:  # Unreadable, which is an answer, and is not tried again.
                forget_job(tx, scan_job_name(build))
        raise


def timed(scan: _Scan) -> _Scan:
    """Adds each scan that returns True to its stream's totals."""

    @wraps(scan)
    def run(service: Service, settings: StreamConfig, source: BuildSource, build: Build) -> bool:
        began = time.monotonic()
        if not scan(service, settings, source, build):
            return False
        took = round((time.monotonic() - began) * 1e6)
        amounts = {Total.SCANS: 1, Total.SCAN_MICROSECONDS: took}
        add_to_totals(service.database, settings.name, amounts)
        return True

    return run


def reading_settings(settings: StreamConfig) -> str:
    """All that could make an unreadable build readable."""
    return f"{__version__} {settings.kubernetes or '-'} {settings.architecture} {settings.release}"


def why_stray(settings: StreamConfig, name: str, version: str) -> str | None:
    """Why an image of this version does not belong in the stream, if it does not.

    A name that states its release was checked when it was listed, but `latest` states none.
    """
    if Release.named_by(settings.product, name) is None and settings.is_of_another_release(version):
        return f"it is {version}, not of {settings.release}: narrow the stream's tags"
    if settings.of_tags and settings.kind is not StreamKind.CI and is_ci_build(version):
        return f"it is {version}, a CI build: narrow the stream's tags"
    return None


class _Contradiction(BadInput):
    """The build cannot be what its name says."""


@timed
def scan(service: Service, settings: StreamConfig, source: BuildSource, build: Build) -> bool:
    """One transaction stores the build, its history and its announcement. True if this call did."""
    unpacked = _read(service, settings, source, build)
    if unpacked is None:
        return False

    def judge(rules: Rules) -> _Save:
        found = unpacked.entries, unpacked.kubernetes, unpacked.new_crds
        return partial(unpacked.save, service, judged=_judge(service, rules, build, *found))

    return _store(service, build, judge)


@timed
def prepare_scan(
    service: Service, settings: StreamConfig, source: BuildSource, build: Build
) -> bool:
    """The slow part of a scan, which workers do in any order. False if the image is gone."""
    unpacked = _read(service, settings, source, build)
    if unpacked is None:
        return False
    rules = _current_rules(service, build)
    judged = unpacked.judge(service, rules)
    with service.database.write() as tx:
        _require_same_build(tx, build)
        save_prepared_scan(tx, build, PreparedScan(unpacked.save(service, tx, judged), rules.key))
    return True


def store_prepared_scan(service: Service, build: Build, prepared: PreparedScan) -> bool:
    """The rest of a scan. True if this call stored the build."""
    found = replace(prepared.scan, at=service.now())

    def judge(rules: Rules) -> _Save:
        if rules.key == prepared.rules_key and not _follows_objects(service, build):
            return lambda _: found
        with service.database.read() as tx:
            entries = load_inventory(tx, found.inventory_id)
        judged = _judge(service, rules, build, entries, found.kubernetes, {})

        def save(tx: Transaction) -> Scan:
            inventory_id, ruleset_id = judged.save(tx)
            return replace(found, inventory_id=inventory_id, ruleset_id=ruleset_id)

        return save

    return _store(service, build, judge)


def examine_again(service: Service, settings: StreamConfig, stream: Stream) -> None:
    """Hold the newest builds against objects that are new to the config, or could not be read."""
    is_new = stream.objects != settings.objects
    with service.database.read() as tx:
        newest = newest_eligible(tx, stream, settings.phases), newest_scanned(tx, stream)
    for build in dict.fromkeys(filter(None, newest)):
        with service.database.read() as tx:
            stored = load_results(tx, build.id, checks=[OBJECTS]).values()
        if not (is_new or any(Run(build, build, each).lacks_objects for each in stored)):
            continue
        assert build.kubernetes
        rules = _current_rules(service, build)
        with service.database.read() as tx:
            ids = results_keys(tx, [build.id])
            entries = load_inventory(tx, ids[build.id][0])
        judged = _judge(service, rules, build, entries, build.kubernetes, {})
        with service.database.write() as tx:
            if (results_keys(tx, [build.id]), newest_scanned(tx, stream)) != (ids, newest[1]):
                raise Conflict("another process changed the stream while its objects were read")
            record_results(tx, build, *judged.save(tx))
            changed = fold_in(tx, stream, build)
            update_failures(service, tx, stream.release, changed, quiet=is_new or build.baseline)
    if is_new:
        with service.database.write() as tx:
            record_objects(tx, stream, settings.objects)


def _follows_objects(service: Service, build: Build) -> bool:
    """Whether its results can depend on the objects that were at fault in the builds before it."""
    settings = service.config.stream(str(build.stream))
    return bool(settings and (settings.objects or settings.of_bundles))


def _judge(
    service: Service,
    rules: Rules,
    build: Build,
    entries: Collection[InventoryEntry],
    kubernetes: KubernetesVersion,
    at_hand: Mapping[str, Crd],
) -> JudgedCrds:
    if settings := service.config.stream(str(build.stream)):
        access = access_for(service.config, settings)
        entries, at_hand = with_objects(
            service, settings, access, build, entries, kubernetes, at_hand
        )
    return judge_crds(service, rules, entries, kubernetes, at_hand)


def _store(service: Service, build: Build, judge: Callable[[Rules], _Save]) -> bool:
    def followed(tx: Transaction) -> Build | None:
        if not _follows_objects(service, build):
            return None
        return newest_scanned(tx, all_streams(tx)[str(build.stream)])

    while True:
        rules = _current_rules(service, build)
        with service.database.read() as tx:
            newest = followed(tx)
        save = judge(rules)
        with service.database.write() as tx:
            _require_same_build(tx, build)
            stream = all_streams(tx)[str(build.stream)]
            if stream.judged_by != rules.key or followed(tx) != newest:
                continue  # The rules or the history changed meanwhile, and two cannot be mixed.
            give_up_turn(tx, build)
            forget_job(tx, scan_job_name(build))
            if not record_scan(tx, build.id, save(tx)):
                return False
            changed = fold_in(tx, stream, build)
            update_failures(service, tx, stream.release, changed, quiet=build.baseline)
        log.info("scanned %s%s", build.name, " (baseline)" if build.baseline else "")
        return True


def _current_rules(service: Service, build: Build) -> Rules:
    rejudge(service)
    with service.database.read() as tx:
        return common_rules(tx).of_stream(all_streams(tx)[str(build.stream)])


def _require_same_build(tx: Transaction, build: Build) -> None:
    """Raise if the build's id now names another build, as it can after a restore."""
    stored = builds_by_id(tx, [build.id]).get(build.id)
    if not stored or (stored.stream, stored.digest) != (build.stream, build.digest):
        raise DatabaseUnavailable("the database was restored during the scan")


def _read(
    service: Service, settings: StreamConfig, source: BuildSource, build: Build
) -> Unpacked | None:
    """None if the image is gone, which is normal. Any other problem is recorded and raised."""
    try:
        _require_no_contradiction(service, build)
        manifests = source.read(Location(build.digest, build.target, build.name))
        _require_no_contradiction(service, build, manifests.image)
        _require_own_release(settings, build, manifests.image)
        return unpack(service, manifests, settings.kubernetes)
    except DatabaseUnavailable:
        raise
    except _Contradiction as error:
        with service.database.write() as tx:
            record_contradiction(tx, build, str(error))
        raise
    except CrdtrackError as error:
        state, read_with = BuildState.PENDING, None
        if isinstance(error, NotFound):
            state = BuildState.PRUNED
        elif isinstance(error, BadInput):
            state, read_with = BuildState.UNREADABLE, reading_settings(settings)
        with service.database.write() as tx:
            record_no_scan(tx, build, state, str(error), read_with)
        if state is not BuildState.PRUNED:
            raise
    log.info("%s was pruned before it could be scanned", build.name)
    return None


def _require_no_contradiction(
    service: Service, build: Build, image: ReleaseImage | None = None
) -> None:
    stated = (image.version, image.created) if image else ()
    if why := contradiction(build.name, service.now(), *stated):
        raise _Contradiction(why)


def _require_own_release(settings: StreamConfig, build: Build, image: ReleaseImage | None) -> None:
    if image is None or image.kind is not OriginKind.RELEASE:
        return
    if why := why_stray(settings, build.name, image.version):
        raise BadInput(why)
