"""CEL text as a tree that is equal for rules that differ only in spaces, quotes or brackets."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

_TOKEN = re.compile(
    r"""\s+ | //[^\n]*
      | (?P<string>[rR](?:\"\"\".*?\"\"\"|'''.*?'''|"[^"\n]*"|'[^'\n]*')
          | \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?'''
          | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*')
      | (?P<double>\d*\.\d+(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)
      | (?P<int>0x[0-9a-fA-F]{1,16}|\d{1,20})[uU]?
      | (?P<name>[A-Za-z_]\w*)
      | (?P<mark>&&|\|\||[<>=!]=|\.\?|.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2})|[xX](\w{2})|u(\w{4})|U(\w{8})|(.))", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_FIELD_ESCAPE = re.compile(r"__(underscores|dot|dash|slash)__")
_FIELD_ESCAPED = {"underscores": "__", "dot": ".", "dash": "-", "slash": "/"}
_RESERVED_FIELD = re.compile(
    r"__(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop"
    r"|package|namespace|return|var|void|while)__"
)
_WORDS = {"true": True, "false": False, "null": None}
_LEVELS = (("||",), ("&&",), ("==", "!=", "<", "<=", ">", ">=", "in"), ("+", "-"), ("*", "/", "%"))
_MIRRORED = {">": "<", ">=": "<="}
_MAX_TOKENS = 4000
_MAX_DEPTH = 50


class Expr(NamedTuple):
    op: str
    """An operator, or `literal`, `name`, `select`, `call`, `list`, `map` or `unparsed`."""
    args: tuple["Expr", ...] = ()
    """A method's receiver comes first, so `size(x)` and `x.size()` are one tree."""
    name: str = ""
    """Of the variable, field or function; for a literal, of its type."""
    value: Any = None


SELF = Expr("name", name="self")
OLD_SELF = Expr("name", name="oldSelf")


@lru_cache(maxsize=2048)
def parse(rule: str) -> Expr:
    try:
        return _Parser(rule).whole()
    except (ValueError, LookupError, OverflowError, RecursionError):
        return Expr("unparsed", (SELF, OLD_SELF) if "oldSelf" in rule else (), value=rule.strip())


def descendants(expr: Expr) -> Iterator[Expr]:
    yield expr
    for argument in expr.args:
        yield from descendants(argument)


def conjuncts(expr: Expr) -> tuple[Expr, ...]:
    return expr.args if expr.op == "&&" else (expr,)


@lru_cache(maxsize=2048)
def fields_named(expr: Expr) -> tuple[str, ...]:
    """At any depth."""
    return tuple(dict.fromkeys(e.name for e in descendants(expr) if e.op in ("select", ".?")))


@lru_cache(maxsize=2048)
def is_transition(expr: Expr) -> bool:
    return OLD_SELF in descendants(expr)


class _Parser:
    def __init__(self, text: str) -> None:
        tokens = [(m.lastgroup, m[m.lastgroup]) for m in _TOKEN.finditer(text) if m.lastgroup]
        if len(tokens) > _MAX_TOKENS:
            raise ValueError("too long")
        self._tokens = [("end", ""), *reversed(tokens)]

    def whole(self) -> Expr:
        expr = self._conditional()
        self._expect("")
        level = [expr]
        for _ in range(_MAX_DEPTH):
            level = [argument for each in level for argument in each.args]
        if level:
            raise ValueError("too deep")
        return expr

    def _take(self, *texts: str) -> str | None:
        return self._tokens.pop()[1] if self._tokens[-1][1] in texts else None

    def _expect(self, text: str) -> None:
        if self._take(text) is None:
            raise ValueError(f"expected {text}")

    def _conditional(self) -> Expr:
        condition = self._binary(0)
        if not self._take("?"):
            return condition
        then = self._binary(0)
        self._expect(":")
        return Expr("?", (condition, then, self._conditional()))

    def _binary(self, level: int) -> Expr:
        if level == len(_LEVELS):
            return self._unary()
        left = self._binary(level + 1)
        while op := self._take(*_LEVELS[level]):
            right = self._binary(level + 1)
            if op in ("&&", "||"):
                sides = [side.args if side.op == op else (side,) for side in (left, right)]
                left = Expr(op, sides[0] + sides[1])
            elif op in _MIRRORED:
                left = Expr(_MIRRORED[op], (right, left))
            else:
                left = Expr(op, (left, right))
        return left

    def _unary(self) -> Expr:
        if self._take("!"):
            return Expr("!", (self._unary(),))
        if not self._take("-"):
            return self._member()
        operand = self._unary()
        if operand.op == "literal" and operand.name in ("int", "float"):
            return _literal(-operand.value)
        return Expr("negate", (operand,))

    def _member(self) -> Expr:
        expr = self._primary()
        while mark := self._take(".", ".?", "["):
            if mark == "[":
                expr = Expr("[?" if self._take("?") else "[", (expr, self._conditional()))
                self._expect("]")
                continue
            kind, name = self._tokens.pop()
            if kind != "name":
                raise ValueError("expected a name")
            if self._take("("):
                expr = Expr("call", (expr, *self._listed(")")), name)
            else:
                expr = Expr("select" if mark == "." else mark, (expr,), _field_name(name))
        return expr

    def _primary(self) -> Expr:
        kind, text = self._tokens.pop()
        if kind in ("string", "int", "double") or text in _WORDS:
            return _literal(_value(kind, text))
        if kind == "name":
            return (
                Expr("call", self._listed(")"), text) if self._take("(") else Expr(kind, (), text)
            )
        if text == "[":
            return Expr("list", self._listed("]"))
        if text == "{":
            return Expr("map", self._listed("}"))
        if text != "(":
            raise ValueError(f"unexpected {text}")
        inner = self._conditional()
        self._expect(")")
        return inner

    def _listed(self, closing: str) -> tuple[Expr, ...]:
        """Of a map, the keys and values in turn."""
        items = []
        while not self._take(closing):
            items.append(self._conditional())
            if not self._take(",", ":"):
                self._expect(closing)
                break
        return tuple(items)


def _literal(value: Any) -> Expr:
    return Expr("literal", (), type(value).__name__, value)


def _value(kind: str, text: str) -> Any:
    if kind == "int":
        return int(text, 16 if text.startswith("0x") else 10)
    if kind == "double":
        return float(text)
    if kind == "name":
        return _WORDS[text]
    quoted = text.lstrip("rR")
    width = 3 if len(quoted) >= 6 and quoted[:3] in ('"""', "'''") else 1
    body = quoted[width:-width]
    return _ESCAPE.sub(_unescaped, body) if quoted == text else body


def _unescaped(match: re.Match[str]) -> str:
    if match[5]:
        return _ESCAPED[match[5]]
    return chr(int(match[1], 8) if match[1] else int(match[2] or match[3] or match[4], 16))


def _field_name(name: str) -> str:
    if reserved := _RESERVED_FIELD.fullmatch(name):
        return reserved[1]
    return _FIELD_ESCAPE.sub(lambda match: _FIELD_ESCAPED[match[1]], name)
