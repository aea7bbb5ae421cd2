"""The jobs in the order that they run, for `crdtrack sync` and the schedule alike."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from heapq import merge
from typing import NamedTuple

from crdtrack.config.streams import StreamConfig
from crdtrack.jobs.advisories import review_advisories
from crdtrack.jobs.changelogs import read_changelogs
from crdtrack.jobs.decide import queue_writes
from crdtrack.jobs.deliver import deliver
from crdtrack.jobs.digest import send_digest
from crdtrack.jobs.late_writes import review_retried_writes
from crdtrack.jobs.mirror import mirror
from crdtrack.jobs.poll import poll, record_failed_poll
from crdtrack.jobs.rejudge import rejudge
from crdtrack.jobs.retention import prune
from crdtrack.jobs.retirement import retire_streams
from crdtrack.jobs.scan import reading_settings, scan
from crdtrack.jobs.setting_aside import begin_scan, noting_failure, record_success, scan_job_name
from crdtrack.jobs.sources import open_source
from crdtrack.jobs.tally import Tally, log
from crdtrack.jobs.vetting import vet_stored_times
from crdtrack.model.builds import Build
from crdtrack.model.people import SERVICE
from crdtrack.reports.evidence import may_write
from crdtrack.reports.plans import list_plans
from crdtrack.service import Service
from crdtrack.sources.base import BuildSource
from crdtrack.store.builds import builds_to_scan
from crdtrack.store.database import DatabaseUnavailable
from crdtrack.store.restores import unconfirmed_restore


class Work(NamedTuple):
    settings: StreamConfig
    source: BuildSource
    build: Build


Scanner = Callable[[Service, Sequence[Work], Tally], None]
"""Gets builds scanned, here or elsewhere. They are given oldest first."""


def scan_all(service: Service, work: Sequence[Work], tally: Tally) -> None:
    """For a person who asked: also the builds that are set aside."""
    for settings, source, build in work:
        if service.stopping.is_set():
            return
        with (
            tally.isolating(f"build {build.name}", unless=DatabaseUnavailable),
            noting_failure(service, build),
        ):
            if scan(service, settings, source, build):
                tally.scanned.append(build.name)
            else:
                record_success(service, scan_job_name(build))


def scan_unless_set_aside(service: Service, work: Sequence[Work], tally: Tally) -> None:
    for each in work:
        if not service.stopping.is_set() and begin_scan(service, each.build):
            scan_all(service, [each], tally)


def sync(service: Service, scanner: Scanner = scan_all) -> Tally:
    """Every job once. Messages are tried even if their next retry is not yet due."""
    service.config.check_secrets()
    tally = Tally()
    with tally.isolating("retiring streams"):
        retire_streams(service)
    # Bugs come first, so that what a person did is known to be older than this round's builds.
    mirror_bugs(service, tally)
    follow_streams(service, service.config.streams, tally, scanner)
    if service.stopping.is_set():
        return tally
    queue_writes(service, tally)
    deliver(service, tally, due_only=False)
    # After the writes, which can make an advisory ready or close a gap.
    review_advisories(service, tally)
    send_digest(service, tally)
    deliver(service, tally, due_only=True)
    with service.database.read() as tx:
        is_dry_run = not may_write(service, tx)
        if unconfirmed_restore(tx):
            log.warning("writes wait, as the restore is not confirmed: crdtrack db confirm")
    if is_dry_run:
        with tally.isolating("counting the planned writes"):
            tally.planned = list_plans(service, SERVICE).due
    with tally.isolating("pruning old builds"):
        prune(service)
    return tally


def mirror_bugs(service: Service, tally: Tally) -> None:
    if service.config.bugzilla:
        with tally.isolating("reading bugs"):
            vet_stored_times(service)
            mirror(service)
            review_retried_writes(service, tally)


def follow_streams(
    service: Service, streams: Iterable[StreamConfig], tally: Tally, scanner: Scanner = scan_all
) -> None:
    """Poll all, then scan oldest first, so that a regression is announced where it began."""
    with ExitStack() as sources:
        work = []
        for settings in streams:
            if service.stopping.is_set():
                return
            with tally.isolating(f"stream {settings.name}"):
                source = sources.enter_context(closing(_open(service, settings)))
                builds = find_work(service, settings, source)
                work.append([Work(settings, source, build) for build in builds])
        with tally.isolating("judging the stored builds again"):
            rejudge(service)
        with tally.isolating("scanning"):
            # A merge keeps each stream's own order, even where its times and versions disagree.
            scanner(service, list(merge(*work, key=lambda each: each.build.built_at)), tally)


def _open(service: Service, settings: StreamConfig) -> BuildSource:
    try:
        return open_source(service.config, settings)
    except Exception as error:
        record_failed_poll(service, settings, error)
        raise


def find_work(service: Service, settings: StreamConfig, source: BuildSource) -> list[Build]:
    """Poll, and return the builds that wait for a scan, oldest first."""
    stream, offer = poll(service, settings, source)
    read_changelogs(service, stream, source, offer)
    with service.database.read() as tx:
        return builds_to_scan(tx, stream, reading_settings(settings))
