"""The checks that a stream is judged by, and its history as every policy sees it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache

from crdtrack.checks import bundle, presence
from crdtrack.checks.base import Check
from crdtrack.checks.catalog import CHECKS, find_check
from crdtrack.checks.expect import expectation_of
from crdtrack.checks.rules import with_severities
from crdtrack.config.streams import StreamConfig
from crdtrack.db.database import Transaction
from crdtrack.db.values import hash_of
from crdtrack.history.policy import objects
from crdtrack.history.policy.builds import doubts, is_overdue
from crdtrack.history.policy.regressions import ReleaseHistory
from crdtrack.history.store.contents import crd_names, list_expectations
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.history.store.runs import WantedHistory, load_histories
from crdtrack.history.store.streams import all_streams
from crdtrack.model.builds import Doubt, Freshness, Stream
from crdtrack.model.errors import CrdtrackError, NotFound
from crdtrack.model.history import (
    COMPATIBILITY,
    EXPECT,
    FIDELITY,
    OBJECTS,
    PRESENCE,
    Basis,
    Failure,
    InventoryEntry,
    Purpose,
    StreamHistory,
    Subject,
)
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding
from crdtrack.model.text import did_you_mean
from crdtrack.model.waivers import FileWaiver
from crdtrack.offline.request import files_in
from crdtrack.offline.waivers import read_waivers
from crdtrack.service import Service

_CHECK_FOR = {
    Purpose.MISSED: COMPATIBILITY,
    Purpose.OWNED: bundle.CHECK.name,
    Purpose.INSTALLED: FIDELITY,
    Purpose.DELETED: PRESENCE,
    Purpose.EXAMPLES: OBJECTS,
    Purpose.OBJECTS: OBJECTS,
}
_read_waivers = lru_cache(maxsize=32)(read_waivers)
_NOT_FOR_SHIPPED = (bundle.CHECK.name, FIDELITY, OBJECTS, PRESENCE)


@dataclass(frozen=True)
class Rules:
    checks: Mapping[str, Check]
    against: int | None = None
    """The inventory of the `against` build."""
    own_groups_only: bool = False
    """That build is a cluster, which has other operators' CRDs too."""

    @cached_property
    def key(self) -> str:
        """History that was judged under another key has to be judged again."""
        checks = self.checks.values()
        return hash_of(sorted((c.name, c.version, self._settings(c)) for c in checks))

    def bases(
        self, kubernetes: KubernetesVersion, rivals: Mapping[str, list[str]]
    ) -> frozenset[Basis]:
        """`rivals` has the contents of the build's CRDs whose names clash.

        Like the Kubernetes version, they change a judgement of the same CRD by the same standard.
        """

        def behaviour(check: Check) -> str:
            era = check.behaviour(kubernetes)
            has_clashes = check.needs_neighbours and rivals
            return f"{era} {hash_of(sorted(rivals.items()))}" if has_clashes else era

        return frozenset(
            Basis(check.name, check.version, behaviour(check), self._settings(check))
            for check in self.checks.values()
        )

    def of_stream(self, stream: Stream) -> "Rules":
        if stream.against_inventory is None and not stream.severities:
            return self
        checks = dict(self.checks)
        if stream.against_inventory is not None:
            checks[COMPATIBILITY] = find_check(COMPATIBILITY)
        if stream.severities:
            checks = {name: with_severities(c, stream.severities) for name, c in checks.items()}
        is_shared = stream.against_is_cluster and not stream.of_clusters
        return Rules(checks, stream.against_inventory, is_shared)

    def _settings(self, check: Check) -> str:
        if check.name != COMPATIBILITY:
            return check.settings
        return (
            f"against inventory {self.against}{' in part' * self.own_groups_only}{check.settings}"
        )


def common_rules(tx: Transaction) -> Rules:
    expected = [c for each in list_expectations(tx) for c in expectation_of(each.document).checks]
    special = [bundle.CHECK, objects.CHECK, presence.CHECK, find_check(FIDELITY)]
    return Rules({**CHECKS, **{check.name: check for check in (*special, *expected)}})


def judges(check: Check, entry: InventoryEntry) -> bool:
    if entry.purpose is not Purpose.SHIPPED:
        return check.name == _CHECK_FOR[entry.purpose]
    return check.name not in _NOT_FOR_SHIPPED and check.only_crd in (None, entry.crd)


def find_any_check(tx: Transaction, name: str) -> Check:
    """A built-in check, or a stored expectation."""
    checks = common_rules(tx).checks
    if name not in checks and name.startswith(EXPECT):
        raise NotFound(f"there is no expectation {name}{did_you_mean(name, checks)}")
    return checks.get(name) or find_check(name)


def find_failure(tx: Transaction, failure_id: int) -> Failure:
    found = list_failures(tx, FailureFilter(id=failure_id))
    if not found:
        raise NotFound(f"there is no failure {failure_id}")
    return found[failure_id]


def require_known_crd(tx: Transaction, crd: str) -> None:
    """A misspelt name would wait for ever. Before the first scan there is no way to tell."""
    known = crd_names(tx)
    if known and crd not in known:
        raise NotFound(f"no scanned build holds a CRD named {crd}{did_you_mean(crd, known)}")


def read_stream_waivers(settings: StreamConfig) -> list[FileWaiver]:
    files = files_in(str(settings.waivers)) if settings.waivers else ()
    return [waiver for file in files for waiver in _read_waivers(file)]


def stream_waivers(service: Service, stream: str | None) -> list[FileWaiver]:
    """A file that cannot be read waives nothing. The stream's next poll says why."""
    settings = service.config.stream(stream) if stream else None
    try:
        return read_stream_waivers(settings) if settings else []
    except CrdtrackError:
        return []


def not_waived_by_file(
    service: Service, stream: str | None, subject: Subject, findings: Iterable[Finding]
) -> tuple[Finding, ...]:
    today = service.now().date()
    scopes = [w.scope for w in stream_waivers(service, stream) if not w.has_expired(today)]
    return tuple(f for f in findings if not any(scope.covers(*subject, f) for scope in scopes))


def is_waived_by_file(service: Service, failure: Failure) -> bool:
    """In every stream in which it has its present state."""
    streams = (each.stream for each in failure.streams if each.state is failure.state)
    return not any(
        not_waived_by_file(service, s, failure.subject, failure.findings) for s in streams
    )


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
        or settings.severities != stream.severities
        or stream.judged_by != common.of_stream(stream).key
        or stream.unvetted
        or stream.objects != settings.objects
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

    def watched(stream: Stream) -> WantedHistory:
        settings = service.config.stream(stream.name)
        phases = settings.phases if settings else frozenset()
        wanted = frozenset(subjects[stream.release])
        return WantedHistory(stream, freshness(service, stream, common), phases, wanted)

    streams = (stream for stream in known_streams(service, tx) if stream.release in subjects)
    return load_histories(tx, list(map(watched, streams)))


def release_history(
    service: Service, tx: Transaction, release: Release, subjects: Collection[Subject]
) -> ReleaseHistory:
    tracked = (stream.release for stream in all_streams(tx).values())
    previous = service.config.succession.previous(release, tracked)
    both = stream_histories(service, tx, [release, previous], subjects)
    return ReleaseHistory(
        release,
        streams=[each for each in both if each.stream.release == release],
        previous=[each for each in both if each.stream.release == previous],
    )
