"""Other people's text: which encoding it has, and making it safe to show."""

import codecs
import re
from collections.abc import Iterable, Sequence

# Control characters, bidirectional overrides, line separators and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
SPACES = (
    "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)
"""What Go trims. Python's `strip` takes four control characters too."""
_NAMES_SHOWN = 3
_SURROGATE = re.compile("[\ud800-\udfff]")


def encoding_of(head: bytes) -> str:
    """UTF-8, unless a byte order mark says UTF-16, as in files that PowerShell wrote."""
    return "utf-16" if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"


def as_utf8(data: bytes) -> bytes:
    """For searching a file without parsing it. UTF-8 is neither copied nor checked."""
    encoding = encoding_of(data)
    return data if encoding == "utf-8" else data.decode(encoding, errors="replace").encode()


def printable(text: str) -> str:
    """Drop whatever would drive a terminal or break XML. Newlines and tabs stay."""
    return _UNPRINTABLE.sub("", text)


def is_text(text: str) -> bool:
    """Whether UTF-8 can hold it."""
    return not _SURROGATE.search(text)


def as_text(text: str) -> str:
    """With the replacement character for each surrogate, as Go has it."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def one_line(text: str) -> str:
    """Printable, and unable to pass for more than one line of ours."""
    return printable(" ".join(text.split()))


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suggestion to append to an error message, or nothing."""
    from difflib import get_close_matches

    nearest = get_close_matches(word, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def listing(names: Sequence[str]) -> str:
    hidden = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {hidden} more" if hidden > 0 else "")


def markdown_text(text: str) -> str:
    """With whatever starts markup, HTML, an entity or an automatic link escaped."""
    markup = r"[\\`*\[\]<>|~&#!$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\."
    return re.sub(markup, r"\\\g<0>", one_line(text))


def markdown_code(text: str) -> str:
    text = one_line(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if len(fence) > 1 or not text else ""
    return f"{fence}{padding}{text}{padding}{fence}"
