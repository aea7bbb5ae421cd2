"""The installation's state for Prometheus, from one snapshot of the database.

Every label comes from the config, and no figure is about one bug.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
    SummaryMetricFamily,
)

from crdtrack.bugs.evidence import read_times
from crdtrack.db.database import Transaction
from crdtrack.db.state import REFUSED, UNREACHABLE, Total, all_totals, errors_of, list_failing_jobs
from crdtrack.history.store.builds import count_unscanned
from crdtrack.history.store.failures import count_open_failures
from crdtrack.history.store.streams import all_streams
from crdtrack.model.builds import BuildState
from crdtrack.outbox.store import Backlog, backlogs
from crdtrack.service import Service


def gather_metrics(service: Service) -> Sequence[Metric]:
    """The same for every reader. Whatever is in the config has its series, if only at 0."""
    with service.database.read() as tx:
        now = service.now()
        return [
            *_streams(service, tx, now),
            *_failures(service, tx),
            *_outbox(service, tx, now),
            *_jobs(tx, now),
            *_mirror(service, tx, now),
            *_totals(service, tx),
        ]


def _streams(service: Service, tx: Transaction, now: datetime) -> Iterator[Metric]:
    config, stored = service.config, all_streams(tx)
    streams = {each.name: stored.get(each.name) for each in config.streams}
    unscanned = count_unscanned(tx, [each.id for each in streams.values() if each])
    yield _gauge(
        "stream_poll_age_seconds",
        "Time since the last poll that worked.",
        "stream",
        {name: _age(each.polled_at if each else None, now) for name, each in streams.items()},
    )
    yield _gauge(
        "stream_stale_after_seconds",
        "The poll age beyond which the stream is stale.",
        "stream",
        {s.name: (s.stale_after or config.stale_after).total_seconds() for s in config.streams},
    )
    yield _gauge(
        "stream_poll_failing",
        "1 if the last poll failed.",
        "stream",
        {name: int(bool(each and each.problem)) for name, each in streams.items()},
    )
    for state in (BuildState.PENDING, BuildState.UNREADABLE):
        yield _gauge(
            f"stream_{state}_builds",
            f"Builds that are {state}.",
            "stream",
            {name: unscanned[each.id, state] if each else 0 for name, each in streams.items()},
        )


def _failures(service: Service, tx: Transaction) -> Iterator[Metric]:
    releases = sorted(service.config.releases)
    found = count_open_failures(tx, releases)
    yield _gauge(
        "open_failures",
        "Open failures, regressions included.",
        "release",
        {str(each): found[each, True] + found[each, False] for each in releases},
    )
    yield _gauge(
        "open_regressions",
        "Open failures that are regressions.",
        "release",
        {str(each): found[each, True] for each in releases},
    )


def _outbox(service: Service, tx: Transaction, now: datetime) -> Iterator[Metric]:
    names = [each.destination for each in service.config.webhooks]
    names += service.config.trackers
    stored = backlogs(tx)
    found = {name: stored.get(name, Backlog()) for name in names}
    yield _gauge(
        "outbox_waiting_messages",
        "Webhooks and writes to trackers that wait.",
        "destination",
        {name: each.waiting for name, each in found.items()},
    )
    yield _gauge(
        "outbox_oldest_age_seconds",
        "How long the oldest message has waited, or 0.",
        "destination",
        {name: _age(each.oldest or now, now) for name, each in found.items()},
    )
    yield _gauge(
        "outbox_dead_letters",
        "Messages that were given up on, and not replayed.",
        "destination",
        {name: each.dead for name, each in found.items()},
    )


def _jobs(tx: Transaction, now: datetime) -> Iterator[Metric]:
    jobs = list_failing_jobs(tx, 0, None)
    set_aside = sum(job.is_set_aside(now) for job in jobs)
    yield GaugeMetricFamily("crdtrack_failing_jobs", "Jobs whose last attempt failed.", len(jobs))
    yield GaugeMetricFamily("crdtrack_set_aside_jobs", "Jobs that are set aside.", set_aside)


def _mirror(service: Service, tx: Transaction, now: datetime) -> Iterator[Metric]:
    for site in service.configured_sites:
        if times := read_times(tx, site):
            yield GaugeMetricFamily(
                f"crdtrack_{site.name}_mirror_age_seconds",
                f"Time since the changes in {site.title} were last read.",
                max(_age(at, now) for at in times),
            )


def _totals(service: Service, tx: Transaction) -> Iterator[Metric]:
    totals = all_totals(tx)
    scans = SummaryMetricFamily(
        "crdtrack_scan_duration_seconds", "Time to pull and judge a build.", labels=["stream"]
    )
    for name in (each.name for each in service.config.streams):
        seconds = totals[Total.SCAN_MICROSECONDS, name] / 1e6
        scans.add_metric([name], totals[Total.SCANS, name], seconds)
    yield scans
    for site in service.configured_sites:
        meaning = f"Reads and writes of {site.title} that failed."
        errors = CounterMetricFamily(f"crdtrack_{site.name}_errors", meaning, labels=["kind"])
        for kind in (UNREACHABLE, REFUSED):
            errors.add_metric([kind], totals[errors_of(site.name), kind])
        yield errors


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"crdtrack_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _age(moment: datetime | None, now: datetime) -> float:
    """What never happened is infinitely old, so that it is over every threshold."""
    return math.inf if moment is None else max(0, round((now - moment).total_seconds()))
