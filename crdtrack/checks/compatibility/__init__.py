"""Does anything that worked under the old CRD fail, lose data or change meaning under the new?

`comparison` pairs files by variant, `definition` compares two CRDs, `upgrade` asks whether the
server lets one replace the other, and `schemas` walks their schemas. A suspicion is dropped when it
is disproved (`narrowing`, `proofs`), and is a break when arithmetic or an example bears it out
(`examples`, `witnesses`). Otherwise it stays undecided.
"""

from crdtrack.checks.admission import CHECK as ADMISSION
from crdtrack.checks.base import Check, CheckInput, Reference
from crdtrack.checks.compatibility.comparison import (
    CHANGES,
    MAX_WITNESSES,
    Comparer,
    Difference,
    Incomparable,
    Rank,
    describe,
)
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema.eras import era_of

# What lay under a field, version or CRD that is gone or retyped was not compared.
_HIDING_RULES = (
    "crd-removed",
    "version-removed",
    "field-removed",
    "field-constrained",
    "type-changed",
    "unknown-fields-pruned",
)


def _judge(given: CheckInput) -> Judgement:
    try:
        comparer = Comparer(by_kubectl=given.is_plain_file, with_admission=True)
        differences = comparer.compare(given.crd, given.references, given.kubernetes)
    except Incomparable as error:
        return Judgement(Outcome.ERROR, (error.finding,), complete=False)
    if differences is None:
        message = "The CRD is new, so there is nothing to compare it with."
        return Judgement(Outcome.SKIP, (Finding("new-crd", Severity.WARNING, message),))
    harms = [each for each in differences if each.severity]
    findings = tuple(_finding(each, index < MAX_WITNESSES) for index, each in enumerate(harms))
    errors = [each.change.rule for each in harms if each.is_error]
    complete = not any(rule in _HIDING_RULES for rule in errors)
    return Judgement(Outcome.FAIL if errors else Outcome.PASS, findings, complete)


def _finding(difference: Difference, with_witness: bool) -> Finding:
    change = difference.change
    message = change.message
    if not difference.everywhere:
        message = f"In {describe(difference.variants)}: {message}"
    if difference.rank is Rank.CANNOT_UPGRADE:
        message += " This is a warning, since such clusters cannot upgrade."
    severity = difference.severity or Severity.WARNING
    witness = change.find_witness() if with_witness else None
    return Finding(change.rule, severity, message, change.path, change.field, witness)


CHECK = Check(
    name="compatibility",
    version=2 + ADMISSION.version,
    summary="Whatever worked under the old CRD still works, keeps its data and means the same.",
    behaviour=lambda kubernetes: f"{era_of(kubernetes, CHANGES)}/{ADMISSION.behaviour(kubernetes)}",
    judge=_judge,
    reference=Reference.AGAINST,
    judges_absence=True,
)
