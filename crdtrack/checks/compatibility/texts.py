"""Strings that differ from a given one in one way that a rule may care about.

Little of this knows what a string stands for. Changing one number of `10.0.0.0/24`, `5Gi`, `90m`,
`1.2.3` or `2020-01-31` crosses a limit on a prefix, a quantity, a duration, a version or a date.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_network
from itertools import islice

from crdtrack.checks.compatibility.examples import in_turn

_NUMBER = re.compile(r"[0-9]{1,30}")
_WORD = re.compile(r"[A-Za-z0-9]+")
_ODDITIES = (*" .-_/:", "é", "A", "0", "\n", "%", "#%", "*", "@", ",", "=", "&", "..", "--")
_JOINTS = "/?.:-"
_LARGE = (9, 59, 128, 255, 65535, 2**31)
"""High in a digit, a minute, an octet, a port, and beyond 32 bits."""
_MOST_PARTS = 8
"""Of a string's words or numbers, so many are changed: the first ones and the last."""
_LONGEST_WORD = 50
"""Within the limit on a DNS label."""


def variations(
    text: str, words: Sequence[str], numbers: Sequence[int], sizes: Sequence[int]
) -> Iterator[str]:
    return in_turn(
        [
            _renumbered(text, numbers),
            _stretched(text, sizes),
            _with_words(text, words),
            _repeated(text, words, sizes),
            _respelt(text),
            _with_words(text, _ODDITIES),
        ]
    )


def with_parts(text: str, parts: Iterable[str], words: Sequence[str]) -> Iterator[str]:
    """For a rule that takes the string apart: each part in place of a piece, a word or an end."""
    spans = _spans(_WORD, text)
    splits = {each: text.split(each, _MOST_PARTS) for each in words if each and each in text}

    def placed(part: str) -> Iterator[str]:
        for separator, pieces in splits.items():
            for index in range(len(pieces)):
                yield separator.join([*pieces[:index], part, *pieces[index + 1 :]])
        yield text + part
        for start, end in spans:
            yield from (text[:start] + part, text[:end] + part, part + text[end:])
            yield text[:start] + part + text[end:]

    yield from in_turn([placed(part) for part in islice(parts, _MOST_PARTS)])


def numbers_in(words: Iterable[str]) -> Iterator[int]:
    """Such as the year of a timestamp, for a string that is only a date."""
    return (int(digits) for word in words for digits in _NUMBER.findall(word)[:1])


def addresses_near(words: Iterable[str]) -> Iterator[str]:
    """The ends of each network that is named, as addresses and as networks."""
    for word in words:
        with suppress(ValueError):
            network = ip_network(word, strict=False)
            for end in (network[-1], network[0]):
                yield from (str(end), f"{end}/{network.max_prefixlen}")


def _spans(pattern: re.Pattern[str], text: str) -> list[tuple[int, int]]:
    """The last one first."""
    spans = [each.span() for each in pattern.finditer(text)]
    return spans[-1:] + spans[:-1][: _MOST_PARTS - 1]


def _renumbered(text: str, numbers: Sequence[int]) -> Iterator[str]:
    def at(start: int, end: int) -> Iterator[str]:
        head, digits, tail = text[:start], text[start:end], text[end:]
        own = int(digits)
        for number in (own + 1, own - 1, *numbers, 0, own * 2, own // 2, *_LARGE):
            # The parts of a date keep their width.
            for spelt in dict.fromkeys((str(number), str(number).zfill(len(digits)))):
                yield head + spelt + tail
        yield from (head + form.format(digits) + tail for form in ("0{}", "{}.5", "-{}", "+{}"))

    return in_turn([at(*span) for span in _spans(_NUMBER, text)])


def _stretched(text: str, sizes: Sequence[int]) -> Iterator[str]:
    """The whole string has each size, and so has each of its words."""
    spans = _spans(_WORD, text) or [(len(text), len(text))]

    def to(size: int) -> Iterator[str]:
        missing = size - len(text)
        if missing <= 0:
            yield text[:size]
        for start, end in spans:
            word = text[start:end] or "a"
            for length in (end - start + missing, size):
                yield text[:start] + word[: max(length, 0)].ljust(length, word[-1]) + text[end:]
        if missing > _LONGEST_WORD:
            labels = ("a" * _LONGEST_WORD + ".") * missing
            yield from (text[:start] + labels[:missing] + text[start:] for start, _ in spans)
        yield "é" * size

    return in_turn([to(size) for size in sizes])


def _with_words(text: str, words: Sequence[str]) -> Iterator[str]:
    spans = _spans(_WORD, text)

    def placed(word: str) -> Iterator[str]:
        yield from (text + word, word + text, f"{text}{word}a", f"a{word}{text}")
        yield f"{text}{word}1"
        for start, end in spans:
            yield text[:start] + word + text[end:]
        for start, end in spans:
            yield from (text[:at] + word + text[at:] for at in (start, end, (start + end) // 2))
        yield text.replace(word, "")
        yield from (text + joint + word for joint in _JOINTS if word[0].isalnum())

    return in_turn([placed(word) for word in words if word])


def _repeated(text: str, words: Sequence[str], sizes: Sequence[int]) -> Iterator[str]:
    """With so many parts, or so many of a word. A separator is a word, or is in the string."""
    separators = dict.fromkeys([*(w for w in words if 0 < len(w) < 4), *_WORD.split(text)[1:-1]])
    for size in sizes:
        for separator in separators:
            parts = text.split(separator)
            missing = size - len(parts)
            yield separator.join(parts[:size] + ["a"] * missing)
            yield separator.join(parts[:size] + [str(n + 1) for n in range(missing)])
            if missing * len(parts[-1]) < 10_000:
                yield separator.join(parts[:size] + parts[-1:] * missing)


def _respelt(text: str) -> Iterator[str]:
    yield from (text.upper(), text.lower(), text.capitalize(), text[1:], text[:-1], text * 2)
    for start, end in _spans(_WORD, text):
        yield text[:start] + text[start:end].swapcase() + text[end:]
        yield from (text[:start] + text[end:], text[: max(start - 1, 0)] + text[end:])
        yield from (text[end + 1 :], text[: max(start - 1, 0)])
