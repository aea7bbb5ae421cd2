"""Keeping out of the history what is not what it says, is of another stream, or is dated ahead."""

from collections.abc import Collection

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.failures import redo_failures
from crdtrack.jobs.tally import log
from crdtrack.model.builds import Build, BuildState, Stream, StreamKind
from crdtrack.model.releases import Release
from crdtrack.policy.trust import CLOCK_SLACK, contradiction, is_ci_build, outdone
from crdtrack.service import Service
from crdtrack.store import builds as build_store
from crdtrack.store.clock import has_times_after, redate
from crdtrack.store.database import Transaction
from crdtrack.store.runs import fold_out


def why_stray(settings: StreamConfig, name: str, version: str) -> str | None:
    """For a name such as `latest`, which does not tell. One that does was judged when listed."""
    if Release.named_by(settings.product, name) is None and settings.is_of_another_release(version):
        return f"it is {version}, not of {settings.release}: narrow the stream's tags"
    if settings.of_tags and settings.kind is not StreamKind.CI and is_ci_build(version):
        return f"it is {version}, a CI build: narrow the stream's tags"
    return None


def vet_stored_builds(service: Service, settings: StreamConfig, stream: Stream) -> None:
    """Hold the builds of an older format to the standard of a scan."""
    with service.database.write() as tx:
        for build in build_store.scanned_builds(tx, stream):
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
    now, newest = service.now(), build_store.newest_scanned(tx, stream)
    if not (newest and contradiction(newest.name, now)):
        return
    pending = [b for b in build_store.unscanned_builds(tx, stream) if b.state is BuildState.PENDING]
    if leaving := outdone(build_store.scanned_builds(tx, stream), pending, listed, now):
        for build, why in leaving:
            _take_out(tx, stream, build, why)
        redo_failures(service, tx, [stream.release])


def vet_stored_times(service: Service) -> None:
    """Bugzilla's clock tells whether ours ran ahead then, or runs behind now."""
    with service.database.read() as tx:
        if not has_times_after(tx, service.now() + CLOCK_SLACK):
            return
    with service.tracker() as tracker:
        is_clock_right = abs(tracker.clock() - service.now()) <= CLOCK_SLACK
    if is_clock_right:
        with service.database.write() as tx:
            redate(tx, service.now())
        log.warning("the clock once ran ahead: the times that it gave are set to now")


def _take_out(tx: Transaction, stream: Stream, build: Build, why: str) -> None:
    build_store.forget_scan(tx, build, why)
    build_store.record_contradiction(tx, build, why)
    fold_out(tx, stream, build)
    log.warning("%s is evidence of nothing: %s", build.name, why)
