"""What `crdtrack check` reports."""

from dataclasses import dataclass, field
from typing import Any

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Judgement, Variant


@dataclass(frozen=True)
class Result:
    """One check on one CRD; or, with no CRD and no check, a file that could not be read."""

    file: str
    judgement: Judgement
    operator: str | None = None
    version: str | None = None
    crd: str | None = None
    variant: Variant = field(default_factory=Variant)
    check: str | None = None
    kubernetes: KubernetesVersion | None = None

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
            "outcome": self.judgement.outcome.value,
            "complete": self.judgement.complete,
            "findings": [
                {
                    "rule": finding.rule,
                    "severity": finding.severity.value,
                    "message": finding.message,
                    "path": finding.path,
                    "field": finding.field,
                }
                for finding in self.judgement.findings
            ],
        }
