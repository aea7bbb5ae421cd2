"""An expression as the server compiles it for one place in a schema."""

from typing import NamedTuple

from crdtrack.cel.checker import check
from crdtrack.cel.environment import Environment
from crdtrack.cel.parser import parse
from crdtrack.cel.schemas import SchemaType
from crdtrack.cel.syntax import Name, Node, room_to_recurse
from crdtrack.cel.types import optional_of


class Compiled(NamedTuple):
    root: Node
    uses_old_self: bool
    nodes: list[Node]
    """All of them, each after its children."""


def compile_expression(
    text: str, self_type: SchemaType, environment: Environment, optional_old_self: bool = False
) -> Compiled:
    """Parsed and checked. Raises CompileError."""
    own = self_type.type
    variables = {"self": own, "oldSelf": optional_of(own) if optional_old_self else own}
    with room_to_recurse():
        root, nodes = check(parse(text), variables, environment)
    uses_old_self = "oldSelf" in text and any(
        isinstance(node, Name) and node.name == "oldSelf" for node in nodes
    )
    return Compiled(root, uses_old_self, nodes)
