"""Walking a decoded schema, with each place spelled as the API server and `explain` spell it."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import EMBEDDED

RESOURCE_FIELDS = ("apiVersion", "kind", "metadata")
"""Every resource has these, whatever its schema says."""

JUNCTORS = frozenset({"allOf", "anyOf", "oneOf", "not"})
_HOLD_SCHEMAS = JUNCTORS | {"properties", "items", "additionalProperties"}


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

    def lineage(self) -> Iterator["Node"]:
        """This node, then each one above it."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    def place(self) -> str:
        """Like `path`, but it tells a list or map from its values: `.spec.ports[*].name`."""
        if self.parent is None:
            return ""
        if self.role is Role.PROPERTY:
            return f"{self.parent.place()}.{self.name}"
        return self.parent.place() + ("" if self.role is Role.CLAUSE else "[*]")

    def is_in_junctor(self) -> bool:
        return any(above.role is Role.CLAUSE for above in self.lineage())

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
