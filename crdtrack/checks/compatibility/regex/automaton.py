"""An RE2 pattern as a nondeterministic automaton that searches a string, as the server does."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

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
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}

_Piece = Callable[[int], int]
"""Adds its states after the given one and returns the last. A repeat calls it once per copy."""


class Undecidable(Exception):
    """The pattern is invalid, too large, or uses word boundaries or multi-line anchors."""


def literal(text: str) -> str:
    """A pattern for exactly this text."""
    return re.sub(r"([!-/:-@\[-^`{-~])", r"\\\1", text)


@lru_cache(maxsize=256)
def automaton_of(pattern: str) -> "Automaton":
    if pattern_problem(pattern, short_named_groups=True):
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

    def step(self, states: States, atoms: frozenset[str]) -> States:
        """Where reading a character that matches exactly these atoms leads."""
        targets = [to for state in states for atom, to in self._reads[state] if atom in atoms]
        reached = self._closure(targets, (_FREE,))
        return frozenset([self._matched]) if self._matched in reached else reached

    def accepts(self, states: States) -> bool:
        """Whether a string that is not empty may end here."""
        return self._matched in self._closure(states, (_FREE, _AT_END))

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


def _limits(token: re.Match[str]) -> tuple[int, int | None]:
    if token["least"] is None:
        return _REPEATS[token["repeat"]]
    most = token["most"] if token["comma"] else token["least"]
    return int(token["least"]), int(most) if most else None


def _with_flags(flags: str, change: str) -> str:
    added, _, removed = change.partition("-")
    return "".join(sorted(set(flags + added) - set(removed)))
