"""Places in a decoded schema: walking them all, and following a path such as `.spec.size`."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from crdtrack.schema.crd import EMBEDDED, Schema

RESOURCE_FIELDS = ("apiVersion", "kind", "metadata")
"""Every resource has these, whatever its schema says."""
JUNCTORS = frozenset({"allOf", "anyOf", "oneOf", "not"})
_HOLD_SCHEMAS = JUNCTORS | {"properties", "items", "additionalProperties"}
_TOKEN = r"(?s)'.*?(?:(?<!\\)'|\Z)|[.\[\]]|[^.\[\]]+"
_ESCAPES = dict(zip("abfnrtv'\\", "\a\b\f\n\r\t\v'\\", strict=True))


class Role(Enum):
    ROOT = auto()
    PROPERTY = auto()
    ITEM = auto()
    MAP_VALUE = auto()
    CLAUSE = auto()
    """Directly under a junctor: allOf, anyOf, oneOf or not."""


class Node(NamedTuple):
    schema: Schema
    field: str = ""
    """From the root schema, as the server spells it: `.properties[spec].items`."""
    path: str = ""
    """As `explain` spells it, passing through arrays, maps and junctors."""
    role: Role = Role.ROOT
    parent: "Node | None" = None
    name: str = ""
    """Of a property."""

    def lineage(self) -> list["Node"]:
        """This node, then each one above it."""
        nodes = [self]
        while above := nodes[-1].parent:
            nodes.append(above)
        return nodes

    def place(self) -> str:
        """Like `path`, but it tells a list or map from its values: `.spec.ports[*].name`."""
        if self.parent is None:
            return ""
        if self.role is Role.PROPERTY:
            return f"{self.parent.place()}.{self.name}"
        return self.parent.place() + ("" if self.role is Role.CLAUSE else "[*]")

    def is_in_junctor(self) -> bool:
        return Role.CLAUSE in [above.role for above in self.lineage()]

    def is_resource_field(self) -> bool:
        """Whether it is the `apiVersion`, `kind` or `metadata` of a resource."""
        if self.name not in RESOURCE_FIELDS or self.parent is None:
            return False
        return self.parent.role is Role.ROOT or EMBEDDED in self.parent.schema

    def property(self, name: str) -> "Node":
        """The property of that name; its schema is empty if there is none."""
        return Node(
            self.schema.get("properties", {}).get(name, {}),
            f"{self.field}.properties[{name}]",
            f"{self.path}.{name}" if self.path else name,
            Role.PROPERTY,
            self,
            name,
        )

    def item(self) -> "Node | None":
        return self._under("items", Role.ITEM)

    def map_value(self) -> "Node | None":
        return self._under("additionalProperties", Role.MAP_VALUE)

    def children(self) -> list["Node"]:
        """The schemas of the values inside this one."""
        children = [self.property(name) for name in self.schema.get("properties", ())]
        if "items" in self.schema or "additionalProperties" in self.schema:
            children += filter(None, (self.item(), self.map_value()))
        return children

    def clauses(self) -> list["Node"]:
        """The further schemas that this same value is tested against."""
        if JUNCTORS.isdisjoint(self.schema):
            return []
        clauses = [
            Node(clause, f"{self.field}.{junctor}[{index}]", self.path, Role.CLAUSE, self)
            for junctor in ("allOf", "anyOf", "oneOf")
            for index, clause in enumerate(self.schema.get(junctor, ()))
        ]
        return clauses + list(filter(None, [self._under("not", Role.CLAUSE)]))

    def _under(self, keyword: str, role: Role) -> "Node | None":
        schema = self.schema.get(keyword)
        if not isinstance(schema, dict):
            return None
        return Node(schema, f"{self.field}.{keyword}", self.path, role, self)


def walk(start: Node, *, clauses: bool = False) -> Iterator[Node]:
    """`start` and all below it, in the file's order; inside junctors only if `clauses` is set."""
    pending = [start]
    while pending:
        node = pending.pop()
        yield node
        if not _HOLD_SCHEMAS.isdisjoint(node.schema):
            pending += reversed(node.children() + node.clauses() if clauses else node.children())


def field_names(path: str, *, brackets: bool) -> list[str] | None:
    """None if the path is malformed."""
    tokens = iter(re.findall(_TOKEN, path))
    names = []
    for token in tokens:
        name = next(tokens, None)
        if token == "[" and brackets and name and next(tokens, None) == "]":
            name = _unquoted(name)
        elif token != ".":
            return None
        if name is None:
            return None
        names.append(name)
    return names


def schema_at(schema: Schema, names: list[str]) -> Schema | None:
    """None if the schema has no such field."""
    for name in names:
        if "properties" in schema:
            if name not in schema["properties"]:
                return None
            schema = schema["properties"][name]
        elif "additionalProperties" in schema:
            values = schema["additionalProperties"]
            schema = values if isinstance(values, dict) else {}
        else:
            return None
    return schema


def _unquoted(token: str) -> str | None:
    if len(token) < 2 or token[0] != "'" or token[-1] != "'":
        return None
    try:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES[escape[1]], token[1:-1])
    except KeyError:
        return None
