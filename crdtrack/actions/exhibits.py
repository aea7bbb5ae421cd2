"""Taking the red half of a verification from a build or a commit that is in no stream."""

from dataclasses import replace
from datetime import UTC, datetime

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.sources import access_for
from crdtrack.jobs.unpack import Unpacked, unpack
from crdtrack.model.errors import BadInput, Forbidden
from crdtrack.model.history import StreamHistory
from crdtrack.model.manifests import Manifests, OriginKind, ReleaseImage
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.policy.cases import Case
from crdtrack.policy.links import runs_of
from crdtrack.policy.ordering import place_by_name, time_in_name
from crdtrack.policy.red import objection_to_exhibit
from crdtrack.reports.updates import planned_update
from crdtrack.rules import common_rules
from crdtrack.service import Service
from crdtrack.sources.images.names import split_image
from crdtrack.sources.streams.registry import RegistryStream
from crdtrack.sources.targets import read_target
from crdtrack.store import audit
from crdtrack.store.builds import add_outside_build
from crdtrack.store.exhibits import add_exhibit, exhibits_of

_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)


def add_broken(service: Service, actor: Actor, bug_id: int, target: str) -> None:
    """Stores nothing unless the target is older than the release's builds and fails a link."""
    if not actor.is_local:
        _require_configured_repository(service, target)
    with service.database.read() as tx:
        case, common = planned_update(service, tx, bug_id).case, common_rules(tx)
    stream = _stream_to_judge_by(case)
    settings = service.config.stream(stream.stream.name)
    assert settings
    assert stream.newest
    from_source = target.startswith("git:")
    target, manifests = _read_commit(target) if from_source else _read(service, settings, target)
    unpacked = unpack(service, manifests, str(stream.newest.kubernetes))
    built_at = _UNDATED if from_source else _place(service, case, target, unpacked.image)
    if unpacked.image.kind is OriginKind.BUNDLE:
        _require_no_newer_bundle(case, stream, target, unpacked)
    judged = unpacked.judge(service, common.of_stream(stream.stream))
    with service.database.write() as tx:
        build_id = add_outside_build(tx, target, built_at, unpacked.save(service, tx, judged))
        add_exhibit(tx, bug_id, build_id, actor.name, from_source=from_source)
        if objection := objection_to_exhibit(case, exhibits_of(tx, bug_id)[-1]):
            raise BadInput(f"{target} cannot be the red half of bug {bug_id}: {objection}")
        audit.record(tx, service.now(), actor, "bug.broken", bug_id, target=target)


def _require_configured_repository(service: Service, target: str) -> None:
    """A caller must not make the service read its own disk, or contact a host of their choosing."""
    name, tag, digest = split_image(target.removeprefix("docker://"))
    repositories = [
        s.registry.repository for s in service.config.streams if isinstance(s, RegistryStream)
    ]
    if name not in repositories or not (tag or digest):
        raise Forbidden("over the API, the broken build must be an image in a stream's repository")


def _stream_to_judge_by(case: Case) -> StreamHistory:
    """One that has the links' checks, so that both halves are judged alike."""
    scanned = [s for s in case.live_streams if any(runs_of(link, s) for link in case.links)]
    if not scanned:
        raise BadInput(
            f"bug {case.bug.id} first needs a link, and a build of its release with that CRD"
        )
    return max(scanned, key=lambda s: (s.against is not None, s.newest and s.newest.built_at))


def _require_no_newer_bundle(
    case: Case, stream: StreamHistory, target: str, bundle: Unpacked
) -> None:
    """A build that passes only because the fault has yet to reach it is no fix."""
    assert stream.newest
    operators = {entry.operator for entry in bundle.entries}
    for link in case.links:
        for entry in (r.entry for run in runs_of(link, stream)[-1:] for r in run.results):
            shipped, version = entry.version or stream.newest.version or "", bundle.image.version
            if entry.operator in operators and place_by_name(version) > place_by_name(shipped):
                raise BadInput(
                    f"{target} is {version}, which is newer than {shipped} in the builds"
                )


def _read_commit(target: str) -> tuple[str, Manifests]:
    """A branch moves on, so the evidence names the commit."""
    from crdtrack.sources.targets.git import pin_git

    pinned, commit = pin_git(target)
    origin = ReleaseImage(f"commit {commit[:12]}", commit, None, None, None)
    return pinned, replace(read_target(pinned), image=origin)


def _read(service: Service, settings: StreamConfig, target: str) -> tuple[str, Manifests]:
    manifests = read_target(target, access_for(service.config, settings))
    if manifests.image is None or not manifests.image.digest:
        raise BadInput(f"{target} is no image, bundle or git: target, so a bug could not cite it")
    return target, manifests


def _place(service: Service, case: Case, target: str, image: ReleaseImage) -> datetime:
    """When it was built. An operator's version tells neither that nor its product's release."""
    assert case.release
    built_at = time_in_name(image.version) or image.created
    if image.kind is OriginKind.BUNDLE:
        return _UNDATED
    related = {case.release, *service.config.releases_named(case.bug.product, case.bug.versions)}
    if Release.named_by(case.release.product, image.version) not in related:
        names = " or ".join(release.line for release in sorted(related))
        raise BadInput(f"{target} is {image.version}, but bug {case.bug.id} is about {names}")
    if built_at is None:
        raise BadInput(f"{target} does not say when it was built")
    return built_at
