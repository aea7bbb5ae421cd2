"""The words of an expression, and the values of its quoted ones."""

import re
from typing import NamedTuple

from crdtrack.cel.syntax import CompileError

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
    if (in_bytes and escape[1] in "uU") or 0xD800 <= code <= 0xDFFF or code > 0x10FFFF:
        raise CompileError(f"`{escape}` is no {'byte' if in_bytes else 'character'}", token.at)
    return chr(code)
