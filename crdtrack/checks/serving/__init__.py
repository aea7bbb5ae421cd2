"""`serving`: once the CRD is created, is it served, can people apply it, and can they use it?"""

from crdtrack.checks import server_view
from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.per_version import merged, schema_field
from crdtrack.checks.serving.installing import CA_BUNDLE_CHECKED, installing_findings
from crdtrack.checks.serving.names import name_findings
from crdtrack.checks.serving.pointers import pointer_findings
from crdtrack.checks.serving.values import value_findings
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import eras
from crdtrack.schema.crd import Crd, Version
from crdtrack.schema.objects import changes

_CHANGES = frozenset({*server_view.CHANGES, *changes.CHANGES, CA_BUNDLE_CHECKED})


def _judge(given: CheckInput) -> Judgement:
    era = eras.era_of(given.kubernetes, _CHANGES)
    return server_view.judge_decoded(given.crd, era, lambda crd: _judgement(given, crd, era))


def _judgement(given: CheckInput, decoded: Crd, era: KubernetesVersion) -> Judgement:
    served = [version for version in decoded.versions if version.served]
    findings = [
        *name_findings(decoded, given.neighbours),
        *merged(_in_versions(decoded, served, era), among=served),
        *installing_findings(given.crd, decoded, era),
    ]
    if not served:
        message = "No version is served, so nobody can read or write an object; serve one."
        findings.append(Finding("nothing-served", Severity.WARNING, message, field="spec.versions"))
    findings.sort(key=lambda finding: finding.severity)
    fails = any(finding.severity is Severity.ERROR for finding in findings)
    return Judgement(Outcome.FAIL if fails else Outcome.PASS, tuple(findings))


def _in_versions(
    crd: Crd, served: list[Version], era: KubernetesVersion
) -> list[tuple[Version, Finding]]:
    prunes = era >= eras.STRUCTURAL_SCHEMAS and not crd.preserves_unknown_fields
    found = []
    for version in served:
        findings = list(pointer_findings(crd, version, prunes=prunes))
        if version.schema:
            field = schema_field(crd, version)
            findings += value_findings(version.schema, field, era, prunes)
        found += [(version, finding) for finding in findings]
    return found


CHECK = Check(
    name="serving",
    version=1,
    summary="The CRD would be served, and people can apply it and use each of its fields.",
    behaviour=lambda kubernetes: str(eras.era_of(kubernetes, _CHANGES)),
    judge=_judge,
    needs_neighbours=True,
)
