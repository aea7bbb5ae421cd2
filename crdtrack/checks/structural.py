"""`structural`: every violation that the API server lists, at the server's own field paths."""

from crdtrack.checks import server_view, violations
from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.server_view import (
    PlacedSchema,
    judge_decoded,
    must_be_structural,
    per_version_schemas,
    placed_schemas,
)
from crdtrack.checks.violations import UNSUPPORTED_KEYWORD, Violation, find_violations
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import eras
from crdtrack.schema.crd import V1BETA1, Crd

_CHANGES = frozenset(
    {
        *server_view.CHANGES,
        *violations.CHANGES,
        eras.CONDITION_PER_VERSION,
        eras.CONDITION_NEEDS_PRUNING,
    }
)


def _judge(given: CheckInput) -> Judgement:
    era = eras.era_of(given.kubernetes, _CHANGES)
    return judge_decoded(given.crd, era, lambda crd: _judgement(crd, era, given.kubernetes_assumed))


def _judgement(crd: Crd, era: KubernetesVersion, assumed: bool) -> Judgement:
    if era < eras.STRUCTURAL_SCHEMAS:
        return _skip("not-applicable", "Kubernetes before 1.15 has no structural schemas.")
    if not placed_schemas(crd):
        return _skip("no-schema", "The CRD has no schema to judge; add an `openAPIV3Schema`.")
    listed = _listed_violations(crd, era)
    findings = [violation.as_finding(placed) for placed, violation in listed]
    findings += _pruning(crd, era, assumed)
    bare = [version.name for version in crd.versions if version.served and version.schema is None]
    if any(finding.severity is Severity.ERROR for finding in findings):
        hides_others = any(violation.rule == UNSUPPORTED_KEYWORD for _, violation in listed)
        return Judgement(Outcome.FAIL, tuple(findings), complete=not (hides_others or bare))
    if bare:
        return _skip("no-schema", f"Version {bare[0]} has no schema; add an `openAPIV3Schema`.")
    return Judgement(Outcome.PASS, tuple(findings))


def _listed_violations(crd: Crd, era: KubernetesVersion) -> list[tuple[PlacedSchema, Violation]]:
    """The causes of the server's refusal, or else the NonStructuralSchema condition."""
    found = _violations_in(placed_schemas(crd), era)
    unsupported = [pair for pair in found if pair[1].rule == UNSUPPORTED_KEYWORD]
    refused = any(violation.always_refused for _, violation in found)
    if not found or refused or not crd.versions or must_be_structural(crd):
        return [
            (placed, violation._replace(field="") if violation.is_schema_keyword else violation)
            for placed, violation in found
        ]
    if unsupported:
        # The condition then names no field, and lists nothing else.
        return [
            (placed._replace(field=""), violation._replace(field=""))
            for placed, violation in unsupported
        ]
    return _violations_in(_condition_layout(crd, era), era)


def _condition_layout(crd: Crd, era: KubernetesVersion) -> list[PlacedSchema]:
    if era >= eras.CONDITION_PER_VERSION:
        return per_version_schemas(crd)
    if era >= eras.MAP_TYPES or crd.shared_schema is not None:
        return placed_schemas(crd)
    names = [version.name for version in crd.versions if version.schema is not None]
    return [
        placed._replace(field=f"spec.version[{name}].schema.openAPIV3Schema")
        for name, placed in zip(names, per_version_schemas(crd), strict=True)
    ]


def _violations_in(
    schemas: list[PlacedSchema], era: KubernetesVersion
) -> list[tuple[PlacedSchema, Violation]]:
    return [(placed, found) for placed in schemas for found in find_violations(placed.schema, era)]


def _pruning(crd: Crd, era: KubernetesVersion, assumed: bool) -> list[Finding]:
    if era < eras.CONDITION_NEEDS_PRUNING or not crd.preserves_unknown_fields:
        return []
    # Most servers that take v1beta1 do not mind, so a guess at the version must not fail it.
    severity = Severity.WARNING if assumed and crd.api_version == V1BETA1 else Severity.ERROR
    message = (
        "From Kubernetes 1.20 a CRD that preserves unknown fields counts as not structural; "
        "set `spec.preserveUnknownFields: false`."
    )
    return [
        Finding("unknown-fields-preserved", severity, message, "", "spec.preserveUnknownFields")
    ]


def _skip(rule: str, message: str) -> Judgement:
    return Judgement(Outcome.SKIP, (Finding(rule, Severity.WARNING, message),), complete=False)


CHECK = Check(
    name="structural",
    version=3,
    summary="The API server finds the schema structural.",
    behaviour=lambda kubernetes: str(eras.era_of(kubernetes, _CHANGES)),
    judge=_judge,
)
