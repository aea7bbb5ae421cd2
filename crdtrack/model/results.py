"""What a check says about a CRD."""

import dataclasses
from collections.abc import Mapping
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
