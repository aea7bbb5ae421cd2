"""`explain`: whether `oc explain` shows a description of the resource, and if not, why."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from crdtrack.checks import publishing, server_view, violations
from crdtrack.checks.base import Check, CheckInput
from crdtrack.checks.publishing import SHOWS_NOTHING, find_obstacles, unpruned
from crdtrack.checks.server_view import (
    PlacedSchema,
    every_node,
    judge_decoded,
    placed_schemas,
    unserved_api,
)
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.schema import eras
from crdtrack.schema.crd import V1, V1BETA1, Crd, Version
from crdtrack.schema.walk import Node, Role

_CHANGES = frozenset({*server_view.CHANGES, *violations.CHANGES, *publishing.CHANGES})
_VERSION_NAME = re.compile(r"v([0-9]{1,18})(?:(alpha|beta)([0-9]{1,18}))?")
_STABILITY = (None, "beta", "alpha")
_NO_DESCRIPTION = "no-description"


def judge_version(name: str, given: CheckInput) -> Judgement:
    """For `explain --api-version`. Without a name, for the version that it shows by default."""
    era = eras.era_of(given.kubernetes, _CHANGES)
    unserved = unserved_api(given.crd, era)
    if unserved and given.crd.api_version in (V1, V1BETA1):
        finding = replace(unserved, message=f"{SHOWS_NOTHING}: {unserved.message}")
        return Judgement(Outcome.FAIL, (finding,), complete=False)
    return judge_decoded(given.crd, era, lambda crd: _judgement(crd, name, era))


def served_versions(crd: Crd) -> list[Version]:
    """The preferred one first."""
    return sorted((version for version in crd.versions if version.served), key=_priority)


def _judgement(crd: Crd, name: str, era: KubernetesVersion) -> Judgement:
    served = sorted(served_versions(crd), key=lambda version: version.name != name)
    if not served:
        message = f"{SHOWS_NOTHING}: no version is served; set `served: true` on one."
        finding = Finding("no-served-version", Severity.ERROR, message, field="spec.versions")
        return Judgement(Outcome.FAIL, (finding,), complete=False)

    preferred, *others = served
    schemas = placed_schemas(crd)
    found = {placed.field: find_obstacles(crd, placed, era) for placed in schemas}
    hidden_by = [*unpruned(crd, era), *(one for each in found.values() for one in each.for_all)]

    def causes(version: Version) -> list[Finding]:
        placed = _schema_of(version, schemas)
        if placed is None:
            return [_no_schema(version)]
        return found[placed.field].for_this + _no_description(placed)

    shown = _schema_of(preferred, schemas)
    errors = hidden_by + causes(preferred)
    warnings = [
        _demoted(finding, version)
        for version in others
        if shown is None or _schema_of(version, schemas) is not shown
        for finding in causes(version)
    ]
    if shown:
        warnings += _undescribed_fields(shown)
    published = all(finding.rule == _NO_DESCRIPTION for finding in errors)
    return Judgement(Outcome.FAIL if errors else Outcome.PASS, (*errors, *warnings), published)


def _priority(version: Version) -> tuple[int, int, int, str]:
    """Kubernetes prefers stable to beta to alpha, then higher numbers; other names come last."""
    match = _VERSION_NAME.fullmatch(version.name)
    if not match:
        return len(_STABILITY), 0, 0, version.name
    return _STABILITY.index(match[2]), -int(match[1]), -int(match[3] or 0), ""


def _schema_of(version: Version, schemas: list[PlacedSchema]) -> PlacedSchema | None:
    if version.schema is None:
        return None
    # Equal schemas of a v1 CRD are kept once.
    return next((placed for placed in schemas if placed.schema is version.schema), schemas[0])


def _no_schema(version: Version) -> Finding:
    message = (
        f"{SHOWS_NOTHING}: version {version.name} has no schema; "
        "add an `openAPIV3Schema` with a description."
    )
    return Finding("no-schema", Severity.ERROR, message)


def _no_description(placed: PlacedSchema) -> list[Finding]:
    if placed.schema.get("description", "").strip():
        return []
    message = (
        "`oc explain` shows no description: the resource has none; "
        "add `description` at the root of its schema."
    )
    return [Finding(_NO_DESCRIPTION, Severity.ERROR, message, field=f"{placed.field}.description")]


def _demoted(finding: Finding, version: Version) -> Finding:
    message = f"With --api-version {version.name}: {finding.message}"
    return replace(finding, severity=Severity.WARNING, message=message)


def _undescribed_fields(placed: PlacedSchema) -> Iterator[Finding]:
    for node in every_node(placed.schema):
        if node.role is not Role.PROPERTY or _is_described(node) or node.is_in_junctor():
            continue
        # The server describes a resource's own fields itself.
        if not any(map(Node.is_resource_field, node.lineage())):
            message = "The field has no description; add one."
            field = f"{placed.field}{node.field}.description"
            yield Finding("field-undescribed", Severity.WARNING, message, node.path, field)


def _is_described(node: Node) -> bool:
    """`explain` describes an array or a map by its elements too."""
    if node.schema.get("description", "").strip():
        return True
    element = node.item() or node.map_value()
    return element is not None and _is_described(element)


CHECK = Check(
    name="explain",
    version=3,
    summary="`oc explain` shows a description of the resource.",
    behaviour=lambda kubernetes: str(eras.era_of(kubernetes, _CHANGES)),
    judge=partial(judge_version, ""),
)
