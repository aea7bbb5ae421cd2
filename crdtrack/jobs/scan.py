"""Scanning one build."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from crdtrack import __version__
from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.failures import update_failures
from crdtrack.jobs.judge import judge_crds
from crdtrack.jobs.rejudge import rejudge
from crdtrack.jobs.setting_aside import scan_job_name
from crdtrack.jobs.tally import log
from crdtrack.jobs.timing import timed
from crdtrack.jobs.unpack import Unpacked, unpack
from crdtrack.jobs.vetting import why_stray
from crdtrack.model.builds import Build, BuildState
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.model.manifests import OriginKind, ReleaseImage
from crdtrack.policy.trust import contradiction
from crdtrack.rules import Rules, common_rules
from crdtrack.service import Service
from crdtrack.sources.base import BuildSource, Location
from crdtrack.store import builds as build_store
from crdtrack.store.builds import Scan
from crdtrack.store.contents import load_inventory
from crdtrack.store.database import DatabaseUnavailable, Transaction
from crdtrack.store.failing_jobs import forget_job
from crdtrack.store.runs import fold_in
from crdtrack.store.streams import all_streams
from crdtrack.store.turns import Reading, give_up_turn, save_reading

_Save = Callable[[Transaction], Scan]


class _Contradiction(BadInput):
    """The build cannot be what its name says."""


def reading_settings(settings: StreamConfig) -> str:
    """All that could make an unreadable build readable."""
    return f"{__version__} {settings.kubernetes or '-'} {settings.architecture} {settings.release}"


@timed
def scan(service: Service, settings: StreamConfig, source: BuildSource, build: Build) -> bool:
    """One transaction stores the build, its history and its announcement. True if this call did."""
    unpacked = _read(service, settings, source, build)
    if unpacked is None:
        return False

    def judge(rules: Rules) -> _Save:
        return partial(unpacked.save, service, judged=unpacked.judge(service, rules))

    return _store(service, build, judge)


@timed
def read_ahead(service: Service, settings: StreamConfig, source: BuildSource, build: Build) -> bool:
    """The slow part of a scan, which needs no turn. False if the image is gone."""
    unpacked = _read(service, settings, source, build)
    if unpacked is None:
        return False
    rules = _current_rules(service, build)
    judged = unpacked.judge(service, rules)
    with service.database.write() as tx:
        _require_same_build(tx, build)
        save_reading(tx, build, Reading(unpacked.save(service, tx, judged), rules.key))
    return True


def store_reading(service: Service, build: Build, reading: Reading) -> bool:
    """The rest of a scan. True if this call stored the build."""
    found = replace(reading.scan, at=service.now())

    def judge(rules: Rules) -> _Save:
        if rules.key == reading.rules_key:
            return lambda _: found
        with service.database.read() as tx:
            entries = load_inventory(tx, found.inventory_id)
        judged = judge_crds(service, rules, entries, found.kubernetes, {})

        def save(tx: Transaction) -> Scan:
            inventory_id, ruleset_id = judged.save(tx)
            return replace(found, inventory_id=inventory_id, ruleset_id=ruleset_id)

        return save

    return _store(service, build, judge)


def _store(service: Service, build: Build, judge: Callable[[Rules], _Save]) -> bool:
    while True:
        rules = _current_rules(service, build)
        save = judge(rules)
        with service.database.write() as tx:
            _require_same_build(tx, build)
            stream = all_streams(tx)[str(build.stream)]
            if stream.judged_by != rules.key:
                continue  # The rules changed meanwhile, and one history cannot mix two.
            give_up_turn(tx, build)
            forget_job(tx, scan_job_name(build))
            if not build_store.record_scan(tx, build.id, save(tx)):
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
    """After a restore, its id may be another build's."""
    stored = build_store.builds_by_id(tx, [build.id]).get(build.id)
    if not stored or (stored.stream, stored.digest) != (build.stream, build.digest):
        raise DatabaseUnavailable("the database was restored during the scan")


def _read(
    service: Service, settings: StreamConfig, source: BuildSource, build: Build
) -> Unpacked | None:
    """None if the image is gone, which is normal. Any other problem is recorded and raised."""
    try:
        _require_no_contradiction(service, build)
        manifests = source.read(Location(build.digest, build.target))
        _require_no_contradiction(service, build, manifests.image)
        _require_own_release(settings, build, manifests.image)
        return unpack(service, manifests, settings.kubernetes)
    except DatabaseUnavailable:
        raise
    except _Contradiction as error:
        with service.database.write() as tx:
            build_store.record_contradiction(tx, build, str(error))
        raise
    except CrdtrackError as error:
        state, read_with = BuildState.PENDING, None
        if isinstance(error, NotFound):
            state = BuildState.PRUNED
        elif isinstance(error, BadInput):
            state, read_with = BuildState.UNREADABLE, reading_settings(settings)
        with service.database.write() as tx:
            build_store.record_no_scan(tx, build, state, str(error), read_with)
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
