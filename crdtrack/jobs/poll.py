"""Finding a stream's new builds."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from crdtrack.config.settings import StreamConfig
from crdtrack.jobs.failures import redo_failures
from crdtrack.jobs.unpack import unpack
from crdtrack.model.builds import Build, BuildState, Stream
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.policy.ordering import names_its_place, position, time_in_name
from crdtrack.rules import common_rules
from crdtrack.service import Service
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.repository import ImageRepository, open_layout, open_registry
from crdtrack.sources.targets import read_target
from crdtrack.store import builds as build_store
from crdtrack.store import streams as stream_store
from crdtrack.store.builds import NewBuild
from crdtrack.store.database import Transaction


def open_repository(settings: StreamConfig) -> ImageRepository:
    if settings.registry:
        return open_registry(settings.registry.repository, _access(settings))
    assert settings.layout
    return open_layout(settings.layout.path)


def register(service: Service, settings: StreamConfig) -> Stream:
    """The stream as stored, created or corrected to match the config."""
    release = settings.tracked_release
    with service.database.write() as tx:
        stream = stream_store.all_streams(tx).get(settings.name)
        if stream is None or (stream.release, stream.kind) != (release, settings.kind):
            stream_store.save_stream(tx, settings.name, release, settings.kind)
            if stream and stream.release != release:
                redo_failures(service, tx, [stream.release, release])
        return stream_store.all_streams(tx)[settings.name]


def poll(service: Service, settings: StreamConfig, repository: ImageRepository) -> Stream:
    """Record new builds as pending: all of them or, if the poll fails, none."""
    stream = register(service, settings)
    started = service.now()
    try:
        if stream.against != settings.against:
            _read_against(service, settings, stream)
        digests = _list_digests(repository, settings.tags)
        with service.database.read() as tx:
            known = build_store.builds_named(tx, stream, digests)
        found = [
            _describe(service, repository, tag, digest, revision=len(known.get(tag, ())))
            for tag, digest in digests.items()
            if tag not in known or known[tag][-1].digest != digest
        ]
    except CrdtrackError as error:
        with service.database.write() as tx:
            stream_store.record_failed_poll(tx, stream, str(error))
        raise
    with service.database.write() as tx:
        # Read again: another process may have polled meanwhile.
        stream = stream_store.all_streams(tx)[stream.name]
        for build in sorted(found, key=lambda build: build.position):
            build_store.add_build(tx, stream, build, baseline=stream.polled_at is None)
        _follow_pruning(tx, stream, digests, known)
        stream_store.record_poll(tx, stream, started)
    return stream


def _access(settings: StreamConfig) -> RegistryAccess:
    default, registry = RegistryAccess.from_environment(), settings.registry
    if registry is None:
        return default
    return replace(
        default,
        auth_file=registry.auth_file or default.auth_file,
        ca_file=registry.ca_file,
        plain_http=registry.plain_http,
    )


def _list_digests(repository: ImageRepository, pattern: str) -> dict[str, str]:
    digests = {}
    for tag in repository.tags():
        if fnmatchcase(tag, pattern):
            try:
                digests[tag] = repository.digest(tag)
            except NotFound:
                continue  # Pruned since the listing.
    # A floating tag such as `latest` is only another name for a build that has its own.
    placed = {digest for tag, digest in digests.items() if names_its_place(tag)}
    return {tag: d for tag, d in digests.items() if names_its_place(tag) or d not in placed}


def _describe(
    service: Service, repository: ImageRepository, tag: str, digest: str, revision: int
) -> NewBuild:
    try:
        built_at = time_in_name(tag) or repository.created(digest) or service.now()
    except (BadInput, NotFound):
        built_at = service.now()  # Its scan will say what is wrong.
    place = position(tag, built_at, revision)
    return NewBuild(tag, digest, repository.reference(digest), place, built_at)


def _follow_pruning(
    tx: Transaction, stream: Stream, digests: Mapping[str, str], known: Mapping[str, list[Build]]
) -> None:
    """Deleting an unreadable tag stops it from casting doubt; restoring a pruned one retries it."""
    for build in build_store.unscanned_builds(tx, stream):
        if build.state is BuildState.UNREADABLE and digests.get(build.name) != build.digest:
            build_store.record_no_scan(tx, build, BuildState.PRUNED, build.problem, None)
    for *_, build in known.values():
        if build.state is BuildState.PRUNED and digests[build.name] == build.digest:
            build_store.record_no_scan(tx, build, BuildState.PENDING, None, None)


def _read_against(service: Service, settings: StreamConfig, stream: Stream) -> None:
    """Read once for each value of the setting, so that it is fixed even if its tag moves."""
    if settings.against is None:
        with service.database.write() as tx:
            stream_store.set_against(tx, stream, None, None)
        return
    try:
        manifests = read_target(settings.against, _access(settings))
        unpacked = unpack(service, manifests, settings.kubernetes)
    except CrdtrackError as error:
        raise type(error)(f"against: {error}") from error
    with service.database.read() as tx:
        rules = common_rules(tx)
    judged = unpacked.judge(service, rules)
    with service.database.write() as tx:
        scan = unpacked.save(service, tx, judged)
        build_id = build_store.add_against_build(tx, settings.against, scan)
        stream_store.set_against(tx, stream, settings.against, build_id)
