"""The strings that match some patterns and miss another, shortest first."""

import re
import string
from collections.abc import Iterator
from functools import lru_cache
from itertools import count, islice, product
from typing import Any

from crdtrack.checks.compatibility.regex.automaton import States, Undecidable, automaton_of
from crdtrack.schema.patterns import pattern_problem

LONGEST = 70_000

_MAX_WORK = 400_000
_PER_LENGTH = 26
# Readable characters first. Those beyond ASCII stand for the rest of Unicode; two of them are
# what `s` and `k` also match when case is ignored.
_READABLE = f"{string.ascii_lowercase}{string.digits}{string.ascii_uppercase}-._/:"
_ALPHABET = "".join(
    dict.fromkeys(
        f"{_READABLE}{string.punctuation} é中\u0663\u017f\u212a" + bytes(range(128)).decode()
    )
)
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]|\\(?:[pP]|x[{89a-fA-F]|[2-7][0-7]{2})")

_Position = tuple[States, ...]
_Layer = dict[_Position, tuple[_Position, str]]
"""The positions after so many characters, each with one before it and the characters between."""


@lru_cache(maxsize=512)
def compiled(pattern: str) -> Any:
    import re2

    if pattern_problem(pattern, short_named_groups=True):
        raise Undecidable
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except (re2.error, UnicodeError) as error:
        raise Undecidable from error


def strings(
    matching: tuple[str, ...], missing: str | None, shortest: int, longest: float
) -> Iterator[str]:
    """Yields nothing only if there is no such string; raises Undecidable if it cannot tell."""
    if shortest > longest:
        return
    yield from _search(matching, missing).strings(shortest, longest)
    if any(_BEYOND_ASCII.search(pattern) for pattern in (*matching, missing or "")):
        raise Undecidable


@lru_cache(maxsize=512)
def _characters_of(atom: str) -> frozenset[str]:
    return frozenset(compiled(atom).findall(_ALPHABET))


@lru_cache(maxsize=32)
def _search(matching: tuple[str, ...], missing: str | None) -> "_Search":
    return _Search(matching, missing)


class _Search:
    """Runs every automaton at once, over classes of characters that none of them tells apart."""

    def __init__(self, matching: tuple[str, ...], missing: str | None) -> None:
        patterns = matching if missing is None else (*matching, missing)
        self._automata = [automaton_of(pattern) for pattern in patterns]
        self._wanted = [index < len(matching) for index in range(len(patterns))]
        atoms = {atom: _characters_of(atom) for each in self._automata for atom in each.atoms}
        self._classes: dict[frozenset[str], str] = {}
        for character in _ALPHABET:
            key = frozenset(atom for atom, members in atoms.items() if character in members)
            self._classes[key] = self._classes.get(key, "") + character
        self._moves: dict[_Position, list[tuple[_Position, str]]] = {}
        self._endings: dict[_Position, bool] = {}

    def strings(self, shortest: int, longest: float) -> Iterator[str]:
        if shortest > LONGEST:
            raise Undecidable
        if shortest == 0 and [each.matches_empty for each in self._automata] == self._wanted:
            yield ""
        layers: list[_Layer] = []
        seen: set[_Position] = set()
        for length, layer in zip(count(1), self._layers()):
            if length > longest or not layer:
                return
            layers.append(layer)
            if length < shortest:
                continue
            end = next(filter(self._may_end, layer), None)
            if end is not None:
                yield from _spellings(layers, end)
                seen.clear()
            elif seen.issuperset(layer):
                return
            else:
                seen.update(layer)

    def _layers(self) -> Iterator[_Layer]:
        positions = frozenset([start := tuple(each.start for each in self._automata)])
        layer: _Layer = {start: (start, "")}
        # Layers soon repeat, which makes long strings cheap.
        following: dict[frozenset[_Position], tuple[_Layer, frozenset[_Position]]] = {}
        visited: set[_Position] = set()
        work = 0
        for _ in range(LONGEST):
            if positions not in following:
                after: _Layer = {}
                for position in layer:
                    size = 1 if position in visited else sum(map(len, position))
                    visited.add(position)
                    if (work := work + size * len(self._classes)) > _MAX_WORK:
                        raise Undecidable
                    for target, characters in self._moves_from(position):
                        after.setdefault(target, (position, characters))
                following[positions] = after, frozenset(after)
            layer, positions = following[positions]
            yield layer
        raise Undecidable

    def _moves_from(self, position: _Position) -> list[tuple[_Position, str]]:
        if position not in self._moves:
            pairs = list(zip(self._automata, position, strict=True))
            self._moves[position] = [
                (tuple(each.step(states, atoms) for each, states in pairs), characters)
                for atoms, characters in self._classes.items()
            ]
        return self._moves[position]

    def _may_end(self, position: _Position) -> bool:
        if position not in self._endings:
            pairs = zip(self._automata, position, strict=True)
            self._endings[position] = [a.accepts(states) for a, states in pairs] == self._wanted
        return self._endings[position]


def _spellings(layers: list[_Layer], position: _Position) -> Iterator[str]:
    choices = []
    for layer in reversed(layers):
        position, characters = layer[position]
        choices.append(characters)
    return map("".join, islice(product(*reversed(choices)), _PER_LENGTH))
