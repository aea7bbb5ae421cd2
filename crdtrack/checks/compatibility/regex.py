"""Patterns as sets of strings: is one inside another, and if not, which string shows it?"""

import re
import string
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count, islice, product
from typing import Any

from crdtrack.cel.go_patterns import re2_options
from crdtrack.schema.patterns import pattern_problem

ANY_CHARACTER = "(?s:.)"
States = frozenset[int]
_MAX_STATES = 20_000
_FREE, _AT_START, _AT_END = "", "^", "$"
_ANCHORS = {"^": _AT_START, r"\A": _AT_START, "$": _AT_END, r"\z": _AT_END}
_TOKEN = re.compile(
    r"""(?P<group>\((?:\?P?<[^>]*>|\?(?P<flags>[-imsU]*)(?P<ends>[:)]))?)
      | (?P<repeat>[*+?]|\{(?P<least>\d+)(?P<comma>,(?P<most>\d*))?\})\??
      | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]
      | \\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)
      | .""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_BOUNDARY = re.compile(r"\\[bB]|\(\?m\)|(?P<kept>\\.)")
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_Piece = Callable[[int], int]
"""Adds its states after the given one and returns the last. A repeat calls it once per copy."""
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
_Ways = dict[int, tuple[int, str] | None]
"""For each state, the one before it and the atom between, if any."""
Spend = Callable[[int], object]
"""Is told of the work done, and raises if that is too much."""
_Position = tuple[States, ...]
_Layer = dict[_Position, tuple[_Position, str]]
"""The positions after so many characters, each with one before it and the characters between."""


class Undecidable(Exception):
    """The pattern is invalid, too large, or uses word boundaries or multi-line anchors."""


def literal(text: str) -> str:
    """A pattern for exactly this text."""
    return re.sub(r"([!-/:-@\[-^`{-~])", r"\\\1", text)


@lru_cache(maxsize=256)
def automaton_of(pattern: str) -> "Automaton":
    if pattern_problem(pattern):
        raise Undecidable
    try:
        return Automaton(pattern)
    except RecursionError:
        raise Undecidable from None


class Automaton:
    def __init__(self, pattern: str) -> None:
        self.atoms: set[str] = {ANY_CHARACTER}
        """The patterns of one character each that label its edges."""
        self._reads: list[list[tuple[str, int]]] = []
        self._skips: list[list[tuple[str, int]]] = []
        unquoted = _QUOTED.sub(lambda m: m[0] if m[1] is None else literal(m[1]), pattern)
        self._tokens = list(_TOKEN.finditer(unquoted))[::-1]
        first = self._state()
        self._matched = self._skip(self._alternatives("")(self._skip(first)))
        for state in (first, self._matched):
            self._reads[state].append((ANY_CHARACTER, state))
        self.start = self._closure([first], (_FREE, _AT_START))
        self.matches_empty = self._matched in self._closure([first], (_FREE, _AT_START, _AT_END))

    @property
    def size(self) -> int:
        return len(self._reads)

    def step(self, states: States, atoms: frozenset[str]) -> States:
        """Where reading a character that matches exactly these atoms leads."""
        targets = [to for state in states for atom, to in self._reads[state] if atom in atoms]
        reached = self._closure(targets, (_FREE,))
        return frozenset([self._matched]) if self._matched in reached else reached

    def accepts(self, states: States) -> bool:
        """Whether a string that is not empty may end here."""
        return self._matched in self._closure(states, (_FREE, _AT_END))

    def tours(self) -> Iterator[list[str]]:
        """For each atom that can be read, the atoms of a short way through it to a match."""
        edges = [
            (source, atom, target)
            for source, (reads, skips) in enumerate(zip(self._reads, self._skips, strict=True))
            for atom, target in [*reads, *(("", to) for _, to in skips)]
        ]
        heads = _shortest_ways(0, edges)
        tails = _shortest_ways(self._matched, [edge[::-1] for edge in edges])
        # The rounds of a repeat share the very same atoms, and the first round will do.
        firsts = {id(atom): (a, atom, b) for a, atom, b in reversed(edges) if atom}
        for source, atom, target in reversed(firsts.values()):
            if source in heads and target in tails:
                head = reversed(list(_way_back(heads, source)))
                yield [*head, atom, *_way_back(tails, target)]

    def _closure(self, states: Iterable[int], allowed: tuple[str, ...]) -> States:
        reached = set(states)
        pending = list(reached)
        while pending:
            for condition, to in self._skips[pending.pop()]:
                if condition in allowed and to not in reached:
                    reached.add(to)
                    pending.append(to)
        return frozenset(reached)

    def _state(self) -> int:
        if len(self._reads) >= _MAX_STATES:
            raise Undecidable
        self._reads.append([])
        self._skips.append([])
        return len(self._reads) - 1

    def _skip(self, source: int, condition: str = _FREE) -> int:
        self._skips[source].append((condition, target := self._state()))
        return target

    def _join(self, ends: Iterable[int]) -> int:
        target = self._state()
        for end in ends:
            self._skips[end].append((_FREE, target))
        return target

    def _alternatives(self, flags: str) -> _Piece:
        """Parse up to the end of the group."""
        branches: list[list[_Piece]] = [[]]
        while self._tokens and (token := self._tokens.pop())[0] != ")":
            if token[0] == "|":
                branches.append([])
            elif token["ends"] == ")":
                flags = _with_flags(flags, token["flags"])
            elif token["group"]:
                branches[-1].append(self._alternatives(_with_flags(flags, token["flags"] or "")))
            elif token["repeat"] and branches[-1]:
                branches[-1].append(self._repeat(branches[-1].pop(), *_limits(token)))
            else:
                branches[-1].append(self._atom(token[0], flags))

        def build(source: int) -> int:
            ends = []
            for branch in branches:
                end = self._skip(source)
                for piece in branch:
                    end = piece(end)
                ends.append(end)
            return self._join(ends)

        return build

    def _atom(self, text: str, flags: str) -> _Piece:
        if text in (r"\b", r"\B") or (text in ("^", "$") and "m" in flags):
            raise Undecidable
        if text in _ANCHORS:
            return lambda source: self._skip(source, _ANCHORS[text])
        atom = f"(?{flags}:{literal(text) if len(text) == 1 and text != '.' else text})"
        self.atoms.add(atom)

        def build(source: int) -> int:
            self._reads[source].append((atom, target := self._state()))
            return target

        return build

    def _repeat(self, piece: _Piece, least: int, most: int | None) -> _Piece:
        def build(source: int) -> int:
            ends = [source]
            for _ in range(least if most is None else most):
                ends.append(piece(ends[-1]))
            if most is not None:
                return self._join(ends[least:])
            loop = self._skip(ends[-1])
            self._skips[piece(loop)].append((_FREE, loop))
            return self._skip(loop)

        return build


def _shortest_ways(start: int, edges: list[tuple[int, str, int]]) -> _Ways:
    leaving: dict[int, list[tuple[str, int]]] = {}
    for source, atom, target in edges:
        leaving.setdefault(source, []).append((atom, target))
    ways: _Ways = {start: None}
    pending = [start]
    for source in pending:
        for atom, target in leaving.get(source, ()):
            if target not in ways:
                ways[target] = source, atom
                pending.append(target)
    return ways


def _way_back(ways: _Ways, state: int) -> Iterator[str]:
    while step := ways[state]:
        state, atom = step
        if atom:
            yield atom


def _limits(token: re.Match[str]) -> tuple[int, int | None]:
    if token["least"] is None:
        return _REPEATS[token["repeat"]]
    most = token["most"] if token["comma"] else token["least"]
    return int(token["least"]), int(most) if most else None


def _with_flags(flags: str, change: str) -> str:
    added, _, removed = change.partition("-")
    return "".join(sorted(set(flags + added) - set(removed)))


@lru_cache(maxsize=512)
def compiled(pattern: str) -> Any:
    import re2

    if pattern_problem(pattern):
        raise Undecidable
    try:
        return re2.compile(pattern, re2_options(8 * 2**20, captures=True))
    except (re2.error, UnicodeError) as error:
        raise Undecidable from error


def strings(
    matching: tuple[str, ...],
    missing: str | None,
    shortest: int,
    longest: float,
    spend: Spend = lambda _: None,
) -> Iterator[str]:
    """Yields nothing only if there is no such string; raises Undecidable if it cannot tell."""
    if shortest > longest:
        return
    yield from _search(matching, missing).strings(shortest, longest, spend)
    if any(_BEYOND_ASCII.search(pattern) for pattern in (*matching, missing or "")):
        raise Undecidable


def specimens(pattern: str, spend: Spend) -> Iterator[str]:
    """Strings that between them take each alternative and each optional part of the pattern.

    Anchors are passed over, so a few may not match.
    """
    try:
        automaton = automaton_of(_BOUNDARY.sub(lambda found: found["kept"] or "", pattern))
    except Undecidable:
        return
    spend(automaton.size)
    seen = set()
    for tour in automaton.tours():
        spend(len(tour))
        if (text := "".join(map(_character_of, tour))) not in seen:
            seen.add(text)
            yield text


@lru_cache(maxsize=512)
def _character_of(atom: str) -> str:
    return "".join(compiled(atom).findall(_ALPHABET)[:1])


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

    def strings(self, shortest: int, longest: float, spend: Spend) -> Iterator[str]:
        if shortest > LONGEST:
            raise Undecidable
        if shortest == 0 and [each.matches_empty for each in self._automata] == self._wanted:
            yield ""
        layers: list[_Layer] = []
        seen: set[_Position] = set()
        for length, layer in zip(count(1), self._layers(spend)):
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

    def _layers(self, spend: Spend) -> Iterator[_Layer]:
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
                    spend(size * len(self._classes))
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
