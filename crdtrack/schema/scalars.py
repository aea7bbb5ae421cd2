"""What a YAML scalar means to Kubernetes, whose reader follows neither YAML 1.1 nor 1.2."""

import math
import re
from base64 import b64decode

Scalar = str | int | float | bool | None

_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, Scalar] = {
    spelling: value
    for value, words in (
        (True, ("y", "yes", "on", "true")),
        (False, ("n", "no", "off", "false")),
        (None, ("", "~", "null")),
    )
    for word in words
    for spelling in (word, word.capitalize(), word.upper())
}
_NUMBER_START = frozenset("+-.0123456789")
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_PREFIXED = re.compile(r"[-+]?0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)")
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_DECIMAL = re.compile(r"[-+]?[1-9][0-9]{0,19}")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_TAGGED_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}
_LARGEST_WITHOUT_EXPONENT = 1e21


def plain_scalar(text: str) -> Scalar:
    """The value of an unquoted scalar. Raises ValueError for one that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_START:
        return text
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} has no JSON form; quote it or use a finite number")
    number = _number(text.replace("_", ""))
    return text if number is None else number


def tagged_scalar(tag: str, text: str) -> Scalar:
    """The value of a scalar such as `!!str 1`. A tag that Kubernetes does not know gives text."""
    name = tag.removeprefix(_TAG) if tag.startswith(_TAG) else ""
    if name == "binary":
        return b64decode(text).decode(errors="replace")
    if name not in _TAGGED_TYPES:
        return text
    value = plain_scalar(text)
    if type(value) not in _TAGGED_TYPES[name]:
        raise ValueError(f"{text[:40]!r} is not a !!{name}")
    return value


def json_key(key: object) -> str:
    """A mapping key as it reaches the API server: always a string."""
    if isinstance(key, bool):
        return str(key).lower()
    if isinstance(key, str | int | float):
        return str(key)
    raise ValueError(
        "a key is null; quote it" if key is None else "a key is a list or a mapping, not text"
    )


def json_number(number: float) -> int | float:
    """`1e3` and `1.0` reach the API server as integers."""
    whole = number.is_integer() and abs(number) < _LARGEST_WITHOUT_EXPONENT
    return int(number) if whole else number


def _number(text: str) -> int | float | None:
    for pattern, base in ((_DECIMAL, 10), (_OCTAL, 8), (_PREFIXED, 0)):
        if pattern.fullmatch(text) and -(2**63) <= (whole := int(text, base)) < 2**64:
            return whole
    if _FLOAT.fullmatch(text) and math.isfinite(number := float(text)):
        return json_number(number)
    return None
