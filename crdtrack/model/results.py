"""What a check says about a CRD, and the variants of it that this applies to."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"


class Harm(StrEnum):
    """What a change to a CRD hurts, worst first."""

    UPGRADE = "upgrade"
    STORED_DATA = "stored-data"
    """Existing objects lose values, or come to mean something else."""
    EDITS = "edits"
    """Existing objects stay whole, but some updates of them are refused."""
    NEW_OBJECTS = "new-objects"
    """Existing objects stay editable, but could not be created again."""


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    SKIP = "skip"
    ERROR = "error"


@dataclass(frozen=True)
class Variant:
    """The feature sets and cluster profiles that a file applies to, sorted. Empty means all."""

    feature_sets: tuple[str, ...] = ()
    profiles: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "; ".join(", ".join(names) for names in (self.feature_sets, self.profiles) if names)


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    """What is wrong and how to mend it."""
    path: str = ""
    """As `explain` spells it (`spec.replicas`); empty for the resource itself."""
    field: str = ""
    """As the API server spells it."""
    witness: dict[str, Any] | None = dataclasses.field(default=None, compare=False)
    """For a break, an object that the old CRD takes whole and the new one rejects or prunes."""
    object: str | None = None
    """The custom resource that it is about, as `NAMESPACE/NAME`."""
    cause: str = dataclasses.field(default="", compare=False)
    """Shared by the findings that are one change. A check may leave it to `with_causes`."""
    harm: Harm | None = dataclasses.field(default=None, compare=False)
    usual_severity: Severity | None = dataclasses.field(default=None, compare=False)
    """The check's own, if a setting gave the rule another."""


@dataclass(frozen=True)
class Judgement:
    """One check's answer for one CRD. A `skip` or an `error` has a finding that says why."""

    outcome: Outcome
    findings: tuple[Finding, ...] = ()
    complete: bool = True
    """False when an error may hide others, so that a path without findings proves nothing."""

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.severity is Severity.ERROR)


def regraded(judgement: Judgement, severities: Mapping[str, Severity]) -> Judgement:
    """With these severities for their rules, and the check's own for all others."""
    if judgement.outcome not in (Outcome.PASS, Outcome.FAIL):
        return judgement

    def graded(finding: Finding) -> Finding:
        usual = finding.usual_severity or finding.severity
        severity = severities.get(finding.rule, usual)
        if severity is finding.severity:
            return finding
        usual_severity = None if severity is usual else usual
        return dataclasses.replace(finding, severity=severity, usual_severity=usual_severity)

    findings = tuple(map(graded, judgement.findings))
    fails = any(finding.severity is Severity.ERROR for finding in findings)
    return Judgement(Outcome.FAIL if fails else Outcome.PASS, findings, judgement.complete)


DEFAULT_FEATURE_SET = "Default"
DEFAULT_PROFILE = "self-managed-high-availability"


def overlap(one: Variant, other: Variant) -> Variant | None:
    """Where both apply, if anywhere."""
    feature_sets = _shared(one.feature_sets, other.feature_sets)
    profiles = _shared(one.profiles, other.profiles)
    return None if feature_sets is None or profiles is None else Variant(feature_sets, profiles)


def cover(variants: Collection[Variant], others: Iterable[Variant]) -> bool:
    rest = [other for other in others if other not in variants]
    return not (rest and uncovered(variants, rest))


def uncovered(variants: Collection[Variant], others: Iterable[Variant]) -> list[Variant]:
    """Where one of `others` applies and none of `variants` does.

    "All" has no closed list. It stands for the default, and for the names that `variants` use.
    """
    if not variants:
        return list(dict.fromkeys(others))
    feature_sets = {DEFAULT_FEATURE_SET}.union(*(variant.feature_sets for variant in variants))
    profiles = {DEFAULT_PROFILE}.union(*(variant.profiles for variant in variants))
    gaps: dict[str, set[str]] = {}
    for other in others:
        for feature_set in other.feature_sets or feature_sets:
            applying = [v for v in variants if not v.feature_sets or feature_set in v.feature_sets]
            lacking = set(other.profiles or profiles).difference(*(v.profiles for v in applying))
            if lacking and all(v.profiles for v in applying):
                gaps.setdefault(feature_set, set()).update(lacking)
    merged: dict[tuple[str, ...], list[str]] = {}
    for feature_set in sorted(gaps):
        merged.setdefault(tuple(sorted(gaps[feature_set])), []).append(feature_set)
    return [Variant(tuple(names), in_profiles) for in_profiles, names in merged.items()]


def _shared(names: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...] | None:
    if not (names and others):
        return names or others
    return tuple(name for name in names if name in others) or None
