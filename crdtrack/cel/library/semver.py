"""Semantic versions."""

import re
from dataclasses import dataclass

from crdtrack.cel.library import function, succeeds
from crdtrack.cel.limits import spend
from crdtrack.cel.values import UINT_MAX, EvaluationError, Opaque, quoted

_DIGITS = re.compile("[0-9]*")
_WORD = re.compile("[-0-9A-Za-z]*")


@dataclass(frozen=True, slots=True, order=True)
class Semver(Opaque):
    """The fields are in the order of precedence. Build metadata has no part in it."""

    type_name = "kubernetes.Semver"
    numbers: tuple[int, int, int]
    is_release: bool
    prerelease: tuple[tuple[bool, int | str], ...]
    """Each identifier, after whether it is a word: numbers come first."""


def _unsigned(text: str) -> int:
    if not text or len(text) > 20 or int(text) > UINT_MAX:
        problem = "value out of range" if text else "invalid syntax"
        raise EvaluationError(f"strconv.ParseUint: parsing {quoted(text)}: {problem}")
    return int(text)


def _number(name: str, text: str) -> int:
    if not _DIGITS.fullmatch(text):
        raise EvaluationError(f"Invalid character(s) found in {name} number {quoted(text)}")
    if len(text) > 1 and text[0] == "0":
        raise EvaluationError(
            f"{name.title()} number must not contain leading zeroes {quoted(text)}"
        )
    return _unsigned(text)


def _identifier(text: str) -> tuple[bool, int | str]:
    if not text:
        raise EvaluationError("Prerelease is empty")
    if not _WORD.fullmatch(text):
        raise EvaluationError(f"Invalid character(s) found in prerelease {quoted(text)}")
    if not text.isdigit():
        return True, text
    if len(text) > 1 and text[0] == "0":
        raise EvaluationError(
            f"Numeric PreRelease version must not contain leading zeroes {quoted(text)}"
        )
    return False, _unsigned(text)


def _normalized(text: str) -> str:
    """`v01.2` is `1.2.0`."""
    parts = text.removeprefix("v").split(".", 2)
    for at, part in enumerate(parts):
        if len(part) > 1:
            bare = part.lstrip("0")
            parts[at] = bare if re.match("[0-9]", bare) else f"0{bare}"
    if len(parts) < 3 and re.search("[-+]", parts[-1]):
        raise EvaluationError("short version cannot contain PreRelease/Build meta data")
    return ".".join([*parts, "0", "0"][:3])


@function("semver", str)
@function("semver", str, bool)
def _semver(text: str, normalize: bool = False) -> Semver:
    spend(text.count("."))
    text = _normalized(text) if normalize else text
    parts = text.split(".", 2)
    if len(parts) < 3:
        raise EvaluationError(
            "No Major.Minor.Patch elements found" if text else "Version string empty"
        )
    rest, plus, build = parts[2].partition("+")
    patch, dash, prerelease = rest.partition("-")
    numbers = _number("major", parts[0]), _number("minor", parts[1]), _number("patch", patch)
    identifiers = tuple(map(_identifier, prerelease.split("."))) if dash else ()
    for word in build.split(".") if plus else ():
        if not word:
            raise EvaluationError("Build meta data is empty")
        if not _WORD.fullmatch(word):
            raise EvaluationError(f"Invalid character(s) found in build meta data {quoted(word)}")
    return Semver(numbers, not dash, identifiers)


@function("compareTo", Semver, Semver)
def _compare(left: Semver, right: Semver) -> int:
    spend(len(left.prerelease) >> 2)
    return (left > right) - (left < right)


def _signed(number: int) -> int:
    return number - 2**64 * (number >> 63)


function("isSemver", str)(succeeds(_semver))
function("isSemver", str, bool)(succeeds(_semver))
function("isGreaterThan", Semver, Semver)(lambda left, right: _compare(left, right) > 0)
function("isLessThan", Semver, Semver)(lambda left, right: _compare(left, right) < 0)
function("major", Semver)(lambda version: _signed(version.numbers[0]))
function("minor", Semver)(lambda version: _signed(version.numbers[1]))
function("patch", Semver)(lambda version: _signed(version.numbers[2]))
