"""Fetch first, then decide: gathering from the store what `policy` needs."""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from operator import or_

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.builds import Freshness, Phase, Stream
from crdtrack.model.history import Run, StreamHistory, Subject
from crdtrack.model.releases import Release, release_before
from crdtrack.policy.history import up_to
from crdtrack.policy.links import PresentPaths, runs_of, subject_of
from crdtrack.policy.regressions import ReleaseHistory
from crdtrack.policy.verification import Case
from crdtrack.rules import Rules, common_rules
from crdtrack.service import Service
from crdtrack.store.bugs import links_of
from crdtrack.store.contents import load_crds
from crdtrack.store.database import Transaction
from crdtrack.store.runs import load_history
from crdtrack.store.streams import all_streams
from crdtrack.store.verifications import verifications_of


def freshness(service: Service, stream: Stream, common: Rules) -> Freshness:
    """Also stale until a sync has caught up with a change to its settings or to the checks."""
    settings = service.config.stream(stream.name)
    if settings is None:
        return Freshness.RETIRED
    configured = (settings.tracked_release, settings.kind, settings.against)
    if stream.polled_at is None or configured != (stream.release, stream.kind, stream.against):
        return Freshness.STALE
    if stream.judged_by != common.of_stream(stream).key:
        return Freshness.STALE
    limit = settings.stale_after or service.config.stale_after
    return Freshness.STALE if service.now() - stream.polled_at > limit else Freshness.FRESH


def stream_histories(
    service: Service,
    tx: Transaction,
    releases: Collection[Release | None],
    subjects: Collection[Subject],
) -> list[StreamHistory]:
    common = common_rules(tx)
    return [
        load_history(
            tx, stream, freshness(service, stream, common), _phases(service, stream), subjects
        )
        for stream in all_streams(tx).values()
        if stream.release in releases
    ]


def _phases(service: Service, stream: Stream) -> frozenset[Phase]:
    settings = service.config.stream(stream.name)
    return settings.phases if settings else frozenset()


def release_history(
    service: Service, tx: Transaction, release: Release, subjects: Collection[Subject]
) -> ReleaseHistory:
    previous = release_before(release, (stream.release for stream in all_streams(tx).values()))
    return ReleaseHistory(
        release,
        streams=stream_histories(service, tx, [release], subjects),
        previous=stream_histories(service, tx, [previous], subjects),
    )


def target_release(service: Service, bug: Bug) -> Release | None:
    """A bug with several targets has no one release to be judged in."""
    named = [service.config.releases_named(bug.product, [target]) for target in bug.targets]
    releases = {release for each in named for release in each}
    return releases.pop() if len(releases) == 1 and all(named) else None


def gather_case(service: Service, tx: Transaction, bug: Bug) -> Case:
    links = links_of(tx, [bug.id])
    release = target_release(service, bug)
    if release not in service.config.releases:
        return Case(bug, links, None)
    subjects = {subject_of(link) for link in links}
    reported = set(service.config.releases_named(bug.product, bug.versions)) - {release}
    streams = stream_histories(service, tx, [release], subjects)
    rejected = [v.rejected for v in verifications_of(tx, [bug.id]) if v.rejected]
    heads = (
        (link, up_to(runs_of(link, stream), build))
        for link in links
        for stream in streams
        for build in (stream.newest, stream.newest_eligible)
        if build
    )
    return Case(
        bug=bug,
        links=links,
        release=release,
        streams=streams,
        reported=stream_histories(service, tx, reported, subjects),
        paths=present_paths(tx, heads),
        rejected=reduce(or_, rejected) if rejected else None,
    )


def present_paths(tx: Transaction, runs: Iterable[tuple[Link, Sequence[Run]]]) -> PresentPaths:
    """Which narrowed links still have their path, in the last of the runs given for each."""
    wanted = {
        (content, link.path)
        for link, each in runs
        if link.path and each
        for content in each[-1].contents
    }
    crds = load_crds(tx, {content for content, _ in wanted})
    return {(content, path) for content, path in wanted if crds[content].has_path(path)}
