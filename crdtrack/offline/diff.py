"""Every change between the CRDs of two targets, with no config and no database."""

import fnmatch
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from crdtrack.checks.compatibility import CHECK as COMPATIBILITY
from crdtrack.checks.compatibility import (
    MAX_WITNESSES,
    Comparer,
    Difference,
    Incomparable,
    Rank,
    merged,
)
from crdtrack.checks.compatibility.changes import Change, Impact, Witness, no_witness
from crdtrack.model.causes import urgency
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.model.text import one_line
from crdtrack.offline.check import settling
from crdtrack.offline.loaded import Loaded, LoadedCrd, by_name, hiding, name_of, size_of, suggestion
from crdtrack.offline.loading import Loader
from crdtrack.offline.parallel import map_on_all_cores
from crdtrack.offline.references import OtherSide
from crdtrack.offline.request import Request
from crdtrack.offline.results import Result

_ADDED = Change("crd-added", Impact.COMPATIBLE, "The CRD was added.")


class Section(StrEnum):
    """Where a change is listed, first to last."""

    BREAKING = "breaking"
    LOWERED = "breaking, and set to warn"
    CANNOT_UPGRADE = "breaking only where clusters cannot upgrade"
    UNDECIDED = "undecided"
    WAIVED = "waived"
    COMPATIBLE = "compatible"


class CrdChange(NamedTuple):
    """One change to a CRD, however many of its files have it."""

    crd: str
    difference: Difference
    results: tuple[Result, ...]
    """The change in each file: the new ones or, for a CRD that is gone, the old ones."""
    witness: Witness | None

    @property
    def result(self) -> Result:
        """The worst: one that fails, or else one that no waiver covers."""
        return min(
            self.results,
            key=lambda result: (result.outcome is not Outcome.FAIL, bool(result.waivers)),
        )

    @property
    def finding(self) -> Finding:
        return self.result.judgement.findings[0]

    @property
    def section(self) -> Section:
        rank = self.difference.rank
        if rank is Rank.COMPATIBLE:
            return Section.COMPATIBLE
        if self.result.waivers:
            return Section.WAIVED
        if self.finding.severity is Severity.ERROR:
            return Section.BREAKING
        if rank is Rank.ERROR:
            return Section.LOWERED if self.finding.usual_severity else Section.CANNOT_UPGRADE
        return Section[rank.name]


@dataclass
class Diff:
    entries: list[CrdChange] = field(default_factory=list)
    """By section, then by harm, then by CRD."""
    compared: int = 0
    """How many CRDs, by name."""
    problems: list[str] = field(default_factory=list)
    """What could not be read or compared."""

    @property
    def breaks(self) -> bool:
        return any(entry.section is Section.BREAKING for entry in self.entries)

    @property
    def results(self) -> list[Result]:
        """Of the changes that `check` would make findings of."""
        return [r for entry in self.entries if entry.difference.severity for r in entry.results]

    def add(self, files: list[LoadedCrd], comparison: "_Comparison") -> None:
        self.compared += comparison.is_judged
        self.problems += comparison.problems
        for whole, parts, witness in comparison.changes:
            results = tuple(_result(files[index], part) for index, part in parts)
            self.entries.append(CrdChange(files[0].crd.name, whole, results, witness))

    def as_json(self) -> dict[str, Any]:
        changes = list(map(_as_json, self.entries))
        return {"changes": changes, "compared": self.compared, "problems": self.problems}


def diff_targets(
    old: str, new: str, note: Callable[[str], None], *, with_witnesses: bool, **options: Any
) -> Diff:
    """`options` are fields of a `Request`. `note` is told what concerns the whole run."""
    request = Request([new], [COMPATIBILITY.name], against=old, **options)
    if old == new == "-":
        raise BadInput("only one of OLD and NEW can be standard input")
    if "-" in request.waivers and "-" in (old, new):
        raise BadInput("standard input can be read once, but --waivers and a target name it")
    settle = settling(request, note)
    # One loader parses a file that is the same on both sides only once.
    loader = Loader(request.kubernetes, request.access, request.exclude)
    after = loader.load(new)
    for text in dict.fromkeys(after.notes):
        note(text)
    if not after.entries:
        raise NotFound(f"there is no CustomResourceDefinition in {name_of([new])}")
    before = loader.load_base(old)
    for text in dict.fromkeys(each for each in before.notes if each not in after.notes):
        note(text)
    diff = Diff()
    diff.problems += dict.fromkeys(map(str, before.problems + after.problems))
    base = OtherSide(before)
    subjects = after.crds + _gone(base, after, request, note)
    named = by_name(subjects)
    for name in request.crds:
        if not (fnmatch.filter(named, name) or hiding(name, after.problems)):
            hint = suggestion(name, set(named))
            raise NotFound(f"there is no CRD named {name!r} in {name_of([new])}{hint}")
    crds = [named[name] for name in sorted(filter(request.wants, named))]
    compare = partial(
        _compare, base=base, by_kubectl=not after.image, with_witnesses=with_witnesses
    )
    compared = map_on_all_cores(compare, crds, size_of(chain(*crds)))
    for files, comparison in zip(crds, compared, strict=True):
        diff.add(files, comparison)
    settled = iter(settle(diff.results))
    diff.entries = [
        entry._replace(results=tuple(islice(settled, len(entry.results))))
        if entry.difference.severity
        else entry
        for entry in diff.entries
    ]
    sections = list(Section)
    diff.entries.sort(key=lambda entry: (sections.index(entry.section), urgency(entry.finding)))
    return diff


def _gone(
    base: OtherSide, after: Loaded, request: Request, note: Callable[[str], None]
) -> list[LoadedCrd]:
    absent = base.absent_from([after], request.crds)
    gone = [each for each in absent if not hiding(each.crd.name, after.problems)]
    if gone and base.outgrows([after]):
        note("NEW is one file out of several, so the CRDs that it lacks are left out")
        return []
    return gone


class _Found(NamedTuple):
    """One change to a CRD, in values that can leave a process."""

    whole: Difference
    parts: list[tuple[int, Difference]]
    """In each of its files, by their order."""
    witness: Witness | None


class _Comparison(NamedTuple):
    changes: list[_Found]
    problems: list[str]
    is_judged: bool


def _compare(
    subjects: list[LoadedCrd], base: OtherSide, *, by_kubectl: bool, with_witnesses: bool
) -> _Comparison:
    """Of all the files of one CRD."""
    comparer = Comparer(by_kubectl=by_kubectl)
    found: dict[Change, list[tuple[int, Difference]]] = {}
    problems, is_judged = [], False
    for index, subject in enumerate(subjects):
        references = [each.crd for each in base.counterparts(subject)]
        try:
            differences = comparer.compare(subject.crd, references, subject.kubernetes)
        except Incomparable as error:
            problems.append(one_line(f"{subject.file}: {subject.crd.name}: {error}"))
            continue
        if differences is None:
            if base.obscured_by(subject.crd):
                continue
            differences = [Difference(_ADDED, (subject.crd.variant,), everywhere=True)]
        is_judged = True
        for each in differences:
            plain = replace(each, change=replace(each.change, find_witness=no_witness))
            found.setdefault(each.change, []).append((index, plain))
    wholes = {change: _whole([each for _, each in found[change]], subjects) for change in found}
    worst = sorted(found, key=lambda change: wholes[change].rank)[:MAX_WITNESSES]
    witnesses = {change: change.find_witness() for change in worst if with_witnesses}
    changes = [_Found(wholes[change], found[change], witnesses.get(change)) for change in found]
    return _Comparison(changes, problems, is_judged)


def _whole(parts: list[Difference], subjects: list[LoadedCrd]) -> Difference:
    return replace(
        parts[0],
        variants=merged([variant for part in parts for variant in part.variants]),
        everywhere=len(parts) == len(subjects) and all(part.everywhere for part in parts),
    )


def _result(subject: LoadedCrd, difference: Difference) -> Result:
    outcome = Outcome.FAIL if difference.is_error else Outcome.PASS
    judgement = Judgement(outcome, (difference.as_finding(subject.crd.name),))
    return Result.of_crd(subject, COMPATIBILITY.name, judgement, None)


def _as_json(entry: CrdChange) -> dict[str, Any]:
    difference, change = entry.difference, entry.difference.change
    return {
        "crd": entry.crd,
        "files": list(dict.fromkeys(result.file for result in entry.results)),
        "variants": [
            {"feature_sets": list(each.feature_sets), "profiles": list(each.profiles)}
            for each in difference.variants
        ],
        "impact": change.impact.value,
        "severity": difference.severity and entry.finding.severity,
        "harm": difference.harm,
        "cause": entry.finding.cause,
        "waiver": entry.result.waiver_as_json(entry.finding),
        "rule": change.rule,
        "message": change.message,
        "path": change.path,
        "field": change.field,
        "witness": entry.witness,
    }
