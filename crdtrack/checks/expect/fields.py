"""Judging a claim about a field, in one version's schema."""

from collections.abc import Iterator
from typing import NamedTuple

from crdtrack.checks.expect.claims import ELEMENTS, FieldClaim, Miss
from crdtrack.model.text import did_you_mean
from crdtrack.schema.crd import EMBEDDED, INT_OR_STRING, PRESERVE, VALIDATIONS, Schema
from crdtrack.schema.objects.scalars import search
from crdtrack.schema.objects.values import identity, keyword_identity, shown
from crdtrack.schema.walk import RESOURCE_FIELDS, Node, Role

_FLAGS = (
    *("nullable", "exclusiveMinimum", "exclusiveMaximum", "uniqueItems"),
    *(EMBEDDED, INT_OR_STRING, PRESERVE),
)
"""Keywords for which false is the same as no keyword at all."""


class _Reached(NamedTuple):
    """How far a path could be followed."""

    node: Node
    rest: str


def field_misses(claim: FieldClaim, schema: Schema, *, prunes: bool) -> Iterator[Miss]:
    place = _follow(Node(schema), claim.path)
    path = claim.path.replace(ELEMENTS, "")
    subject = claim.path or "The resource"
    if not claim.exists:
        if not place.rest:
            yield Miss("field-present", f"{subject} exists; remove it.", path, place.node.field)
        elif doubt := _doubt_of_absence(place, prunes):
            message = f"{subject} cannot be called absent: {doubt}."
            yield Miss("absence-unproven", message, path, place.node.field, in_doubt=True)
    elif place.rest:
        yield Miss("field-missing", _missing(subject, place), path, place.node.field)
    else:
        for rule, keyword, problem in _problems(claim, place.node):
            field = place.node.field + (f".{keyword}" if keyword else "")
            yield Miss(rule, f"{subject} {problem}.", path, field)


def _follow(root: Node, path: str) -> _Reached:
    """A field's own name may hold dots, so every reading of the path is tried."""
    furthest, pending = _Reached(root, path), [_Reached(root, path)]
    while pending:
        node, rest = place = pending.pop()
        if not rest:
            return place
        if len(rest) <= len(furthest.rest):
            furthest = place
        if element := _element(node):
            pending.append(_Reached(element, rest.removeprefix(ELEMENTS).removeprefix(".")))
        pending += [
            _Reached(node.property(name), rest.removeprefix(name).removeprefix("."))
            for name in node.schema.get("properties", ())
            if name and f"{rest}.".startswith((f"{name}.", name + ELEMENTS))
        ]
    return furthest


def _element(node: Node) -> Node | None:
    return node.item() or node.map_value()


def _with_clauses(node: Node) -> Iterator[Node]:
    yield node
    for clause in node.clauses():
        yield from _with_clauses(clause)


def _missing(subject: str, place: _Reached) -> str:
    name = place.rest.partition(".")[0]
    holder = place.node.path or "the resource"
    if name.startswith(ELEMENTS):
        return f"{subject} does not exist: {holder} is neither an array nor a map."
    name = name.partition(ELEMENTS)[0]
    fix = did_you_mean(name[:60], place.node.schema.get("properties", ())) or "; add it."
    return f"{subject} does not exist: {holder} has no field {name}{fix}"


def _doubt_of_absence(place: _Reached, prunes: bool) -> str | None:
    node, name = place.node, place.rest
    holder = node.path or "the resource"
    is_resource = node.role is Role.ROOT or EMBEDDED in node.schema
    if "." in name or ELEMENTS in name:
        return f"{holder} lacks even {name.partition('.')[0]}; if that is the claim, name it"
    if (is_resource and name in RESOURCE_FIELDS) or f"{node.path}.".startswith("metadata."):
        return "the server itself provides apiVersion, kind and metadata"
    if any(name in each.schema.get("properties", ()) for each in _with_clauses(node)):
        return "a junctor names it"
    is_open = not prunes or PRESERVE in node.schema or node.role is Role.MAP_VALUE
    if "properties" not in node.schema and (is_open or is_resource or _is_open_map(node)):
        return f"the schema does not say which fields {holder} has"
    return None


def _is_open_map(node: Node) -> bool:
    return node.schema.get("additionalProperties") is True


def _problems(claim: FieldClaim, node: Node) -> Iterator[tuple[str, str, str]]:
    """Each as a rule, the keyword at fault, and the rest of a sentence about the field."""
    yield from _keyword_problems(claim, node)
    yield from _enum_problems(claim, node)
    if claim.required is not None and node.parent:
        yield from _required_problems(claim.required, node, node.parent)
    if pattern := claim.description_matches:
        text = " ".join(_descriptions(node))
        if not (text and search(pattern, text)):
            found = f"is described as {shown(text, 200)}" if text else "has no description"
            yield "description-differs", "description", f"{found}; it should match `{pattern}`"
    if pattern := claim.rule_matches:
        stated = node.schema.get(VALIDATIONS, ())
        if not any(search(pattern, " ".join(each.get("rule", "").split())) for each in stated):
            problem = f"has no CEL rule that matches `{pattern}`; add one"
            yield "rule-missing", VALIDATIONS, problem


def _keyword_problems(claim: FieldClaim, node: Node) -> Iterator[tuple[str, str, str]]:
    schema = node.schema
    for keyword in claim.keywords:
        if keyword not in schema:
            yield "keyword-missing", "", f"has no `{keyword}`; {_add(keyword, node, 'it')}"
    for keyword, wanted in claim.values.items():
        if keyword not in schema:
            if not (wanted is False and keyword in _FLAGS):
                fix = _add(keyword, node, f"`{keyword}: {shown(wanted)}`")
                yield "keyword-missing", "", f"has no `{keyword}`; {fix}"
        elif keyword_identity(keyword, schema[keyword]) != keyword_identity(keyword, wanted):
            found = f"`{keyword}: {shown(schema[keyword], 200)}`"
            yield "keyword-differs", keyword, f"has {found}; it should be {shown(wanted, 200)}"
    for keyword in claim.lacks:
        if keyword in schema:
            yield "keyword-present", keyword, f"has `{keyword}`; remove it"
        elif any(keyword in each.schema for each in _with_clauses(node)):
            yield "keyword-present", "", f"has `{keyword}` inside a junctor; remove it"


def _add(keyword: str, node: Node, what: str) -> str:
    element = _element(node)
    if element and keyword in element.schema:
        return f"its elements do, which are {node.path}{ELEMENTS}"
    return f"add {what}"


def _enum_problems(claim: FieldClaim, node: Node) -> Iterator[tuple[str, str, str]]:
    if not (claim.enum_includes or claim.enum_excludes):
        return
    if "enum" not in node.schema:
        yield "keyword-missing", "", f"has no `enum`; {_add('enum', node, 'one')}"
        return
    members = set(map(identity, node.schema["enum"]))
    for value in claim.enum_includes:
        if identity(value) not in members:
            yield "enum-differs", "enum", f"does not have {shown(value)} in its `enum`; add it"
    for value in claim.enum_excludes:
        if identity(value) in members:
            yield "enum-differs", "enum", f"has {shown(value)} in its `enum`; remove it"


def _required_problems(wanted: bool, node: Node, holder: Node) -> Iterator[tuple[str, str, str]]:
    def lists_it(each: Node) -> bool:
        return node.name in each.schema.get("required", ())

    if wanted and not lists_it(holder):
        yield "required-differs", "", "is optional; add it to `required` in its parent"
    elif not wanted and any(map(lists_it, _with_clauses(holder))):
        yield "required-differs", "", "is required; remove it from `required` in its parent"


def _descriptions(node: Node | None) -> Iterator[str]:
    """The words that `explain` shows: the field's own, then those of its elements."""
    while node:
        yield from node.schema.get("description", "").split()
        node = _element(node)
