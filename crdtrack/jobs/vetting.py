"""Keeping out of a stream's history what is not what its name says, or is of another stream."""

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.failures import redo_failures
from crdtrack.jobs.tally import log
from crdtrack.model.builds import Stream, StreamKind
from crdtrack.model.releases import Release
from crdtrack.policy.trust import contradiction, is_ci_build
from crdtrack.service import Service
from crdtrack.store import builds as build_store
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
                build_store.forget_scan(tx, build, why)
                build_store.record_contradiction(tx, build, why)
                fold_out(tx, stream, build)
                log.warning("%s is evidence of nothing: %s", build.name, why)
        redo_failures(service, tx, [stream.release])
