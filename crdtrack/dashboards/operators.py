"""Operators, and their results by version."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from pydantic import Field

from crdtrack.dashboards.failures import FailureBrief, briefs, by_urgency
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import known_streams
from crdtrack.history.store.builds import newest_of_streams, recent_builds
from crdtrack.history.store.failures import FailureFilter, known_operators, list_failures
from crdtrack.history.store.results import OperatorOutcome, outcomes_by_operator, shipped_in
from crdtrack.history.views.builds import find_stream, page_start
from crdtrack.history.views.results import worst
from crdtrack.model.builds import Build, Stream
from crdtrack.model.errors import NotFound
from crdtrack.model.history import FailureState
from crdtrack.model.people import Actor
from crdtrack.model.results import Outcome
from crdtrack.service import Service
from crdtrack.service.views import Page, View, paged

BUILDS_OF_EACH_STREAM = 8
BUILDS_OF_ONE_STREAM = 50


class OperatorSummary(View):
    name: str
    releases: list[str]
    versions: dict[str, list[str]] = Field(description="By stream, in its newest scanned build.")
    crds: list[str]
    open_failures: int
    regressions: int = Field(description="How many of those are regressions.")


class Operators(Page):
    operators: list[OperatorSummary]


class CheckTally(View):
    outcome: Outcome = Field(description="The worst, over the CRDs and their variants.")
    crds: int = Field(description="How many have that outcome.")


class VersionView(View):
    version: str
    product: str
    release: str
    stream: str
    build: str = Field(description="The newest on this page that has the version.")
    build_id: int
    built_at: datetime
    checks: dict[str, CheckTally]


class OperatorView(Page):
    name: str
    versions: list[VersionView] = Field(description="By stream, newest first.")
    failures: list[FailureBrief] = Field(description="Those that are open.")


def list_operators(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    after: str | None = None,
    limit: int | None = 100,
) -> Operators:
    """Those in each stream's newest scanned build, by name."""
    with service.database.read() as tx:
        streams, newest = _streams(service, tx, release), newest_of_streams(tx)
        builds = {stream: newest[stream.name] for stream in streams if stream.name in newest}
        shipped = shipped_in(tx, builds.values())
        releases = {stream.release for stream in streams}
        failures = list_failures(tx, FailureFilter(state=FailureState.OPEN), releases=releases)
    failing = Counter(failure.operator for failure in failures.values())
    regressed = Counter(failure.operator for failure in failures.values() if failure.is_regression)
    crds = defaultdict(set)
    versions: dict[str, dict[Stream, set[str]]] = defaultdict(lambda: defaultdict(set))
    for stream, build in builds.items():
        for each in shipped[build.id]:
            crds[each.operator].add(each.crd)
            versions[each.operator][stream].add(each.version or str(build.version))
    names, cursor = paged(sorted(n for n in crds if after is None or n > after), limit, str)
    in_order = service.config.succession.in_order
    operators = [
        OperatorSummary(
            name=name,
            releases=[str(each) for each in in_order(s.release for s in versions[name])],
            versions={stream.name: sorted(found) for stream, found in versions[name].items()},
            crds=sorted(crds[name]),
            open_failures=failing[name],
            regressions=regressed[name],
        )
        for name in names
    ]
    return Operators(operators=operators, next=cursor)


def show_operator(
    service: Service,
    reader: Actor,
    name: str,
    *,
    release: str | None = None,
    stream: str | None = None,
    after: int = 0,
) -> OperatorView:
    """In each stream's recent builds. With one `stream`, pages go back through its builds."""
    most = BUILDS_OF_ONE_STREAM if stream else BUILDS_OF_EACH_STREAM
    with service.database.read() as tx:
        known = known_streams(service, tx)
        streams = [find_stream(known, stream)] if stream else _streams(service, tx, release)
        recent = recent_builds(tx, streams, most + 1, page_start(tx, stream, after))
        builds = {each: recent[each.name][-most:] for each in streams}
        outcomes = outcomes_by_operator(tx, [b for found in builds.values() for b in found], name)
        releases = {each.release for each in streams}
        stored = list_failures(
            tx, FailureFilter(operator=name, state=FailureState.OPEN), releases=releases
        )
        failures = by_urgency(briefs(service, reader, tx, stored))
        if name not in known_operators(tx):
            raise NotFound(f"no build has an operator named {name}")
    versions: dict[tuple[str, str], VersionView] = {}
    place = service.config.succession.in_order(releases).index
    for each in sorted(streams, key=lambda each: place(each.release), reverse=True):
        for build in reversed(builds[each]):
            for view in _versions(each, build, outcomes[build.id]):
                versions.setdefault((view.stream, view.version), view)
    has_older = stream and len(recent[stream]) > most
    return OperatorView(
        name=name,
        versions=list(versions.values()),
        failures=failures,
        next=str(builds[streams[0]][0].id) if has_older else None,
    )


def _streams(service: Service, tx: Transaction, release: str | None) -> list[Stream]:
    """With no release named, those of the releases in the config."""
    releases = {service.release(tx, release)} if release else service.config.releases
    return [stream for stream in known_streams(service, tx) if stream.release in releases]


def _versions(
    stream: Stream, build: Build, outcomes: Sequence[OperatorOutcome]
) -> Iterator[VersionView]:
    counts: dict[str, dict[str, dict[str, int]]] = defaultdict(lambda: defaultdict(dict))
    for row in outcomes:
        counts[row.version or str(build.version)][row.check][row.outcome] = row.crds
    for version, checks in sorted(counts.items(), reverse=True):
        yield VersionView(
            version=version,
            product=stream.release.product,
            release=stream.release.line,
            stream=stream.name,
            build=build.name,
            build_id=build.id,
            built_at=build.built_at,
            checks={
                check: CheckTally(outcome=worst(crds), crds=crds[worst(crds)])
                for check, crds in checks.items()
            },
        )
