"""Fetch first, then decide: gathering from the store what `policy` needs."""

from collections.abc import Collection, Iterable, Mapping

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.builds import Doubt, Freshness, Stream
from crdtrack.model.history import StreamHistory, Subject
from crdtrack.model.releases import Release, release_before
from crdtrack.policy.links import PresentPaths, runs_of
from crdtrack.policy.regressions import ReleaseHistory
from crdtrack.policy.trust import doubts, is_overdue
from crdtrack.rules import Rules, common_rules
from crdtrack.service import Service
from crdtrack.store.contents import load_crds
from crdtrack.store.database import Transaction
from crdtrack.store.histories import Watched, load_histories
from crdtrack.store.products import MirroredProduct, load_product
from crdtrack.store.restores import unconfirmed_restore
from crdtrack.store.streams import all_streams
from crdtrack.store.values import hash_of


def freshness(service: Service, stream: Stream, common: Rules) -> Freshness:
    """Also stale until a sync has caught up with a change to its settings or to the checks."""
    settings = service.config.stream(stream.name)
    if settings is None:
        return Freshness.RETIRED
    configured = (settings.tracked_release, settings.kind, settings.against)
    limit = settings.stale_after or service.config.stale_after
    is_stale = (
        is_overdue(stream.polled_at, service.now(), limit)
        or configured != (stream.release, stream.kind, stream.against)
        or stream.judged_by != common.of_stream(stream).key
        or stream.unvetted
    )
    return Freshness.STALE if is_stale else Freshness.FRESH


def stream_doubts(service: Service, tx: Transaction) -> dict[str, tuple[Doubt, ...]]:
    """For each stream of the config, by name."""
    releases = {stream.release for stream in known_streams(service, tx)}
    return {
        each.stream.name: doubts(each)
        for each in stream_histories(service, tx, releases, ())
        if each.freshness is not Freshness.RETIRED
    }


def may_write(service: Service, tx: Transaction) -> bool:
    """Whether plans are written without approval. After a restore they wait for an admin."""
    return service.config.may_write and unconfirmed_restore(tx) is None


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
    return _histories(service, tx, dict.fromkeys(filter(None, releases), subjects))


def histories_by_release(
    service: Service, tx: Transaction, subjects: Mapping[Release, Collection[Subject]]
) -> dict[Release, list[StreamHistory]]:
    """Each release with subjects of its own."""
    found: dict[Release, list[StreamHistory]] = {release: [] for release in subjects}
    for history in _histories(service, tx, subjects) if subjects else ():
        found[history.stream.release].append(history)
    return found


def _histories(
    service: Service, tx: Transaction, subjects: Mapping[Release, Collection[Subject]]
) -> list[StreamHistory]:
    common = common_rules(tx)

    def watched(stream: Stream) -> Watched:
        settings = service.config.stream(stream.name)
        phases = settings.phases if settings else frozenset()
        wanted = frozenset(subjects[stream.release])
        return Watched(stream, freshness(service, stream, common), phases, wanted)

    streams = (stream for stream in known_streams(service, tx) if stream.release in subjects)
    return load_histories(tx, list(map(watched, streams)))


def release_history(
    service: Service, tx: Transaction, release: Release, subjects: Collection[Subject]
) -> ReleaseHistory:
    previous = release_before(release, (stream.release for stream in all_streams(tx).values()))
    both = stream_histories(service, tx, [release, previous], subjects)
    return ReleaseHistory(
        release,
        streams=[each for each in both if each.stream.release == release],
        previous=[each for each in both if each.stream.release == previous],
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
