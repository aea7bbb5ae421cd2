"""The stages in which the server judges a schema. Each runs only if the one before found nothing.

Keywords are always judged. Then come structure, defaults and the compiling of CEL rules.
"""

from collections.abc import Iterator

from crdtrack.checks.admission.causes import cause
from crdtrack.checks.admission.dropped import Dropped, as_compared
from crdtrack.checks.admission.keywords import empty_causes, keyword_causes, root_causes
from crdtrack.checks.admission.request import Demands, Part, Request
from crdtrack.checks.recent import remember_last
from crdtrack.checks.server_view import SCHEMAS_REMEMBERED, nodes_with, uses_extensions
from crdtrack.checks.violations import UNSUPPORTED_KEYWORD, Violation, find_violations
from crdtrack.model.results import Finding
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import VALIDATIONS

_PRESERVE = "spec.preserveUnknownFields"


def schema_causes(request: Request) -> tuple[list[Finding], bool]:
    """The causes, and whether every stage that had something to judge was reached."""
    preserves = request.crd.preserves_unknown_fields
    unpruned_defaults = preserves and _has_allowed_defaults(request)
    needs_structure = (
        request.is_strict or not preserves or unpruned_defaults or uses_extensions(request.crd)
    )
    causes, complete = list(_missing_schemas(request)), True
    if unpruned_defaults or (preserves and request.is_strict):
        message = (
            "A CRD that is v1 or has defaults cannot preserve all unknown fields; remove this, and "
            "set `x-kubernetes-preserve-unknown-fields: true` on the fields that need it."
        )
        causes.append(cause(_PRESERVE, "unknown-fields-preserved", message))
    for part in request.parts:
        if placed := part.schema:
            given = placed.schema, request.demands, _has_status(part, request), needs_structure
            found, finished = _stages(*given, part.empty) if part.empty else _usual_stages(*given)
            causes += [violation.as_finding(placed) for violation in found]
            complete &= finished
    return causes, complete


def _stages(
    schema: Schema, demands: Demands, has_status: bool, needs_structure: bool, empty: list[Dropped]
) -> tuple[list[Violation], bool]:
    found = [
        *root_causes(schema, empty, demands, has_status),
        *keyword_causes(schema, demands),
        *empty_causes(empty),
    ]
    later, finished = (
        _later_stages(schema, empty, demands, found) if needs_structure else ([], True)
    )
    return sorted(found + later), finished


@remember_last(SCHEMAS_REMEMBERED)
def _usual_stages(
    schema: Schema, demands: Demands, has_status: bool, needs_structure: bool
) -> tuple[list[Violation], bool]:
    """For a schema with no empty keyword. A CRD's variants often have the very same one."""
    return _stages(schema, demands, has_status, needs_structure, [])


def _later_stages(
    schema: Schema, empty: list[Dropped], demands: Demands, earlier: list[Violation]
) -> tuple[list[Violation], bool]:
    violations = find_violations(as_compared(schema, empty), demands.era)
    if violations and violations[0].rule == UNSUPPORTED_KEYWORD:
        # Only `$schema` gets this far unnoticed, and the server cannot say where it was.
        return [] if earlier else [violations[0]._replace(field="")], False
    if violations:
        return violations, not (nodes_with(schema, "default") or nodes_with(schema, VALIDATIONS))
    if nodes_with(schema, "default"):
        from crdtrack.checks.admission.defaults import default_causes

        if invalid := list(default_causes(schema, demands)):
            return invalid, not nodes_with(schema, VALIDATIONS)
    if not nodes_with(schema, VALIDATIONS):
        return [], True
    from crdtrack.checks.admission.cel import compiler_causes

    return compiler_causes(schema, earlier, demands), not earlier


def _missing_schemas(request: Request) -> Iterator[Finding]:
    if request.shared.schema:
        return
    prunes = not request.crd.preserves_unknown_fields
    for version in request.versions:
        if not version.schema and (request.is_strict or (prunes and "served" in version.stated)):
            message = "The version has no schema; add `schema.openAPIV3Schema`."
            yield cause(f"{version.field}.schema.openAPIV3Schema", "schema-missing", message)


def _has_allowed_defaults(request: Request) -> bool:
    return request.allows_defaults and any(
        nodes_with(placed.schema, "default") for placed in request.schemas
    )


def _has_status(part: Part, request: Request) -> bool:
    """Whether any version that this part's schema applies to has the status subresource."""
    if part is request.shared:
        deciding = request.parts
    elif any("subresources" in version.stated for version in request.versions):
        name = part.stated.get("name")
        deciding = [next(one for one in request.versions if one.stated.get("name") == name)]
    else:
        deciding = [request.shared]
    return any("status" in one.stated.get("subresources", ()) for one in deciding)
