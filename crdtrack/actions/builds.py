"""Getting a build scanned now, instead of at its stream's next poll."""

from contextlib import closing

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.decide import queue_writes
from crdtrack.jobs.sources import access_for, open_source
from crdtrack.jobs.sync import Work, find_work, mirror_bugs, scan_all
from crdtrack.jobs.tally import Tally
from crdtrack.jobs.unpack import unpack
from crdtrack.model.builds import BuildState
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.reports.builds import Builds, BuildView, list_builds
from crdtrack.service import Service
from crdtrack.sources.base import BuildSource
from crdtrack.store import audit


def scan_now(service: Service, actor: Actor, stream: str, build: str) -> BuildView:
    """The name is only looked for in what the stream lists, so it cannot lead to another host."""
    actor.require(Role.QE, "asking for a scan")
    settings = _settings(service, stream)
    with closing(open_source(service.config, settings)) as source:
        _take_in(service, actor, settings, source, "build.scan", build)
    return _scanned(service, actor, settings, build)


def upload_dump(service: Service, actor: Actor, stream: str, data: bytes, name: str) -> Builds:
    """Make builds of a cluster's dump: all that it shows of this release, or none."""
    from crdtrack.sources.clusters.source import declared_reader
    from crdtrack.sources.streams.uploads import UploadedDump

    actor.require(Role.QE, "uploading a dump")
    settings, name = _settings(service, stream), one_line(name)
    if not settings.takes_uploads:
        raise BadInput(f"stream {stream} takes no uploads: that needs `uploads: true`")
    declared = declared_reader(settings.declared, access_for(service.config, settings))
    with closing(UploadedDump(data, name, declared)) as source:
        offered = [listing.name for listing in source.listings()]
        taken = [build for build in offered if settings.takes(build)]
        if not taken:
            raise BadInput(f"{name} is of {', '.join(offered)}, which is not for stream {stream}")
        for build in taken:
            try:
                unpack(service, source.read(source.locate(build)), settings.kubernetes)
            except BadInput as error:
                raise BadInput(f"{name}: {error}") from error
        _take_in(service, actor, settings, source, "build.upload", name)
    return Builds(builds=[_scanned(service, actor, settings, build) for build in taken])


def _settings(service: Service, stream: str) -> StreamConfig:
    settings = service.config.stream(stream)
    if settings is None:
        hint = did_you_mean(stream, (each.name for each in service.config.streams))
        raise NotFound(f"the config has no stream named {stream}{hint}")
    return settings


def _take_in(
    service: Service,
    actor: Actor,
    settings: StreamConfig,
    source: BuildSource,
    action: str,
    name: str,
) -> None:
    """The same steps as a sync, for one stream. The schedule delivers what they queue."""
    with service.database.write() as tx:
        audit.record(tx, service.now(), actor, action, stream=settings.name, name=name)
    tally = Tally()
    mirror_bugs(service, tally)
    builds = find_work(service, settings, source)
    scan_all(service, [Work(settings, source, build) for build in builds], tally)
    queue_writes(service, tally)


def _scanned(service: Service, actor: Actor, settings: StreamConfig, name: str) -> BuildView:
    found = list_builds(service, actor, stream=settings.name, name=name, limit=1).builds
    if not found or found[0].state is BuildState.PRUNED:
        raise NotFound(f"stream {settings.name} has no build named {name}")
    if found[0].state is not BuildState.SCANNED:
        error = BadInput if found[0].state is BuildState.UNREADABLE else Unreachable
        raise error(f"build {name} is {found[0].state}: {found[0].problem}")
    return found[0]
