"""Scanning one build."""

from crdtrack import __version__
from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.failures import update_failures
from crdtrack.jobs.rejudge import rejudge
from crdtrack.jobs.tally import log
from crdtrack.jobs.unpack import Unpacked, unpack
from crdtrack.model.builds import Build, BuildState
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.model.manifests import OriginKind, ReleaseImage
from crdtrack.model.releases import Release
from crdtrack.rules import common_rules
from crdtrack.service import Service
from crdtrack.sources.base import BuildSource, Location
from crdtrack.store import builds as build_store
from crdtrack.store.runs import fold_in
from crdtrack.store.streams import all_streams


def reading_settings(settings: StreamConfig) -> str:
    """All that could make an unreadable build readable."""
    return f"{__version__} {settings.kubernetes or '-'} {settings.architecture} {settings.release}"


def scan(service: Service, settings: StreamConfig, source: BuildSource, build: Build) -> bool:
    """One transaction stores the build, its history and its announcement. True if this call did."""
    unpacked = _read(service, settings, source, build)
    while unpacked:
        rejudge(service)
        with service.database.read() as tx:
            rules = common_rules(tx).of_stream(all_streams(tx)[settings.name])
        judged = unpacked.judge(service, rules)
        with service.database.write() as tx:
            stream = all_streams(tx)[settings.name]
            if stream.judged_by != rules.key:
                continue  # The rules changed meanwhile, and one history cannot mix two.
            if not build_store.record_scan(tx, build.id, unpacked.save(service, tx, judged)):
                break
            changed = fold_in(tx, stream, build)
            update_failures(service, tx, stream.release, changed, quiet=build.baseline)
        log.info("scanned %s%s", build.name, " (baseline)" if build.baseline else "")
        return True
    return False


def _read(
    service: Service, settings: StreamConfig, source: BuildSource, build: Build
) -> Unpacked | None:
    """None if the image is gone, which is normal. Any other problem is recorded and raised."""
    try:
        manifests = source.read(Location(build.digest, build.target))
        _require_own_release(settings, build, manifests.image)
        return unpack(service, manifests, settings.kubernetes)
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


def _require_own_release(settings: StreamConfig, build: Build, image: ReleaseImage | None) -> None:
    """A name such as `latest` does not tell. One that does was judged when it was listed."""
    if image is None or image.kind is not OriginKind.RELEASE:
        return
    named = Release.named_by(settings.product, build.name)
    if named is None and settings.is_of_another_release(image.version):
        raise BadInput(
            f"it is {image.version}, not of {settings.release}: narrow the stream's tags"
        )
