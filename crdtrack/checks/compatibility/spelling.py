"""An expression as CEL again, so that a part of a rule can be run alone."""

import json

from crdtrack.checks.compatibility.expressions import Expr

_TIGHT = ("literal", "name", "select", ".?", "[", "[?", "method", "call", "list", "other")
"""These need no parentheses as an operand."""
_FORMS = {"!": "!{}", "negate": "-{}", "?": "{} ? {} : {}", "[": "{}[{}]", "[?": "{}[?{}]"}


def spelt(expr: Expr) -> str:
    """What cannot be spelt does not compile."""
    args = [spelt(each) if each.op in _TIGHT else f"({spelt(each)})" for each in expr.args]
    match expr.op:
        case "literal":
            return _literal(expr)
        case "name":
            return expr.name
        case "select" | ".?":
            return f"{args[0]}{'.' if expr.op == 'select' else '.?'}{expr.value}"
        case "method" if args:
            return f"{args[0]}.{expr.name}({', '.join(args[1:])})"
        case "call":
            return f"{expr.name}({', '.join(args)})"
        case "defined":
            return f"[{args[0]}].size() == 1"
        case "list" | "other":
            return _collection(expr, args)
    return _FORMS[expr.op].format(*args) if expr.op in _FORMS else f" {expr.op} ".join(args)


def _literal(expr: Expr) -> str:
    if isinstance(expr.value, bytes):
        return "b'" + "".join(f"\\x{byte:02x}" for byte in expr.value) + "'"
    return json.dumps(expr.value, ensure_ascii=False) + "u" * (expr.name == "uint")


def _collection(expr: Expr, args: list[str]) -> str:
    if expr.name == "MapOf":
        half = len(args) // 2
        args = [f"{key}: {value}" for key, value in zip(args[:half], args[half:], strict=True)]
    optional = expr.value if expr.name else ()
    members = ", ".join("?" * (index in optional) + each for index, each in enumerate(args))
    return f"{{{members}}}" if expr.name == "MapOf" else f"[{members}]"
