"""From claims to a judgement. Absence and doubt are never a pass."""

from collections.abc import Iterator
from functools import partial

from crdtrack.checks.base import CheckInput
from crdtrack.checks.catalog import find_check
from crdtrack.checks.expect.claims import Claim, ExampleClaim, FieldClaim, Miss, claims_a_presence
from crdtrack.checks.expect.examples import example_misses
from crdtrack.checks.expect.fields import field_misses
from crdtrack.checks.per_version import merged, schema_field
from crdtrack.checks.server_view import CHANGES, judge_decoded
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import eras
from crdtrack.schema.crd import Crd, Version
from crdtrack.schema.objects import changes

_ADMISSION = find_check("admission")
_CHANGES = (*CHANGES, *changes.CHANGES)

VERSION = 1 + _ADMISSION.version


def behaviour(kubernetes: KubernetesVersion) -> str:
    return f"{eras.era_of(kubernetes, _CHANGES)}/{_ADMISSION.behaviour(kubernetes)}"


def judge(claims: tuple[Claim, ...], version: str, given: CheckInput) -> Judgement:
    if given.crd.is_absent:
        return _unproven("crd-absent", "The CRD is not there, so nothing can be said of it.")
    era = eras.era_of(given.kubernetes, _CHANGES)
    judgement = judge_decoded(given.crd, era, partial(_judge_claims, claims, version, era))
    if judgement.outcome is not Outcome.PASS:
        return judgement
    admission = _ADMISSION.judge(given)
    if admission.errors:
        cause = admission.errors[0].message
        return _unproven("crd-refused", f"The claim holds, but the CRD cannot be created. {cause}")
    return judgement


def _judge_claims(
    claims: tuple[Claim, ...], named: str, era: KubernetesVersion, crd: Crd
) -> Judgement:
    found: list[tuple[Version | None, Miss]] = []
    for claim in claims:
        name = named or _version_of_example(claim)
        versions = [each for each in crd.versions if each.served and name in ("", each.name)]
        if not versions:
            found.append((None, _not_served(claim, name, crd)))
        found += [(each, miss) for each in versions for miss in _misses(claim, crd, each, era)]

    # A failure is evidence, so a mere doubt beside it must not pass for part of it.
    fails = any(not miss.in_doubt for _, miss in found)
    findings = merged(
        [(version, _finding(miss, crd, version, fails)) for version, miss in found],
        among=[each for each in crd.versions if each.served],
    )
    outcome = Outcome.FAIL if fails else Outcome.ERROR if found else Outcome.PASS
    # An expectation is one claim: it cannot be half true at some path.
    return Judgement(outcome, findings, complete=not found)


def _version_of_example(claim: Claim) -> str:
    stated = claim.example.get("apiVersion", "") if isinstance(claim, ExampleClaim) else ""
    return str(stated.partition("/")[2])


def _misses(claim: Claim, crd: Crd, version: Version, era: KubernetesVersion) -> Iterator[Miss]:
    if not version.schema:
        # Without a schema any example is accepted, which is no sign of a fix.
        is_false = claim.exists if isinstance(claim, FieldClaim) else not claims_a_presence(claim)
        message = "There is no schema to hold the claim against; add an `openAPIV3Schema`."
        yield Miss("no-schema", message, in_doubt=not is_false)
    elif isinstance(claim, FieldClaim):
        yield from field_misses(claim, version.schema, prunes=not crd.preserves_unknown_fields)
    else:
        yield from example_misses(claim, crd, version, era)


def _not_served(claim: Claim, name: str, crd: Crd) -> Miss:
    served = ", ".join(each.name for each in crd.versions if each.served)
    message = (
        f"Version {name} is not served, only {served}; serve it, or name another."
        if served
        else "No version is served; set `served: true` on one."
    )
    return Miss("version-not-served", message, in_doubt=not claims_a_presence(claim))


def _finding(miss: Miss, crd: Crd, version: Version | None, fails: bool) -> Finding:
    severity = Severity.WARNING if fails and miss.in_doubt else Severity.ERROR
    field = schema_field(crd, version) + miss.field if version else "spec.versions"
    return Finding(miss.rule, severity, miss.message, miss.path, field)


def _unproven(rule: str, message: str) -> Judgement:
    return Judgement(Outcome.ERROR, (Finding(rule, Severity.ERROR, message),), complete=False)
