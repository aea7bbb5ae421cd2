"""The `explain` check."""

from crdtrack.checks.base import Check, CheckInput
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity


def _behaviour(kubernetes: KubernetesVersion) -> str:
    return "1.16" if kubernetes >= KubernetesVersion(1, 16, 0) else "1.14"


def _judge(given: CheckInput) -> Judgement:
    causes = []
    if not all((version.schema or {}).get("description") for version in given.crd.versions):
        causes.append(Finding("no-description", Severity.ERROR, "No description."))
    if _behaviour(given.kubernetes) == "1.16" and given.crd.preserves_unknown_fields:
        causes.append(Finding("unknown-fields-preserved", Severity.ERROR, "Fields are preserved."))
    return Judgement(Outcome.FAIL if causes else Outcome.PASS, tuple(causes))


EXPLAIN = Check("explain", 1, "`oc explain` shows a description", _behaviour, _judge)
