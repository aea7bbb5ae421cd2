"""CEL rules that compile when the CRD is created, and not when an object meets them.

The server admits a rule by the type that the schema declares. When it runs one, a resource's
`apiVersion` and `kind` are plain strings, and its `metadata` has nothing but two names.
"""

from collections.abc import Iterator
from typing import Any

from crdtrack.cel.compiler import compile_expression
from crdtrack.cel.environment import for_stored_rules
from crdtrack.cel.schemas import SchemaType, schema_type
from crdtrack.cel.syntax import CompileError, excerpt
from crdtrack.model.results import Finding, Severity
from crdtrack.schema.crd import VALIDATIONS
from crdtrack.schema.eras import NEWEST
from crdtrack.schema.walk import Node

# Only the type of `self` is in question. Whether a library is there yet is for `admission`.
_ENVIRONMENT = for_stored_rules(NEWEST)
_MEND = (
    "declare the resource's `apiVersion`, `kind`, `metadata.name` and `metadata.generateName` "
    "as strings, and the server keeps the types that you declare."
)


def unrunnable_rules(node: Node, resource: Node, root_field: str) -> Iterator[Finding]:
    """`node` has rules, and lies in the `apiVersion`, `kind` or `metadata` of `resource`."""
    declared, seen = schema_type(node.schema, _ENVIRONMENT), _type_when_run(node, resource)
    # The server runs no rule at or below a value without a type.
    is_reached = all(schema_type(above.schema, _ENVIRONMENT) for above in resource.lineage())
    if not (declared and seen and is_reached):
        return
    for index, rule in enumerate(node.schema[VALIDATIONS]):
        if (error := _error(rule, seen)) and not _error(rule, declared):
            message = (
                f"The rule {excerpt(rule['rule'], error.at)} no longer compiles when an object "
                f"meets it, so every object that has this field is refused; {_MEND}"
            )
            field = f"{root_field}{node.field}.{VALIDATIONS}[{index}].rule"
            yield Finding("rule-unrunnable", Severity.ERROR, message, node.path, field)


def _type_when_run(node: Node, resource: Node) -> SchemaType | None:
    if node is resource or node.parent is None:
        return schema_type(resource.schema, _ENVIRONMENT, is_resource=True)
    outer = _type_when_run(node.parent, resource)
    return outer and outer.property(node.name)


def _error(rule: dict[str, Any], self_type: SchemaType) -> CompileError | None:
    is_optional = bool(rule.get("optionalOldSelf"))
    try:
        compile_expression(rule.get("rule", ""), self_type, _ENVIRONMENT, is_optional)
    except CompileError as error:
        return error
    return None
