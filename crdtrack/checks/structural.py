"""The `structural` check."""

from crdtrack.checks.base import Check, CheckInput
from crdtrack.model.results import Finding, Judgement, Outcome, Severity


def _judge(given: CheckInput) -> Judgement:
    schemas = [version.schema for version in given.crd.versions if version.schema is not None]
    if not schemas:
        return Judgement(Outcome.SKIP, (Finding("no-schema", Severity.WARNING, "No schema."),))
    if all(schema.get("type") == "object" for schema in schemas):
        return Judgement(Outcome.PASS)
    return Judgement(Outcome.FAIL, (Finding("type-missing", Severity.ERROR, "No root type."),))


STRUCTURAL = Check("structural", 1, "The schema is structural", lambda _: "any", _judge)
