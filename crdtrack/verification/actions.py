"""What people do to a bug: link, verify, approve, exempt, or supply its broken build.

Each answers with the bug's conditions as they then stand.
"""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from crdtrack.access import audit
from crdtrack.bugs.actions import add_links, read_afresh, read_in_sight, remove_link
from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.policy.outcomes import runs_of
from crdtrack.bugs.store.mirror import load_bugs, save_bug
from crdtrack.config.streams import StreamConfig
from crdtrack.history.evidence import common_rules
from crdtrack.history.jobs.unpacking import Unpacked, access_for, open_source, unpack
from crdtrack.history.policy.builds import place_by_name, time_in_name
from crdtrack.history.store.builds import add_outside_build
from crdtrack.model.bugs import BugId
from crdtrack.model.errors import BadInput, Conflict, Forbidden, NotFound, Refused, Unreachable
from crdtrack.model.history import StreamHistory
from crdtrack.model.manifests import Manifests, OriginKind, ReleaseImage
from crdtrack.model.messages import MessageType
from crdtrack.model.network import hide_secrets
from crdtrack.model.people import ANONYMOUS, Actor, Role
from crdtrack.model.releases import Release
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox.jobs import deliver_now
from crdtrack.service import Service
from crdtrack.sources.images.names import split_image
from crdtrack.sources.streams.registry import RegistryStream
from crdtrack.sources.targets import read_target
from crdtrack.verification.evidence import planned_update
from crdtrack.verification.jobs.queueing import queue_update
from crdtrack.verification.policy.conditions import objection_to_supplied_build
from crdtrack.verification.policy.verdicts import BugEvidence
from crdtrack.verification.store import add_supplied_build, supplied_builds_by_bug, verifications_of
from crdtrack.verification.views import BugView, show_bug, show_tracked_bug

_UNDATED = datetime(1970, 1, 1, tzinfo=UTC)
_BUILD_NAME = re.compile(r"\w[\w.+-]*")


def show_bug_afresh(service: Service, reader: Actor, bug_id: BugId) -> BugView:
    """Falls back on the mirror, and says so, if the tracker cannot be asked."""
    if reader.role is Role.VIEWER:
        # Who cannot link a bug cannot have an untracked one read either.
        mirrored = show_tracked_bug(service, reader, bug_id)
        if reader == ANONYMOUS:
            return mirrored
    try:
        bug_id = read_afresh(service, bug_id).id
    except (Unreachable, Refused) as error:
        with service.database.read() as tx:
            if not load_bugs(tx, [bug_id]):
                raise
        return show_bug(service, reader, bug_id, problem=str(error))
    return show_bug(service, reader, bug_id)


def link_bug(
    service: Service, actor: Actor, bug_id: BugId, crd: str, check: str, path: str = ""
) -> BugView:
    """Linking again changes nothing."""
    return link_bug_to_all(service, actor, bug_id, [(crd, check, path)])


def link_bug_to_all(
    service: Service, actor: Actor, bug_id: BugId, targets: Iterable[tuple[str, str, str]]
) -> BugView:
    bug_id = add_links(service, actor, bug_id, targets)
    return show_bug(service, actor, bug_id)


def unlink_bug(
    service: Service, actor: Actor, bug_id: BugId, crd: str, check: str, path: str = ""
) -> BugView:
    remove_link(service, actor, bug_id, crd, check, path)
    return show_bug(service, actor, bug_id)


def verify_bug(
    service: Service,
    actor: Actor,
    bug_id: BugId,
    *,
    approve: bool = False,
    broken: str | None = None,
) -> BugView:
    """Decide now instead of at the next sync. With writing off, only `approve` writes.

    `broken` is a target that shows the fault, for a bug that was fixed before we saw it fail.
    """
    actor.require(Role.QE, "verifying a bug")
    bug_id = read_in_sight(service, actor, bug_id)
    if broken is not None:
        add_broken(service, actor, bug_id, broken)
    with service.database.read() as tx:
        writes = may_write(tx, service.site_of(bug_id))
    if approve or writes:
        _write_now(service, bug_id, Action.VERIFY, actor if approve else None)
    return show_bug(service, actor, bug_id)


def approve_update(service: Service, actor: Actor, bug_id: BugId, action: Action) -> BugView:
    """Write one planned update although writing is off, if it is still the one that is due."""
    actor.require(Role.QE, "approving a write")
    bug_id = read_in_sight(service, actor, bug_id)
    if objection := _write_now(service, bug_id, action, actor):
        raise Conflict(f"there is nothing to approve: {objection}")
    return show_bug(service, actor, bug_id)


def exempt_bug(service: Service, actor: Actor, bug_id: BugId, *, exempt: bool = True) -> BugView:
    """crdtrack writes nothing to an exempted bug, but goes on judging it."""
    actor.require(Role.QE, "exempting a bug")
    bug_id = read_in_sight(service, actor, bug_id)
    with service.database.write() as tx:
        mirrored = load_bugs(tx, [bug_id])[bug_id]
        if exempt is not bool(mirrored.exempted_by):
            save_bug(tx, replace(mirrored, exempted_by=actor.name if exempt else None))
            audit.record(tx, service.now(), actor, "bug.exempt", bug_id, exempt=exempt)
    return show_bug(service, actor, bug_id)


def end_exemption(service: Service, actor: Actor, bug_id: BugId) -> BugView:
    return exempt_bug(service, actor, bug_id, exempt=False)


def _write_now(
    service: Service, bug_id: BugId, action: Action, approver: Actor | None
) -> str | None:
    """Returns why that action is not due. Writes that were waiting go out either way."""
    # A bug has one queued write at most, and an approval must not pass to one of another kind.
    with service.database.read() as tx:
        others = [v.id for v in verifications_of(tx, [bug_id]) if v.plan.action is not action]
    deliver_now(service, MessageType.UPDATE_BUG, others)
    with service.database.write() as tx:
        planned, objection = planned_update(service, tx, bug_id), None
        if planned.plan is None or planned.plan.action is not action:
            objection = f"{action} is not planned for bug {bug_id} any more"
        elif any(
            each.state is WriteState.QUEUED and each.plan.action is not action
            for each in planned.evidence.verifications
        ):
            objection = f"another write to bug {bug_id} is under way; try again in a moment"
        elif not (objection := planned.objection):
            queue_update(service, tx, bug_id, approver)
    # A write can queue its own taking back, and either can queue a correction.
    for kind in (MessageType.UPDATE_BUG, MessageType.UPDATE_BUG, MessageType.RESTORE_BUG):
        with service.database.read() as tx:
            keys = [verification.id for verification in verifications_of(tx, [bug_id])]
        deliver_now(service, kind, keys)
    return objection


def add_broken(service: Service, actor: Actor, bug_id: BugId, target: str) -> None:
    """Stores nothing unless the target is older than the release's builds and fails a link."""
    target = hide_secrets(target)
    is_name = _BUILD_NAME.fullmatch(target) and not (actor.is_local and Path(target).exists())
    if not (actor.is_local or is_name):
        _require_configured_repository(service, target)
    with service.database.read() as tx:
        evidence, common = planned_update(service, tx, bug_id).evidence, common_rules(tx)
    stream = _stream_to_judge_by(evidence)
    settings = service.config.stream(stream.stream.name)
    assert settings
    assert stream.newest
    from_source = target.startswith("git:")
    if is_name:
        target, manifests = _read_listed(service, evidence, target)
    elif from_source:
        target, manifests = _read_commit(target)
    else:
        target, manifests = _read_image(service, settings, target)
    unpacked = unpack(service, manifests, str(stream.newest.kubernetes))
    built_at = _UNDATED if from_source else _built_at(service, evidence, target, unpacked.image)
    if unpacked.image.kind is OriginKind.BUNDLE:
        _require_no_newer_bundle(evidence, stream, target, unpacked)
    judged = unpacked.judge(service, common.of_stream(stream.stream))
    with service.database.write() as tx:
        build_id = add_outside_build(tx, target, built_at, unpacked.save(service, tx, judged))
        add_supplied_build(tx, bug_id, build_id, actor.name, from_source=from_source)
        supplied = supplied_builds_by_bug(tx, [bug_id])[bug_id][-1]
        if objection := objection_to_supplied_build(evidence, supplied):
            raise BadInput(f"{target} cannot be the red half of bug {bug_id}: {objection}")
        audit.record(tx, service.now(), actor, "bug.broken", bug_id, target=target)


def _require_configured_repository(service: Service, target: str) -> None:
    """A caller must not make the service read its own disk, or contact a host of their choosing."""
    name, tag, digest = split_image(target.removeprefix("docker://"))
    repositories = [
        s.registry.repository for s in service.config.streams if isinstance(s, RegistryStream)
    ]
    if name not in repositories or not (tag or digest):
        raise Forbidden(
            "the broken build must be one that a stream lists, or an image in a stream's "
            "repository. Only someone on crdtrack's own host can name a commit or a file"
        )


def _stream_to_judge_by(evidence: BugEvidence) -> StreamHistory:
    """A stream that has the links' checks, so that red and green are judged alike."""
    scanned = [s for s in evidence.live_streams if any(runs_of(link, s) for link in evidence.links)]
    if not scanned:
        raise BadInput(
            f"bug {evidence.bug.id} first needs a link, and a build of its release with that CRD"
        )
    return max(scanned, key=lambda s: (s.against is not None, s.newest and s.newest.built_at))


def _require_no_newer_bundle(
    evidence: BugEvidence, stream: StreamHistory, target: str, bundle: Unpacked
) -> None:
    """Raise if the broken bundle is newer than the stream's, which may yet get its fault."""
    assert stream.newest
    operators = {entry.operator for entry in bundle.entries}
    for link in evidence.links:
        for entry in (r.entry for run in runs_of(link, stream)[-1:] for r in run.results):
            shipped, version = entry.version or stream.newest.version or "", bundle.image.version
            if entry.operator in operators and place_by_name(version) > place_by_name(shipped):
                raise BadInput(
                    f"{target} is {version}, which is newer than {shipped} in the builds"
                )


def _read_listed(service: Service, evidence: BugEvidence, name: str) -> tuple[str, Manifests]:
    """An image that a stream of the bug's releases lists, however old it is."""
    for stream in (*evidence.streams, *evidence.reported):
        settings = service.config.stream(stream.stream.name)
        if settings and settings.reads_without_listing:
            with closing(open_source(service.config, settings)) as source:
                if any(listing.name == name for listing in source.listings()):
                    location = source.locate(name)
                    return location.target, source.read(location)
    raise NotFound(f"no stream of {evidence.release} lists an image named {name}")


def _read_commit(target: str) -> tuple[str, Manifests]:
    """A branch moves on, so the evidence names the commit."""
    from crdtrack.sources.source_trees import applied_files
    from crdtrack.sources.targets.git import pin_git

    pinned, commit = pin_git(target)
    origin = ReleaseImage(f"commit {commit[:12]}", commit, None, None, None)
    found = read_target(pinned)
    return pinned, replace(found, files=tuple(applied_files(found)), image=origin)


def _read_image(service: Service, settings: StreamConfig, target: str) -> tuple[str, Manifests]:
    manifests = read_target(target, access_for(service.config, settings))
    if manifests.image is None or not manifests.image.digest:
        raise BadInput(f"{target} is no image, bundle or git: target, so a bug could not cite it")
    return target, manifests


def _built_at(
    service: Service, evidence: BugEvidence, target: str, image: ReleaseImage
) -> datetime:
    """When it was built. An operator's version tells neither that nor its product's release."""
    assert evidence.release
    built_at = time_in_name(image.version) or image.created
    if image.kind is OriginKind.BUNDLE:
        return _UNDATED
    related = {
        evidence.release,
        *service.config.releases_named(evidence.bug.filed_in, evidence.bug.versions),
    }
    if Release.named_by(evidence.release.product, image.version) not in related:
        names = " or ".join(release.line for release in sorted(related))
        raise BadInput(f"{target} is {image.version}, but bug {evidence.bug.id} is about {names}")
    if built_at is None:
        raise BadInput(f"{target} does not say when it was built")
    return built_at
