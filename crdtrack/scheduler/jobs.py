"""The features' jobs in the order that they run, for `crdtrack sync` and the schedule."""

from functools import partial

from crdtrack.advisories.jobs import advisory_jobs, review_advisories
from crdtrack.backports.jobs import backport_jobs, send_digest
from crdtrack.bugs.evidence import may_write, read_times
from crdtrack.bugs.jobs.mirror import mirror
from crdtrack.config.streams import StreamConfig
from crdtrack.db.state import has_times_after, redate, unconfirmed_restore
from crdtrack.history.jobs.polling import follow_streams
from crdtrack.history.jobs.scanning import Scanner, scan_all
from crdtrack.history.jobs.upkeep import (
    announce_stale_streams,
    history_jobs,
    prune,
    reorder_releases,
    retire_streams,
)
from crdtrack.model.builds import CLOCK_SLACK
from crdtrack.model.people import SERVICE
from crdtrack.model.text import count
from crdtrack.outbox.jobs import empty_outbox
from crdtrack.service import Service
from crdtrack.service.jobs import DEFAULT_LANE, Job
from crdtrack.service.tally import Tally, log
from crdtrack.trackers.base import Site
from crdtrack.triage.jobs import find_second_bugs, queue_filings
from crdtrack.triage.views import list_plans
from crdtrack.verification.jobs.queueing import queue_updates
from crdtrack.verification.jobs.settling import review_retried_writes

START = "start"
DELIVER_EVERY_SECONDS = 10
STREAM_LANE = "streams"
LANES = {DEFAULT_LANE: 3, STREAM_LANE: 4}
"""How many jobs run at once in each. A slow registry must delay no bug and no webhook."""


def sync(service: Service, scanner: Scanner = scan_all) -> Tally:
    """Every job once. Messages are tried even if their next retry is not yet due."""
    service.config.check_secrets()
    tally = Tally()
    with tally.isolating("retiring streams"):
        retire_streams(service)
    with tally.isolating("ordering releases"):
        reorder_releases(service)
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
        dry_run = [site.name for site in service.configured_sites if not may_write(tx, site)]
        if unconfirmed_restore(tx):
            log.warning("writes wait, as the restore is not confirmed: crdtrack db confirm")
    if dry_run:
        with tally.isolating("counting the planned writes"):
            tally.planned = list_plans(service, SERVICE).due_in(dry_run)
    with tally.isolating("pruning old builds"):
        prune(service)
    return tally


def mirror_bugs(service: Service, tally: Tally, *sites: Site) -> None:
    """Of these trackers, or of all. One that is down does not stop another."""
    for site in sites or service.configured_sites:
        with tally.isolating("reading bugs"):
            vet_stored_times(service, site)
            with service.database.read() as tx:
                last_read = min(filter(None, read_times(tx, site)), default=None)
            mirror(service, site)
            review_retried_writes(service, site, tally)
            find_second_bugs(service, site, last_read)


def queue_writes(service: Service, tally: Tally, *sites: Site) -> None:
    for site in sites or service.configured_sites:
        before = tally.held_back
        if queue_updates(service, site, tally):
            with tally.isolating("filing bugs"):
                queue_filings(service, site, tally)
        if left := tally.held_back - before:
            log.warning("%s.max_writes left %s for a later run", site.name, count(left, "write"))


def deliver(service: Service, tally: Tally, *, due_only: bool) -> None:
    with tally.isolating("looking for stale streams"):
        announce_stale_streams(service)
    empty_outbox(service, tally, due_only=due_only)


def vet_stored_times(service: Service, site: Site) -> None:
    """The tracker's clock tells whether ours ran ahead then, or runs behind now."""
    with service.database.read() as tx:
        if not has_times_after(tx, service.now() + CLOCK_SLACK):
            return
    with service.tracker(site) as tracker:
        is_clock_right = abs(tracker.clock() - service.now()) <= CLOCK_SLACK
    if is_clock_right:
        with service.database.write() as tx:
            redate(tx, service.now())
        log.warning("the clock once ran ahead: the times that it gave are set to now")


def scheduled_jobs(service: Service, scanner: Scanner) -> list[Job]:
    def start(_: Tally) -> None:
        sync(service, scanner)
        log.info("the first sync is done")

    def follow(settings: StreamConfig, tally: Tally) -> None:
        follow_streams(service, [settings], tally, scanner)
        queue_writes(service, tally)  # Also without a new build, as a phase may have changed.

    def bugs(site: Site, tally: Tally) -> None:
        mirror_bugs(service, tally, site)
        queue_writes(service, tally, site)

    config = service.config
    return [
        Job(START, start),
        *(
            Job(f"stream {each.name}", partial(follow, each), each.schedule, STREAM_LANE)
            for each in config.streams
        ),
        *(
            Job(
                f"bugs in {site.name}" if later else "bugs",
                partial(bugs, site),
                site.settings.schedule,
            )
            for later, site in enumerate(service.configured_sites)
        ),
        *advisory_jobs(service),
        *backport_jobs(service),
        Job("deliver", partial(deliver, service, due_only=True), DELIVER_EVERY_SECONDS),
        *history_jobs(service),
    ]
