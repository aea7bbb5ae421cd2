"""Running jobs without waiting for the schedule: a sync, a retry, or one build's scan."""

from contextlib import closing
from dataclasses import replace

from crdtrack.access import audit
from crdtrack.config.streams import StreamConfig
from crdtrack.db.state import bring_back, find_job
from crdtrack.history.jobs.judging import redo_failures
from crdtrack.history.jobs.polling import find_work
from crdtrack.history.jobs.scanning import Work, scan_all
from crdtrack.history.jobs.unpacking import access_for, open_source, unpack
from crdtrack.history.store import builds as build_store
from crdtrack.history.store.builds import give_up_turn
from crdtrack.history.store.runs import fold_out
from crdtrack.history.store.streams import all_streams
from crdtrack.history.views.builds import Builds, BuildView, list_builds
from crdtrack.model.builds import BuildState
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.scheduler.jobs import mirror_bugs, queue_writes, sync
from crdtrack.scheduler.views import JobView, job_view
from crdtrack.service import Service
from crdtrack.service.tally import Tally
from crdtrack.sources.base import BuildSource


def sync_now(service: Service, actor: Actor) -> Tally:
    actor.require(Role.ADMIN, "running every job")
    with service.database.write() as tx:
        audit.record(tx, service.now(), actor, "sync.run")
    return sync(service)


def retry_job(service: Service, actor: Actor, job: int) -> JobView:
    """It runs when it is next due: for a scan, at its stream's next poll."""
    actor.require(Role.ADMIN, "retrying a job")
    with service.database.write() as tx:
        found = find_job(tx, job_id=job)
        if found is None:
            raise NotFound(f"there is no failing job {job}")
        bring_back(tx, found.name)
        audit.record(tx, service.now(), actor, "job.retry", name=found.name)
    return job_view(replace(found, set_aside_until=None), service.now())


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


def discard_build(service: Service, actor: Actor, stream: str, build: str) -> Builds:
    """Every build of that name, and the verdicts that rest on it.

    One that the stream still lists returns with the next poll, unless it contradicts its name.
    """
    actor.require(Role.ADMIN, "discarding a build")
    settings = _settings(service, stream)
    with service.database.write() as tx:
        named = build_store.list_builds(tx, stream=settings.name, name=build)
        if not named:
            raise NotFound(f"stream {stream} has no build named {build}")
        stored = all_streams(tx)[settings.name]
        for each in named:
            if each.state is not BuildState.PRUNED:
                give_up_turn(tx, each)
                build_store.forget_scan(tx, each, f"discarded by {actor.name}")
                fold_out(tx, stored, each)
                details = {"stream": stream, "name": build, "digest": each.digest}
                audit.record(tx, service.now(), actor, "build.discard", None, **details)
        redo_failures(service, tx, [stored.release])
    queue_writes(service, Tally())
    return list_builds(service, actor, stream=stream, name=build)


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
