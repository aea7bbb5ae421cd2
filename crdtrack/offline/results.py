"""What `crdtrack check` reports."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from crdtrack.model.causes import judgement_with_causes
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity, Variant, regraded
from crdtrack.model.waivers import FileWaiver
from crdtrack.offline.loaded import LoadedCrd, Problem

NOT_COMPARED = "not-compared"


class Result(NamedTuple):
    """One check on one CRD; or, with no CRD and no check, a file that could not be read."""

    file: str
    judgement: Judgement
    operator: str | None = None
    version: str | None = None
    crd: str | None = None
    variant: Variant = Variant()
    check: str | None = None
    kubernetes: KubernetesVersion | None = None
    origin: LoadedCrd | Problem | None = None
    preexisting: frozenset[Finding] = frozenset()
    """The findings that the base has too."""
    waivers: Mapping[Finding, FileWaiver] = MappingProxyType({})

    @classmethod
    def of_problem(cls, problem: Problem, version: str | None) -> "Result":
        judgement = not_judged("unreadable", problem.message)
        return cls(problem.file, judgement, problem.operator, version, origin=problem).graded({})

    @classmethod
    def of_crd(
        cls, subject: LoadedCrd, check: str, judgement: Judgement, version: str | None
    ) -> "Result":
        crd, version = subject.crd, subject.source.version or version
        where = subject.file, judgement, subject.operator, version, crd.name, crd.variant
        return cls(*where, check=check, kubernetes=subject.kubernetes, origin=subject)

    @property
    def outcome(self) -> Outcome:
        """The check's outcome, unless all its errors are accepted."""
        judged, errors = self.judgement.outcome, self.judgement.errors
        if not errors or not all(map(self.accepts, errors)):
            return judged
        # To accept that something could not be judged does not make it a pass.
        return Outcome.PASS if judged is Outcome.FAIL else Outcome.SKIP

    @property
    def is_gone(self) -> bool:
        """Only the other side has the CRD, and `file` is where it has it."""
        is_absent = isinstance(self.origin, LoadedCrd) and self.origin.crd.is_absent
        return is_absent and self.check == "compatibility"

    def graded(self, severities: Mapping[str, Severity]) -> "Result":
        """As it is reported: each finding has a cause, and the severity that the user set."""
        judgement = judgement_with_causes(self.judgement, self.crd or self.file)
        if not severities:
            return self._replace(judgement=judgement)
        judgement = regraded(judgement, severities)
        pairs = zip(self.judgement.findings, judgement.findings, strict=True)
        preexisting = frozenset(new for old, new in pairs if old in self.preexisting)
        return self._replace(judgement=judgement, preexisting=preexisting)

    def accepts(self, finding: Finding) -> bool:
        return finding in self.preexisting or finding in self.waivers

    def line_of(self, finding: Finding) -> int | None:
        """Costs a second pass over the file."""
        if isinstance(self.origin, Problem):
            return self.origin.line
        if self.origin is None or self.is_gone or not self.origin.has_lines:
            return None
        return self.origin.line_of(finding.field)

    def as_json(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "operator": self.operator,
            "version": self.version,
            "crd": self.crd,
            "variant": {
                "feature_sets": list(self.variant.feature_sets),
                "profiles": list(self.variant.profiles),
            },
            "check": self.check,
            "kubernetes": str(self.kubernetes) if self.kubernetes else None,
            "outcome": self.outcome.value,
            "complete": self.judgement.complete,
            "findings": [self._finding_as_json(finding) for finding in self.judgement.findings],
        }

    def _finding_as_json(self, finding: Finding) -> dict[str, Any]:
        return {
            "rule": finding.rule,
            "severity": finding.severity.value,
            "message": finding.message,
            "path": finding.path,
            "field": finding.field,
            "object": finding.object,
            "cause": finding.cause,
            "harm": finding.harm,
            "line": self.line_of(finding),
            "witness": finding.witness,
            "preexisting": finding in self.preexisting,
            "waiver": self.waiver_as_json(finding),
        }

    def waiver_as_json(self, finding: Finding) -> dict[str, Any] | None:
        if (waiver := self.waivers.get(finding)) is None:
            return None
        return {"reason": waiver.reason, "until": waiver.until and waiver.until.isoformat()}


def not_judged(rule: str, message: str) -> Judgement:
    return Judgement(Outcome.ERROR, (Finding(rule, Severity.ERROR, message),), complete=False)
