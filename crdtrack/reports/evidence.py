"""Fetch first, then decide: gathering from the store what `policy` needs."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.builds import Freshness, Phase, Stream
from crdtrack.model.history import StreamHistory, Subject
from crdtrack.model.releases import Release, release_before
from crdtrack.policy.cases import Case
from crdtrack.policy.links import PresentPaths, runs_of, subject_of
from crdtrack.policy.regressions import ReleaseHistory
from crdtrack.reports.whiteboards import mistyped_tokens
from crdtrack.rules import Rules, common_rules
from crdtrack.service import Service
from crdtrack.store.bugs import MirroredBug
from crdtrack.store.changelogs import builds_with_pulls
from crdtrack.store.contents import load_crds
from crdtrack.store.database import Transaction
from crdtrack.store.exhibits import exhibits_of
from crdtrack.store.links import links_of, withholders_of
from crdtrack.store.products import MirroredProduct, load_product
from crdtrack.store.runs import load_history
from crdtrack.store.streams import all_streams
from crdtrack.store.values import hash_of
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


def known_streams(service: Service, tx: Transaction) -> list[Stream]:
    """Those in the config, polled yet or not, and then the retired ones."""
    never_polled = {
        each.name: Stream(
            0, each.name, each.tracked_release, each.kind, of_clusters=each.of_clusters
        )
        for each in service.config.streams
    }
    return list((never_polled | all_streams(tx)).values())


def stream_histories(
    service: Service,
    tx: Transaction,
    releases: Collection[Release | None],
    subjects: Collection[Subject],
) -> list[StreamHistory]:
    streams = [stream for stream in known_streams(service, tx) if stream.release in releases]
    common = common_rules(tx)
    return [
        load_history(
            tx, stream, freshness(service, stream, common), _phases(service, stream), subjects
        )
        for stream in streams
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


def mirrored_product(service: Service, tx: Transaction, name: str) -> MirroredProduct:
    """Other settings would read other values, so under them the mirror starts afresh."""
    settings = service.config.require_bugzilla()
    return load_product(tx, hash_of([settings.site, settings.release_field, name]))


def gather_case(service: Service, tx: Transaction, mirrored: MirroredBug) -> Case:
    bug = mirrored.bug
    links, release = links_of(tx, [bug.id]), target_release(service, bug)
    verifications = verifications_of(tx, [bug.id])
    case = Case(
        bug, mirrored.status_by, links, None, service.config.workflow, verifications=verifications
    )
    if release not in service.config.releases:
        return case
    subjects = {subject_of(link) for link in links}
    reported = set(service.config.releases_named(bug.product, bug.versions)) - {release}
    streams = stream_histories(service, tx, [release], subjects)
    is_unheard_of = any(not any(runs_of(link, each) for each in streams) for link in links)
    return replace(
        case,
        mistakes=mistyped_tokens(tx, [bug]).get(bug, ()) if is_unheard_of else (),
        withholders=withholders_of(tx, [bug.id]).get(bug.id, ()),
        release=release,
        streams=streams,
        reported=stream_histories(service, tx, reported, subjects) if reported else (),
        exhibits=exhibits_of(tx, bug.id),
        paths=present_paths(tx, links, streams),
        landed=builds_with_pulls(tx, bug.id, bug.pull_requests),
    )


def present_paths(
    tx: Transaction, links: Iterable[Link], streams: Collection[StreamHistory]
) -> PresentPaths:
    """In which of their CRDs the narrowed links have their path."""
    wanted = {
        (content, link.path)
        for link in links
        if link.path
        for stream in streams
        for run in runs_of(link, stream)
        for content in run.contents
    }
    crds = load_crds(tx, {content for content, _ in wanted})
    return {(content, path) for content, path in wanted if crds[content].has_path(path)}
