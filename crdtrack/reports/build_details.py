"""One build: its CRDs' results, and how it differs from the one before."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum

from pydantic import Field

from crdtrack.model.builds import BuildState
from crdtrack.model.history import NOT_HELD, Entry, Result, Sheet
from crdtrack.model.people import Actor
from crdtrack.model.results import Finding, Outcome, Severity
from crdtrack.reports.builds import BuildView, build_view, find_build
from crdtrack.reports.changelogs import ChangesView, changes_in
from crdtrack.reports.results import worst
from crdtrack.reports.views import View
from crdtrack.service import Service
from crdtrack.store.builds import newest_scanned, next_scanned
from crdtrack.store.failures import FailureFilter, list_failures
from crdtrack.store.results import load_sheet, sheet_keys
from crdtrack.store.streams import all_streams

COMMITS_SHOWN = 200


class CrdChange(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"


class CheckView(View):
    outcome: Outcome = Field(description="The worst, over the CRD's variants.")
    before: Outcome | None = Field(description="In the previous build.")
    failure: int | None = Field(description="If it fails.")
    warnings: int
    findings: list[Finding] = Field(description="Errors only, unless one CRD was asked for.")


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
        sheet = load_sheet(tx, build.id, crds=crds)
        # A build that was not read has lost no CRD.
        compared = previous if build.state is BuildState.SCANNED else None
        before = None
        if compared:
            is_alike = len(set(sheet_keys(tx, [build.id, compared.id]).values())) == 1
            before = sheet if is_alike else load_sheet(tx, compared.id, crds=crds)
        failing = {s.crd for s in sheet if any(r.outcome is Outcome.FAIL for r in sheet[s])}
        failures = list_failures(tx, FailureFilter(release=stream.release), crds=failing)
        changes = changes_in(tx, [(previous, build)] if previous else [], COMMITS_SHOWN)
    ids = {failure.subject: key for key, failure in failures.items()}
    now, earlier = _entries(sheet), _entries(before or {})
    checks: dict[str, dict[str, CheckView]] = defaultdict(dict)
    for subject, results in sorted(sheet.items()):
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


def _entries(sheet: Sheet) -> dict[str, list[Entry]]:
    found: dict[str, list[Entry]] = defaultdict(list)
    for subject, results in sheet.items():
        found[subject.crd] += [result.entry for result in results]
    return dict(found)


def _change(before: Sequence[Entry], after: Sequence[Entry]) -> CrdChange | None:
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
    return CheckView(
        outcome=outcome,
        before=worst({result.outcome for result in before}) if before else None,
        failure=failure if outcome is Outcome.FAIL else None,
        warnings=len(warnings),
        findings=[each for each in findings if in_full or each.severity is Severity.ERROR],
    )


def _urgency(crd: CrdView) -> tuple[bool, bool, bool, str]:
    outcomes = {check.outcome for check in crd.checks.values()}
    return Outcome.FAIL not in outcomes, Outcome.ERROR not in outcomes, not crd.change, crd.name
