"""From the text of an expression to its tree, within the server's limits on size and depth."""

import math
import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from crdtrack.cel.syntax import (
    Call,
    CompileError,
    ListOf,
    Literal,
    MapOf,
    Message,
    Name,
    Node,
    Select,
    children,
    dotted_name,
    room_to_recurse,
)
from crdtrack.cel.types import BOOL, BYTES, DOUBLE, INT, NULL, STRING, UINT

END = "end"
_KEYWORDS = frozenset(("in", "true", "false", "null"))
RESERVED = (
    _KEYWORDS
    | {"as", "break", "const", "continue", "else", "for", "function", "if", "import", "let"}
    | {"loop", "namespace", "package", "return", "var", "void", "while"}
)
_ESCAPE = r"""\\(?:[abfnrtv"'\\?`]|[0-3][0-7]{2}|[xX]\H{2}|u\H{4}|U\H{8})""".replace(
    r"\H", "[0-9a-fA-F]"
)
_TOKEN = re.compile(
    r"""(?sx) (?:[\t\ \r\n\f]++|//[^\n]*+)*+ (?:
      (?P<quoted> [bB]?(?:
          [rR](?: '{3}.*?'{3} | "{3}.*?"{3} | '[^'\n\r]*+' | "[^"\n\r]*+" )
        | '{3}(?:\\.|[^\\])*?'{3} | "{3}(?:\\.|[^\\])*?"{3}
        | '(?:[^\\'\n\r]++|\\.)*+' | "(?:[^\\"\n\r]++|\\.)*+" ))
    | (?P<name> [A-Za-z_][A-Za-z0-9_]*+ )
    | (?P<double> [0-9]*+\.[0-9]++(?:[eE][+-]?[0-9]++)? | [0-9]++[eE][+-]?[0-9]++ )
    | (?P<integer> (?:0x[0-9a-fA-F]++|[0-9]++)[uU]? )
    | (?P<sign> [=!<>]= | && | \|\| | [][(){}.,!?:+*/%<>-] )
    | (?P<end> \Z )
    | (?P<stray> . ))"""
)
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_MEANT = {"=": "==", "&": "&&", "|": "||"}
MAX_LENGTH = 100_000
MAX_DEPTH = 250
_RELATIONS = {sign: f"_{sign}_" for sign in ("<", "<=", ">", ">=", "==", "!=")} | {"in": "@in"}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "%": 2}
_CONSTANTS = {"true": (BOOL, True), "false": (BOOL, False), "null": (NULL, None)}
_NUMBERS = ("integer", "double")
# The operators that the server counts as a level of depth, beside fields and methods.
_NESTING = {*_RELATIONS.values(), *(f"_{sign}_" for sign in _PRECEDENCE)}
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep; split it"


class Token(NamedTuple):
    """`kind` is `name`, `quoted`, `integer`, `double` or `end`, or else the text itself."""

    kind: str
    text: str
    at: int


def tokens(text: str) -> list[Token]:
    """Without blanks and comments. The last one is the end."""
    found = []
    for match in _TOKEN.finditer(text):
        kind = match.lastgroup or END
        word, at = match[kind], match.start(kind)
        if kind == "stray":
            raise CompileError(_stray(word), at)
        found.append(Token(word if kind == "sign" or word in _KEYWORDS else kind, word, at))
        if kind == END:
            break
    return found


def _stray(character: str) -> str:
    if character in "'\"":
        return "this quote is not closed on its line"
    if character in _MEANT:
        return f"`{character}` is no operator; write `{_MEANT[character]}`"
    return f"the character {character!r} is not allowed outside a string"


def unquoted(token: Token) -> str | bytes:
    text = token.text.replace("\r\n", "\n").replace("\r", "\n")
    body = text.lstrip("bBrR")
    prefix = text[: len(text) - len(body)].lower()
    quotes = 3 if len(body) >= 6 and body[:3] in ("'''", '"""') else 1
    body = body[quotes:-quotes]
    if "b" in prefix:
        # One character for each byte, so that an escape can stand for a byte.
        body = body.encode(errors="replace").decode("latin-1")
    if "r" not in prefix and "\\" in body:
        body = re.sub(rf"(?s){_ESCAPE}|(\\.)", lambda m: _unescaped(m, "b" in prefix, token), body)
    return body.encode("latin-1") if "b" in prefix else body


def _unescaped(match: re.Match[str], in_bytes: bool, token: Token) -> str:
    escape = match[0]
    if match[1]:
        message = f"`{escape}` is no escape; double the backslash, or write a raw string r'...'"
        raise CompileError(message, token.at)
    if len(escape) == 2:
        return _LETTERS.get(escape[1], escape[1])
    code = int(escape[1:], 8) if escape[1].isdigit() else int(escape[2:], 16)
    if (in_bytes and escape[1] in "uU") or code > 0x10FFFF:
        raise CompileError(f"`{escape}` is no {'byte' if in_bytes else 'character'}", token.at)
    return chr(code)


_NESTING |= {"_?_:_", "_[_]", "_[?_]", "_?._"}


@lru_cache(maxsize=4096)
def parse(text: str) -> Node:
    """The tree as written, which callers share and must not change. Raises CompileError."""
    if len(text) > MAX_LENGTH:
        raise CompileError(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    words = tokens(text)
    with room_to_recurse():
        root = _Parser(words).whole()
    if len(words) > MAX_DEPTH:
        _limit_depth(root)
    return root


def _limit_depth(root: Node) -> None:
    waiting = [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, Call):
            depth += node.member or node.function in _NESTING
        else:
            depth += isinstance(node, Select)
        if depth > MAX_DEPTH:
            raise CompileError(_TOO_DEEP, node.at)
        waiting.extend((child, depth) for child in children(node))


class _Parser:
    """One method for each rule of CEL's grammar. The server limits how deep each rule recurs."""

    def __init__(self, words: list[Token]) -> None:
        self._words = words
        self._index = 0
        self._next = words[0]
        self._depths = {"expression": 0, "relation": 0, "arithmetic": 0}

    def whole(self) -> Node:
        root = self._expression()
        if self._next.kind != END:
            raise self._unexpected("an operator")
        return root

    def _take(self) -> Token:
        taken = self._next
        self._index += 1
        self._next = self._words[self._index]
        return taken

    def _skip(self, kind: str) -> bool:
        found = self._next.kind == kind
        if found:
            self._take()
        return found

    def _expect(self, kind: str) -> Token:
        if self._next.kind != kind:
            raise self._unexpected("a name" if kind == "name" else f"`{kind}`")
        return self._take()

    def _unexpected(self, wanted: str) -> CompileError:
        found = "it ends" if self._next.kind == END else f"`{self._next.text[:40]}` stands"
        return CompileError(f"{found} where {wanted} should follow", self._next.at)

    def _enter(self, rule: str) -> None:
        self._depths[rule] += 1
        if self._depths[rule] > MAX_DEPTH:
            raise CompileError(_TOO_DEEP, self._next.at)

    def _expression(self) -> Node:
        self._enter("expression")
        node = self._either()
        if self._next.kind == "?":
            at = self._take().at
            then = self._either()
            self._expect(":")
            node = Call(at, "_?_:_", (node, then, self._expression()))
        self._depths["expression"] -= 1
        return node

    def _either(self) -> Node:
        return self._chain("||", self._both)

    def _both(self) -> Node:
        return self._chain("&&", self._relation)

    def _chain(self, sign: str, term: Callable[[], Node]) -> Node:
        terms, places = [term()], []
        while self._next.kind == sign:
            places.append(self._take().at)
            terms.append(term())
        return _balanced(f"_{sign}_", terms, places) if places else terms[0]

    def _relation(self) -> Node:
        self._enter("relation")
        node = self._arithmetic(1)
        while self._next.kind in _RELATIONS:
            sign = self._take()
            self._enter("relation")
            node = Call(sign.at, _RELATIONS[sign.kind], (node, self._arithmetic(1)))
            self._depths["relation"] -= 1
        self._depths["relation"] -= 1
        return node

    def _arithmetic(self, weakest: int) -> Node:
        self._enter("arithmetic")
        node = self._unary()
        while (precedence := _PRECEDENCE.get(self._next.kind, 0)) >= weakest:
            sign = self._take()
            node = Call(sign.at, f"_{sign.kind}_", (node, self._arithmetic(precedence + 1)))
        self._depths["arithmetic"] -= 1
        return node

    def _unary(self) -> Node:
        first = self._next
        if first.kind not in ("!", "-") or self._at_negative_number():
            return self._member()
        count = 0
        while self._skip(first.kind):
            count += 1
        operand = self._member()
        return Call(first.at, f"{first.kind}_", (operand,)) if count % 2 else operand

    def _at_negative_number(self) -> bool:
        if self._next.kind != "-":
            return False
        number = self._words[self._index + 1]
        return number.kind in _NUMBERS and number.text[-1] not in "uU"

    def _member(self) -> Node:
        node = self._primary()
        while self._next.kind in (".", "["):
            sign = self._take()
            optional = self._skip("?")
            if sign.kind == "[":
                node = Call(sign.at, "_[?_]" if optional else "_[_]", (node, self._expression()))
                self._expect("]")
                continue
            name = self._expect("name")
            if optional:
                node = Call(sign.at, "_?._", (node, Literal(name.at, STRING, name.text)))
            elif self._next.kind == "(":
                node = Call(self._next.at, name.text, (node, *self._arguments()), member=True)
            else:
                node = Select(sign.at, node, name.text)
        return node

    def _arguments(self) -> list[Node]:
        self._take()
        found = [] if self._next.kind == ")" else [self._expression()]
        while found and self._skip(","):
            found.append(self._expression())
        self._expect(")")
        return found

    def _primary(self) -> Node:
        kind, _, at = self._next
        if kind in ("name", "."):
            return self._named()
        if kind == "quoted":
            value = unquoted(self._take())
            return Literal(at, STRING if isinstance(value, str) else BYTES, value)
        if kind in _NUMBERS or self._at_negative_number():
            return _number(-1 if self._skip("-") else 1, self._take().text, at)
        if kind in _CONSTANTS:
            return Literal(at, *_CONSTANTS[self._take().kind])
        if self._skip("("):
            node = self._expression()
            self._expect(")")
            return node
        if kind == "[":
            _, items, optional = self._entries("]", None)
            return ListOf(at, items, optional)
        if kind == "{":
            return MapOf(at, *self._entries("}", self._expression))
        raise self._unexpected("a value")

    def _named(self) -> Node:
        dot = "." if self._skip(".") else ""
        _, name, at = self._expect("name")
        ahead = self._index
        while self._words[ahead].kind == "." and self._words[ahead + 1].kind == "name":
            ahead += 2
        if self._words[ahead].kind == "{":
            while self._index < ahead:
                name += self._take().text
            keys, values, optional = self._entries("}", self._field_name)
            fields = tuple(dotted_name(key) or "" for key in keys)
            return Message(at, dot + name, fields, values, optional)
        if name in RESERVED:
            raise CompileError(f"`{name}` is a reserved word", at)
        if self._next.kind == "(":
            return Call(self._next.at, dot + name, tuple(self._arguments()))
        return Name(at, dot + name)

    def _field_name(self) -> Node:
        _, name, at = self._expect("name")
        return Name(at, name)

    def _entries(
        self, closing: str, key: Callable[[], Node] | None
    ) -> tuple[tuple[Node, ...], tuple[Node, ...], frozenset[int]]:
        """The keys, the values and the optional indexes between two brackets."""
        self._take()
        keys: list[Node] = []
        values: list[Node] = []
        optional = set()
        more = not self._skip(",")
        while more and self._next.kind != closing:
            if self._skip("?"):
                optional.add(len(values))
            if key:
                keys.append(key())
                self._expect(":")
            values.append(self._expression())
            more = self._skip(",")
        self._expect(closing)
        return tuple(keys), tuple(values), frozenset(optional)


def _balanced(function: str, terms: list[Node], places: list[int]) -> Node:
    """A chain of `&&` or `||` as the server builds it, so that a long one is not deep."""
    if not places:
        return terms[0]
    middle = len(places) // 2
    left = _balanced(function, terms[: middle + 1], places[:middle])
    right = _balanced(function, terms[middle + 1 :], places[middle + 1 :])
    return Call(places[middle], function, (left, right))


def _number(sign: int, text: str, at: int) -> Literal:
    digits = text.rstrip("uU")
    if digits.startswith("0x"):
        value = sign * int(digits, 16)
    elif digits.isdigit():
        # Python refuses to convert thousands of digits, and 21 are already too many.
        value = sign * int(digits.lstrip("0")[:21] or "0")
    elif math.isinf(float(text)):
        raise CompileError("this number is too large for a double", at)
    else:
        return Literal(at, DOUBLE, sign * float(text))
    kind, fits = (INT, -(2**63) <= value < 2**63) if digits == text else (UINT, value < 2**64)
    if not fits:
        raise CompileError(f"this number does not fit the 64 bits of type {kind}", at)
    return Literal(at, kind, value)
