"""Keeping failures in step with the history, and announcing what is new."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from crdtrack.jobs.events import announce_recoveries, announce_regressions
from crdtrack.model.history import PRESENCE, Subject, Told
from crdtrack.model.releases import Release, release_after
from crdtrack.policy.news import find_news, find_recovery
from crdtrack.policy.regressions import describe_failure
from crdtrack.reports.evidence import release_history
from crdtrack.service import Service
from crdtrack.store import failures as failure_store
from crdtrack.store.database import Transaction
from crdtrack.store.runs import ever_changed, ever_failing
from crdtrack.store.streams import all_streams


def update_failures(
    service: Service,
    tx: Transaction,
    release: Release,
    subjects: Collection[Subject],
    *,
    quiet: bool,
) -> None:
    """After these subjects' runs changed. A pass here can make a regression in the next release."""
    if not subjects:
        return
    presence = {Subject(subject.crd, PRESENCE) for subject in subjects}
    _update(service, tx, release, {*subjects, *presence}, quiet=quiet)
    if following := release_after(release, (s.release for s in all_streams(tx).values())):
        _update(service, tx, following, subjects, quiet=True)


def redo_failures(service: Service, tx: Transaction, releases: Iterable[Release]) -> None:
    """After a check or the config changed. No build brought that, so nothing is announced."""
    changed, streams = set(releases), all_streams(tx).values()
    tracked = {stream.release for stream in streams}
    following = (release_after(release, tracked) for release in changed)
    for release in sorted(changed.union(filter(None, following))):
        own = [stream for stream in streams if stream.release == release]
        subjects = failure_store.told_so_far(tx, release).keys() | ever_failing(tx, own)
        subjects |= {Subject(crd, PRESENCE) for crd in ever_changed(tx, own)}
        if subjects:
            _update(service, tx, release, subjects, quiet=True)


def _update(
    service: Service,
    tx: Transaction,
    release: Release,
    subjects: Collection[Subject],
    *,
    quiet: bool,
) -> None:
    history = release_history(service, tx, release, subjects)
    told_so_far = failure_store.told_so_far(tx, release, subjects)
    by_build, recovered = defaultdict(list), defaultdict(list)
    for subject in sorted(subjects):
        failure = describe_failure(history, subject)
        if failure is None:
            if subject in told_so_far:
                failure_store.retract_failure(tx, release, subject)
            continue
        before = told_so_far.get(subject, Told())
        news, told = find_news(history, subject, before)
        failure_id = failure_store.save_failure(tx, failure, told, history.failed_variants(subject))
        for item in news:
            by_build[item.build].append((failure_id, failure, item))
        if fix := find_recovery(history, subject, before):
            recovered[fix].append((failure_id, failure))
    if not quiet:
        for build, items in by_build.items():
            announce_regressions(service, tx, release, build, items)
        for build, fixed in recovered.items():
            announce_recoveries(service, tx, release, build, fixed)
