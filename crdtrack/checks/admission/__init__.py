"""`admission`: whether this Kubernetes version would create the CRD, and every reason why not."""

from dataclasses import replace
from functools import lru_cache

from crdtrack.checks import server_view, violations
from crdtrack.checks.admission.advice import advice
from crdtrack.checks.admission.causes import NOT_JUDGED
from crdtrack.checks.admission.names import name_causes
from crdtrack.checks.admission.request import Request
from crdtrack.checks.admission.schemas import schema_causes
from crdtrack.checks.admission.size import size_findings
from crdtrack.checks.admission.versions import version_causes
from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.server_view import TOO_DEEP, judge_decoded
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import eras
from crdtrack.schema.crd import Crd
from crdtrack.schema.objects import changes

_CHANGES = (
    *server_view.CHANGES,
    *violations.CHANGES,
    eras.REVIEW_VERSIONS,
    eras.ATOMIC_SET_ITEMS,
    eras.LIST_KEYS_REQUIRED,
    eras.REQUIRED_DESPITE_DEFAULT,
    eras.OWNERS_DEDUPLICATED,
    eras.NULL_IN_ENUMS,
    eras.ITEMS_NUMBERED,
    *changes.CHANGES,
    *eras.CEL_RELEASES,
)
_SPARED = "The cluster keeps this CRD, but would not create it anew."


@lru_cache
def _era(kubernetes: KubernetesVersion) -> KubernetesVersion:
    return eras.era_of(kubernetes, _CHANGES)


def _judge(given: CheckInput) -> Judgement:
    era = _era(given.kubernetes)
    judgement = judge_decoded(given.crd, era, lambda crd: _judgement(given.crd, crd, era))
    # What keeps the other checks from judging is itself the answer here.
    if judgement.outcome is Outcome.ERROR and TOO_DEEP not in judgement.findings:
        return replace(judgement, outcome=Outcome.FAIL)
    if NOT_JUDGED in (broken := {error.rule for error in judgement.errors}):
        outcome = Outcome.ERROR if len(broken) == 1 else Outcome.FAIL
        return Judgement(outcome, judgement.findings, complete=False)
    return judgement


def _judgement(written: Crd, decoded: Crd, era: KubernetesVersion) -> Judgement:
    request = Request(written, decoded, era)
    findings, complete = _causes(request)
    if findings and "uid" in request.metadata:
        lasting, complete = _causes(replace(request, is_new=False))
        still_refused = set(lasting)
        findings = lasting + [spared(found) for found in findings if found not in still_refused]
    findings += size_findings(request)
    refused = any(finding.severity is Severity.ERROR for finding in findings)
    findings += advice(request)
    return Judgement(Outcome.FAIL if refused else Outcome.PASS, tuple(findings), complete)


def _causes(request: Request) -> tuple[list[Finding], bool]:
    """What the server would list, and whether it got through all its stages."""
    in_schemas, complete = schema_causes(request)
    causes = [*name_causes(request), *version_causes(request)]
    if "conversion" in request.spec:
        from crdtrack.checks.admission.conversion import conversion_causes

        causes += conversion_causes(request)
    return list(dict.fromkeys(causes + in_schemas)), complete


def spared(cause: Finding) -> Finding:
    """A cause that applies to creation only, as a warning for a CRD that exists already."""
    return replace(cause, severity=Severity.WARNING, message=f"{_SPARED} {cause.message}")


def is_spared(finding: Finding) -> bool:
    return finding.message.startswith(_SPARED)


CHECK = Check(
    name="admission",
    version=2,
    summary="The API server would create the CRD.",
    behaviour=lambda kubernetes: str(_era(kubernetes)),
    judge=_judge,
)
