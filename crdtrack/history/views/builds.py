"""Streams and builds, and what changed in a build: its results and its commits."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from crdtrack.db.database import Transaction
from crdtrack.history.evidence import known_streams, stream_histories
from crdtrack.history.policy.builds import doubts
from crdtrack.history.policy.wording import explain_regression, reproduce_command
from crdtrack.history.store import builds as build_store
from crdtrack.history.store.builds import newest_scanned, next_scanned
from crdtrack.history.store.changelogs import load_changelogs
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.history.store.results import load_results, results_keys
from crdtrack.history.store.streams import all_streams
from crdtrack.history.views.results import worst
from crdtrack.model.builds import (
    Build,
    BuildState,
    Commit,
    Doubt,
    Freshness,
    Phase,
    Stream,
    StreamKind,
)
from crdtrack.model.causes import Cause, by_cause, is_prominent, with_causes
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.history import (
    NOT_HELD,
    BuildResults,
    Change,
    Failure,
    FailureState,
    InventoryEntry,
    Regression,
    RegressionKind,
    Result,
    StreamFailure,
    StreamHistory,
)
from crdtrack.model.people import Actor
from crdtrack.model.results import Finding, Outcome, Severity
from crdtrack.model.text import did_you_mean
from crdtrack.service import Service
from crdtrack.service.views import Page, View, one_more, paged

Span = tuple[Build, Build]
"""A last good build and a first bad one."""


class ChangesView(View):
    """Every commit of the span. An image does not say which of them touched a CRD."""

    since: str = Field(description="The last good build, or if its changelog was lost, one before.")
    count: int
    commits: tuple[Commit, ...]


@dataclass
class _Walk:
    at: Build
    commits: list[Commit] = field(default_factory=list)


def changes_in(
    tx: Transaction, spans: Collection[Span], most: int | None
) -> dict[Span, ChangesView]:
    """Only for the spans that changelogs cover without a gap."""
    walks, found = {span: _Walk(span[1]) for span in spans}, {}
    while walks:
        changelogs = load_changelogs(tx, {walk.at.id for walk in walks.values()})
        for span, walk in list(walks.items()):
            step = changelogs.get(walk.at.id)
            if step is None or step.commits is None:
                del walks[span]
                continue
            walk.at = step.since
            walk.commits += step.commits
            if not span[0].precedes(walk.at):
                commits = tuple(walks.pop(span).commits)
                found[span] = ChangesView(
                    since=walk.at.name, count=len(commits), commits=commits[:most]
                )
    return found


class CauseView(View):
    """Why a failure is a regression, and what changed."""

    kind: RegressionKind
    changed: tuple[Change, ...]
    compared_with: str
    message: str


class StreamFailureView(View):
    state: FailureState
    first_bad: str
    last_good: str | None
    fixed_in: str | None
    cause: CauseView | None
    changes: ChangesView | None = Field(description="Between last good and first bad, if known.")
    reproduce: str


def stream_failure_view(
    failure: Failure, stream: StreamFailure, changes: ChangesView | None = None
) -> StreamFailureView:
    bad = stream.first_bad
    return StreamFailureView(
        state=stream.state,
        first_bad=bad.name,
        last_good=stream.last_good.name if stream.last_good else None,
        fixed_in=stream.fixed_in.name if stream.fixed_in else None,
        cause=_cause(stream.regression) if stream.regression else None,
        changes=changes,
        reproduce=reproduce_command(bad, failure.subject, stream.last_good),
    )


def _cause(regression: Regression) -> CauseView:
    return CauseView(
        kind=regression.kind,
        changed=regression.changed,
        compared_with=regression.compared_with,
        message=explain_regression(regression),
    )


COMMITS_SHOWN = 200


class StreamView(View):
    name: str
    product: str
    release: str
    kind: StreamKind
    freshness: Freshness
    doubts: tuple[Doubt, ...] = Field(description="Why its evidence cannot be trusted now.")
    polled_at: datetime | None
    problem: str | None
    against: str | None
    newest_build: str | None = Field(description="The newest that was scanned.")
    newest_build_id: int | None
    newest_built_at: datetime | None


class Streams(View):
    streams: list[StreamView]


class BuildView(View):
    id: int
    stream: str
    name: str
    digest: str
    image_digest: str | None
    target: str
    built_at: datetime
    state: BuildState
    phase: Phase | None
    baseline: bool
    problem: str | None
    version: str | None
    kubernetes: str | None
    scanned_at: datetime | None


class Builds(Page):
    builds: list[BuildView]


def list_streams(service: Service, reader: Actor, *, release: str | None = None) -> Streams:
    with service.database.read() as tx:
        only = service.release(tx, release) if release else None
        streams = [each for each in known_streams(service, tx) if only in (None, each.release)]
        return Streams(streams=stream_views(service, tx, streams))


def stream_views(service: Service, tx: Transaction, streams: Sequence[Stream]) -> list[StreamView]:
    histories = stream_histories(service, tx, {stream.release for stream in streams}, ())

    def view(history: StreamHistory) -> StreamView:
        stream, build = history.stream, history.newest
        return StreamView(
            name=stream.name,
            product=stream.release.product,
            release=stream.release.line,
            kind=stream.kind,
            freshness=history.freshness,
            doubts=doubts(history),
            polled_at=stream.polled_at,
            problem=stream.problem,
            against=stream.against,
            newest_build=build.name if build else None,
            newest_build_id=build.id if build else None,
            newest_built_at=build.built_at if build else None,
        )

    by_name = {history.stream.name: history for history in histories}
    return [view(by_name[stream.name]) for stream in streams]


def list_builds(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    stream: str | None = None,
    name: str | None = None,
    state: BuildState | None = None,
    after: int = 0,
    limit: int | None = None,
) -> Builds:
    with service.database.read() as tx:
        found = build_store.list_builds(
            tx,
            release=service.release(tx, release) if release else None,
            stream=stream,
            name=name,
            state=state,
            after=after,
            limit=one_more(limit),
        )
    builds, cursor = paged(found, limit, lambda build: build.id)
    return Builds(builds=[build_view(build) for build in builds], next=cursor)


def find_build(tx: Transaction, build_id: int) -> Build:
    build = build_store.builds_by_id(tx, [build_id]).get(build_id)
    if build is None or build.stream is None:
        raise NotFound(f"no stream has a build {build_id}")
    return build


def find_stream(streams: Sequence[Stream], name: str) -> Stream:
    by_name = {stream.name: stream for stream in streams}
    if name not in by_name:
        raise NotFound(f"there is no stream {name} here{did_you_mean(name, by_name)}")
    return by_name[name]


def page_start(tx: Transaction, stream: str | None, after: int) -> Build | None:
    """The build that a page of one stream's builds goes back from."""
    build = find_build(tx, after) if after else None
    if build and build.stream != stream:
        raise BadInput(f"to go back from build {after}, name its stream, {build.stream}")
    return build


def build_view(build: Build) -> BuildView:
    kubernetes = str(build.kubernetes) if build.kubernetes else None
    return BuildView.model_validate({**vars(build), "kubernetes": kubernetes})


class CrdChange(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"


class CheckView(View):
    outcome: Outcome = Field(description="The worst, over the CRD's variants.")
    before: Outcome | None = Field(description="In the previous build.")
    failure: int | None = Field(description="If it fails.")
    warnings: int
    findings: list[Finding] = Field(description="Errors and grave warnings, or all for one CRD.")


class CrdView(View):
    name: str
    operator: str
    version: str | None = Field(description="The operator's, unless it is the build's.")
    files: list[str]
    change: CrdChange | None = Field(description="Since the previous build.")
    checks: dict[str, CheckView]


class BuildDetail(View):
    build: BuildView
    product: str
    release: str
    previous: BuildView | None = Field(description="Among the stream's scanned builds.")
    following: BuildView | None
    crds: list[CrdView] = Field(description="Failing ones first, then changed ones.")
    changes: ChangesView | None = Field(description="Since the previous build, if known.")


def show_build(
    service: Service,
    reader: Actor,
    build_id: int,
    *,
    operator: str | None = None,
    crd: str | None = None,
) -> BuildDetail:
    with service.database.read() as tx:
        build = find_build(tx, build_id)
        stream = all_streams(tx)[str(build.stream)]
        previous, following = newest_scanned(tx, stream, build), next_scanned(tx, stream, build)
        crds = [crd] if crd else None
        build_results = load_results(tx, build.id, crds=crds)
        # A build that was not read has lost no CRD.
        compared = previous if build.state is BuildState.SCANNED else None
        before = None
        if compared:
            is_alike = len(set(results_keys(tx, [build.id, compared.id]).values())) == 1
            before = build_results if is_alike else load_results(tx, compared.id, crds=crds)
        failing = {
            s.crd for s in build_results if any(r.outcome is Outcome.FAIL for r in build_results[s])
        }
        failures = list_failures(tx, FailureFilter(release=stream.release), crds=failing)
        changes = changes_in(tx, [(previous, build)] if previous else [], COMMITS_SHOWN)
    ids = {failure.subject: key for key, failure in failures.items()}
    now, earlier = _entries(build_results), _entries(before or {})
    checks: dict[str, dict[str, CheckView]] = defaultdict(dict)
    for subject, results in sorted(build_results.items()):
        past = (before or {}).get(subject, ())
        checks[subject.crd][subject.check] = _check(results, past, ids.get(subject), bool(crd))
    views = [
        CrdView(
            name=name,
            operator=entries[0].operator,
            version=entries[0].version,
            files=sorted({entry.file for entry in entries}),
            change=None if before is None else _change(earlier.get(name, []), now.get(name, [])),
            checks=checks[name],
        )
        for name, entries in (earlier | now).items()
        if operator is None or any(entry.operator == operator for entry in entries)
    ]
    return BuildDetail(
        build=build_view(build),
        product=stream.release.product,
        release=stream.release.line,
        previous=build_view(previous) if previous else None,
        following=build_view(following) if following else None,
        crds=sorted(views, key=_urgency),
        changes=next(iter(changes.values()), None),
    )


class SharedCause(NamedTuple):
    cause: Cause
    crds: dict[str, int | None]
    """Those that have it, each with its failure if it fails."""


def causes_in(build: BuildDetail) -> list[SharedCause]:
    """Each once, however many CRDs have it, and the most harmful first."""
    checks = [
        (crd.name, check)
        for crd in build.crds
        for name, check in crd.checks.items()
        # A suite repeats the findings of its tests.
        if check.outcome in (Outcome.PASS, Outcome.FAIL) and name.count(":") < 2
    ]
    crds: dict[str, dict[str, int | None]] = defaultdict(dict)
    for name, check in checks:
        for finding in check.findings:
            crds[finding.cause][name] = check.failure
    causes = by_cause(finding for _, check in checks for finding in check.findings)
    return [SharedCause(cause, crds[cause.first.cause]) for cause in causes]


def _entries(build_results: BuildResults) -> dict[str, list[InventoryEntry]]:
    found: dict[str, list[InventoryEntry]] = defaultdict(list)
    for subject, results in build_results.items():
        found[subject.crd] += [result.entry for result in results]
    return dict(found)


def _change(before: Sequence[InventoryEntry], after: Sequence[InventoryEntry]) -> CrdChange | None:
    was, now = (
        {each.content for each in entries if each.purpose not in NOT_HELD}
        for entries in (before, after)
    )
    if was == now:
        return None
    return CrdChange.CHANGED if was and now else CrdChange.ADDED if now else CrdChange.REMOVED


def _check(
    results: Sequence[Result], before: Sequence[Result], failure: int | None, in_full: bool
) -> CheckView:
    outcome = worst({result.outcome for result in results})
    findings = dict.fromkeys(f for result in results for f in result.judgement.findings)
    judged = (result for result in results if result.outcome is not Outcome.SKIP)
    warnings = {f for r in judged for f in r.judgement.findings if f.severity is Severity.WARNING}
    shown = (each for each in findings if in_full or is_prominent(each))
    return CheckView(
        outcome=outcome,
        before=worst({result.outcome for result in before}) if before else None,
        failure=failure if outcome is Outcome.FAIL else None,
        warnings=len(warnings),
        findings=list(with_causes(shown, results[0].entry.crd)),
    )


def _urgency(crd: CrdView) -> tuple[bool, bool, bool, str]:
    outcomes = {check.outcome for check in crd.checks.values()}
    return Outcome.FAIL not in outcomes, Outcome.ERROR not in outcomes, not crd.change, crd.name
