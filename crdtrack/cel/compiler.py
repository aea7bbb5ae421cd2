"""An expression as the server compiles it for one place in a schema."""

from itertools import accumulate
from typing import NamedTuple

from crdtrack.cel.checker import check
from crdtrack.cel.environment import Environment
from crdtrack.cel.parser import MAX_DEPTH, parse
from crdtrack.cel.schemas import SchemaType
from crdtrack.cel.syntax import CannotJudge, Name, Node, children, room_to_recurse
from crdtrack.cel.tokens import tokens
from crdtrack.cel.types import optional_of

_BRACKETS = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_LEVELS_PER_BRACKET = 9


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
    written = parse(text)
    with room_to_recurse():
        if environment.server < 28 and _early_depth(text, written) > MAX_DEPTH:
            raise CannotJudge("it may be too deep for Kubernetes before 1.28")
        # `optMap` repeats its receiver, so a chain of them doubles at each link.
        root, nodes = check(written, variables, environment, most_nodes=10_000 + 3 * len(text))
    uses_old_self = "oldSelf" in text and any(
        isinstance(node, Name) and node.name == "oldSelf" for node in nodes
    )
    return Compiled(root, uses_old_self, nodes)


def _early_depth(text: str, written: Node) -> int:
    """At least the depth that early servers count: each rule of the grammar is a level to them."""
    brackets = max(accumulate(_BRACKETS.get(token.kind, 0) for token in tokens(text)))
    return _LEVELS_PER_BRACKET * (brackets + 2) + _height(written)


def _height(node: Node) -> int:
    return 1 + max([_height(child) for child in children(node)], default=0)
