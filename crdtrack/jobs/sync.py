"""The jobs in the order that they run, for `crdtrack sync` and the schedule alike."""

from collections.abc import Iterable
from contextlib import ExitStack, closing
from heapq import merge

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.advisories import review_advisories
from crdtrack.jobs.changelogs import read_changelogs
from crdtrack.jobs.decide import queue_writes
from crdtrack.jobs.deliver import deliver
from crdtrack.jobs.digest import send_digest
from crdtrack.jobs.mirror import mirror
from crdtrack.jobs.poll import poll
from crdtrack.jobs.rejudge import rejudge
from crdtrack.jobs.scan import reading_settings, scan
from crdtrack.jobs.sources import open_source
from crdtrack.jobs.tally import Tally
from crdtrack.model.builds import Build
from crdtrack.service import Service
from crdtrack.sources.base import BuildSource
from crdtrack.store.builds import builds_to_scan


def sync(service: Service) -> Tally:
    """Every job once. Messages are tried even if their next retry is not yet due."""
    service.config.check_secrets()
    tally = Tally()
    # Bugs come first, so that what a person did is known to be older than this round's builds.
    mirror_bugs(service, tally)
    follow_streams(service, service.config.streams, tally)
    queue_writes(service, tally)
    deliver(service, tally, due_only=False)
    # After the writes, which can make an advisory ready or close a gap.
    review_advisories(service, tally)
    send_digest(service, tally)
    deliver(service, tally, due_only=True)
    return tally


def mirror_bugs(service: Service, tally: Tally) -> None:
    if service.config.bugzilla:
        with tally.isolating("reading bugs"):
            mirror(service)


def follow_streams(service: Service, streams: Iterable[StreamConfig], tally: Tally) -> None:
    """Poll all, then scan oldest first, so that a regression is announced where it began."""
    with ExitStack() as sources:
        work = []
        for settings in streams:
            with tally.isolating(f"stream {settings.name}"):
                source = sources.enter_context(closing(open_source(service.config, settings)))
                builds = find_work(service, settings, source)
                work.append([(settings, source, build) for build in builds])
        with tally.isolating("judging the stored builds again"):
            rejudge(service)
        # A merge keeps each stream's own order, even where its times disagree with its versions.
        for settings, source, build in merge(*work, key=lambda item: item[2].built_at):
            with tally.isolating(f"build {build.name}"):
                if scan(service, settings, source, build):
                    tally.scanned.append(build.name)


def find_work(service: Service, settings: StreamConfig, source: BuildSource) -> list[Build]:
    """Poll, and return the builds that wait for a scan, oldest first."""
    stream, offer = poll(service, settings, source)
    read_changelogs(service, stream, source, offer)
    with service.database.read() as tx:
        return builds_to_scan(tx, stream, reading_settings(settings))
