"""Scans on many workers: each reads and judges a build, and `fold` stores them in build order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from heapq import merge
from itertools import takewhile
from typing import TYPE_CHECKING

from crdtrack.jobs.scan import read_ahead, store_reading
from crdtrack.jobs.setting_aside import (
    begin_scan,
    is_set_aside,
    noting_failure,
    record_success,
    scan_job_name,
)
from crdtrack.jobs.sources import open_source
from crdtrack.jobs.sync import Work, scan_unless_set_aside
from crdtrack.jobs.tally import Tally
from crdtrack.model.builds import Build, BuildState
from crdtrack.model.releases import Release
from crdtrack.service import Service
from crdtrack.store import turns
from crdtrack.store.builds import builds_by_id
from crdtrack.store.database import DatabaseUnavailable, Transaction
from crdtrack.store.streams import all_streams

if TYPE_CHECKING:
    from crdtrack.store.job_queue import JobQueue

SCAN_LANE = "scans"
SCAN_PREFIX = "scan "


def hand_out(queue: "JobQueue", service: Service, work: Sequence[Work], tally: Tally) -> None:
    """Enqueue the builds that another machine can read, and scan the rest here."""
    if shared := [each.build for each in work if each.settings.reads_without_listing]:
        with service.database.write() as tx:
            due = [b for b in shared if not is_set_aside(service, tx, scan_job_name(b))]
            turns.reserve_turns(tx, due)
            enqueue_unread(queue, tx)
    own = [each for each in work if not each.settings.reads_without_listing]
    scan_unless_set_aside(service, own, tally)


def enqueue_unread(queue: "JobQueue", tx: Transaction) -> None:
    """Every build that holds a turn, so that a lost job cannot hold up the others."""
    waiting = turns.all_turns(tx)
    unread = [build for build in _in_order(list(waiting)) if waiting[build] is None]
    queue.enqueue(tx, SCAN_LANE, [f"{SCAN_PREFIX}{b.id}" for b in unread], unless_running=True)


def read_build(service: Service, build_id: int) -> None:
    """Leaves the build's turn filled or given up."""
    with service.database.read() as tx:
        if not turns.awaits_reading(tx, build_id):
            return
        build = builds_by_id(tx, [build_id])[build_id]
    settings = service.config.stream(str(build.stream))
    if settings and build.state is not BuildState.SCANNED:
        if not begin_scan(service, build):
            return
        with (
            Tally().isolating(f"build {build.name}", unless=DatabaseUnavailable),
            noting_failure(service, build),
            closing(open_source(service.config, settings)) as source,
        ):
            if read_ahead(service, settings, source, build):
                return
            record_success(service, scan_job_name(build))
    with service.database.write() as tx:
        if turns.awaits_reading(tx, build_id):
            turns.give_up_turn(tx, build)


def fold(service: Service, tally: Tally) -> None:
    """Store each build that was read, once no earlier one of its release is still to be."""
    with service.database.read() as tx:
        waiting, streams = turns.all_turns(tx), all_streams(tx)
    by_release: dict[Release, list[Build]] = defaultdict(list)
    for build in waiting:
        by_release[streams[str(build.stream)].release].append(build)
    ready = [takewhile(waiting.get, _in_order(builds)) for builds in by_release.values()]
    for build in merge(*ready, key=lambda build: build.built_at):
        reading = waiting[build]
        if service.stopping.is_set() or not reading:
            return
        with (
            tally.isolating(f"build {build.name}", unless=DatabaseUnavailable),
            noting_failure(service, build),
        ):
            if store_reading(service, build, reading):
                tally.scanned.append(build.name)


def _in_order(builds: Sequence[Build]) -> Iterator[Build]:
    """A merge keeps each stream's own order, even where its times disagree with its versions."""
    by_stream = defaultdict(list)
    for build in builds:
        by_stream[build.stream].append(build)
    return iter(merge(*by_stream.values(), key=lambda build: build.built_at))
