"""Giving a rule another severity than its check does: `--error` and `--warn`."""

from collections.abc import Collection, Mapping

from crdtrack.checks.base import Check
from crdtrack.checks.compatibility.changes import MENDS
from crdtrack.model.errors import BadInput
from crdtrack.model.results import Severity, regraded
from crdtrack.model.text import did_you_mean

_UNREADABLE = "undecodable api-not-served"
_STRUCTURAL = f"""
    {_UNREADABLE} type-missing items-missing root-not-object root-is-map implicit-field-type
    metadata-overspecified embedded-not-object embedded-is-map embedded-without-fields
    int-or-string-conflict keyword-in-junctor metadata-in-junctor undeclared-in-junctor
    pattern-invalid unsupported-keyword unknown-fields-preserved no-schema
"""
_RULES = {
    "admission": f"""
        {_STRUCTURAL} name-mismatch name-missing name-invalid group-invalid group-protected
        scope-invalid label-invalid annotation-invalid finalizer-invalid owner-invalid too-large
        version-name-invalid version-duplicated version-mismatch storage-version
        shared-and-per-version per-version-identical deprecation-warning-invalid
        scale-path-invalid printer-column-invalid selectable-field-invalid conversion-invalid
        webhook-invalid review-versions-invalid schema-missing type-unknown root-nullable
        root-keyword-with-status unique-items enum-null properties-and-map embedded-in-metadata
        list-type-invalid map-type-invalid list-keys-invalid list-key-optional list-items-invalid
        default-forbidden default-invalid default-pruned cel-rule-invalid cel-malformed
        cel-invalid cel-too-new cel-cost cel-total-cost cel-untyped cel-old-self content-pruned
        unknown-key server-refused update-refused server-warning
    """,
    "structural": _STRUCTURAL,
    "explain": f"""
        {_UNREADABLE} no-description no-schema no-served-version not-structural type-unknown
        unknown-fields-preserved root-preserves-unknown-fields array-unparsable field-undescribed
    """,
    "serving": """
        name-clash not-established required-undeclared bound-outside-format bounds-contradict
        enum-unusable too-large-to-apply server-side-apply-refused ca-bundle-invalid
        nothing-served column-points-nowhere scale-points-nowhere status-undeclared name-repeated
    """,
    "compatibility": " ".join(MENDS),
    "objects": """
        object-rejected object-status-rejected object-pruned object-unserved object-defaulted
        object-invalid-when-converted
    """,
    "fidelity": """
        keyword-lost keyword-added keyword-changed field-lost field-added schema-lost
        schema-added version-lost version-added setting-changed
    """,
    "bundle": "owned-crd-missing owned-api-missing",
    "expect": """
        field-missing field-present keyword-missing keyword-differs keyword-present
        required-differs enum-differs description-differs rule-missing example-accepted
        example-rejected rejected-elsewhere example-pruned message-differs stored-differs
        no-status-subresource definition-differs version-not-served no-schema tests-not-run
    """,
}
RULES = {check: frozenset(rules.split()) for check, rules in _RULES.items()}
"""By check, the rules that a pass or a failure can have."""
_KNOWN = frozenset[str]().union(*RULES.values())


def severities_of(errors: Collection[str], warnings: Collection[str]) -> dict[str, Severity]:
    """A misspelt rule is refused, or what was meant to fail would go on passing."""
    for rule in (*errors, *warnings):
        if rule not in _KNOWN:
            hint = did_you_mean(rule, sorted(_KNOWN))
            raise BadInput(f"there is no rule {rule[:60]!r} whose severity can be set{hint}")
        if rule in errors and rule in warnings:
            raise BadInput(f"the rule {rule} cannot be both an error and a warning")
    return dict.fromkeys(errors, Severity.ERROR) | dict.fromkeys(warnings, Severity.WARNING)


def with_severities(check: Check, severities: Mapping[str, Severity]) -> Check:
    """They count among its settings, so results from before they changed are not comparable."""
    own = severities_for(check.name, severities)
    if not own:
        return check
    stated = (f"{rule}={severity}" for rule, severity in sorted(own.items()))
    return check._replace(
        judge=lambda given: regraded(check.judge(given), own),
        settings=" ".join([check.settings, *stated]),
    )


def severities_for(check: str, severities: Mapping[str, str]) -> dict[str, Severity]:
    rules = RULES.get(check.partition(":")[0], frozenset())
    return {rule: Severity(each) for rule, each in severities.items() if rule in rules}
