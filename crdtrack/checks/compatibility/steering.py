"""A search for a value, or an update, that the old rules take and a new rule refuses.

It starts from a plain value, and edits only what the tests that are in the way read (`goals`,
`edits`). Each result is edited in turn, the closest most often. Only running the rules themselves
says that one is a witness.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, NamedTuple

from crdtrack.checks.compatibility.edits import Editor
from crdtrack.checks.compatibility.examples import Examples, Exhausted, in_turn
from crdtrack.checks.compatibility.expressions import OLD_SELF, SELF, Rule, is_transition
from crdtrack.checks.compatibility.goals import Gap, Goal, gap_of, hints_by_path, operands
from crdtrack.checks.compatibility.hints import NO_HINTS, Hints, hints_of_tests
from crdtrack.checks.compatibility.paths import Path, anywhere, put, values_at
from crdtrack.checks.compatibility.shape import Shape, accepts, accepts_update, rule_passes
from crdtrack.schema.objects.pruning import apply_defaults
from crdtrack.schema.objects.validation import validate

Write = dict[str, Any]
"""The value of `self` and, in an update, of `oldSelf`."""
_NOW, _BEFORE = SELF.name, OLD_SELF.name
_TOP: Path = (_NOW,)
_EFFORT_PER_TEST = 30
_EFFORT_PER_WRITE = 100
_FIRST_TURN = 4
"""A new write waits as if it had had so many turns, so that most are never edited."""
_PULL = 4
"""How many times more turns a write gets for being one test closer."""
_SMALL = 200
"""In characters. A larger write gets fewer turns, since each costs more."""
_FARTHEST = 100
_INVALID = 0.5
"""Added to the distance of a write that the old schema refuses."""


class _Obstacle(NamedTuple):
    """A test that is in the way, of a rule whose `self` is at this place."""

    test: Goal
    place: Path


class _Standing(NamedTuple):
    distance: float
    obstacles: tuple[_Obstacle, ...]


class Target(NamedTuple):
    """The rule to break."""

    rule: Rule
    new: Shape
    stored: Callable[[Any], Any]
    """Gives an old value as the new schema would validate it."""


def refused_values(old: Shape, target: Target, examples: Examples) -> Iterator[Any]:
    start = {_NOW: Editor(examples).plain(old)}
    return (write[_NOW] for write in _Steering(old, target, examples).search(start))


def refused_updates(old: Shape, target: Target, examples: Examples) -> Iterator[tuple[Any, Any]]:
    start = dict.fromkeys((_NOW, _BEFORE), Editor(examples).plain(old))
    writes = _Steering(old, target, examples).search(start)
    return ((write[_BEFORE], write[_NOW]) for write in writes)


def valid_values(shape: Shape, examples: Examples) -> Iterator[Any]:
    """With no rule to break, the search only mends what the shape's own rules refuse."""
    start = {_NOW: next(examples.likely(shape), None)}
    return (write[_NOW] for write in _Steering(shape, None, examples).search(start))


class _Steering:
    def __init__(self, old: Shape, target: Target | None, examples: Examples) -> None:
        self._old, self._target, self._examples = old, target, examples
        self._editor = Editor(examples)
        examples.spend(sum(len(rule.text) for rule in old.rules))
        before = [rule.expr for rule in old.rules]
        after = [target.rule.expr] if target else []
        self._settled = operands(before)
        self._goals: dict[tuple[str, bool], Goal] = {}
        self._hints: dict[Path, list[Hints]] = {}
        for path, hints in hints_by_path(after + before):
            self._hints.setdefault(anywhere(path), []).append(hints)
        kept = {rule.expr for rule in target.new.rules}.intersection(before) if target else before
        shared = hints_of_tests(before).common(hints_of_tests(after))
        self._unchanged = shared.plus(hints_of_tests(list(kept)))
        """These are tried last: a literal that only one side has is likelier to tell them apart."""

    def search(self, start: Write) -> Iterator[Write]:
        """Raises Exhausted."""
        seen, serial = set(), count()
        alike: Counter[_Standing] = Counter()
        queue: list[tuple[float, int, float, Iterator[Write]]] = [(0, -1, 1, iter([start]))]
        while queue:
            due, order, pace, writes = heapq.heappop(queue)
            if (write := next(writes, None)) is None:
                continue
            heapq.heappush(queue, (due + pace, order, pace, writes))
            self._examples.spend(len(key := repr(write)) // 8)
            if key in seen or None in write.values():
                continue
            seen.add(key)
            if (standing := self._measured(write, len(key))) is None:
                yield write
                continue
            # Writes that stand alike share their turns, and the first gets most.
            alike[standing] += 1
            pace = _PULL ** min(standing.distance, _FARTHEST) * alike[standing]
            pace *= 1 + len(key) / _SMALL
            edited = self._edited(write, standing.obstacles)
            heapq.heappush(queue, (pace * _FIRST_TURN, next(serial), pace, edited))

    def _measured(self, write: Write, size: int) -> _Standing | None:
        """None for a witness."""
        self._examples.spend(_EFFORT_PER_WRITE + size * 2)
        is_valid, is_refused, gaps = self._is_valid(write), True, []
        if self._target:
            rule, new, stored = self._target
            seen = {side: stored(value) for side, value in write.items()}
            is_refused = self._passes(rule, new, seen) is False
            # Any nonsense is refused. What counts is how near it is to a refusal for the change.
            if not (is_refused and is_valid):
                gaps.append((self._gap(rule, new, seen, wanted=False, is_met=is_refused), _TOP))
        if is_refused and is_valid:
            return None
        if not is_valid:
            gaps += [*self._faults(write), (Gap(_INVALID), _TOP)]
        obstacles = tuple(_Obstacle(test, place) for gap, place in gaps for test in gap.unmet)
        return _Standing(sum(gap.distance for gap, _ in gaps), obstacles)

    def _is_valid(self, write: Write) -> bool:
        given = self._examples.kubernetes, self._examples.budget
        if _BEFORE not in write:
            return bool(accepts(self._old, write[_NOW], *given))
        return bool(
            accepts(self._old, write[_BEFORE], *given)
            and accepts(self._old, write[_NOW], *given, is_new=False)
            and accepts_update(self._old, write[_BEFORE], write[_NOW], *given)
        )

    def _faults(self, write: Write) -> Iterator[tuple[Gap, Path]]:
        """The old keywords and rules that it breaks, here and further down."""
        write = {side: apply_defaults(value, self._old.schema) for side, value in write.items()}
        for side, whole in write.items():
            if validate(whole, self._old.schema, self._examples.kubernetes):
                yield Gap(1), _TOP
            for place, shape, value in _ruled_places((side,), self._old, whole):
                for rule in shape.rules:
                    is_update = place == _TOP and is_transition(rule.expr)
                    given = write if is_update else {_NOW: value}
                    if not self._passes(rule, shape, given):
                        yield self._gap(rule, shape, given, wanted=True, is_met=False), place

    def _gap(self, rule: Rule, shape: Shape, write: Write, *, wanted: bool, is_met: bool) -> Gap:
        """`is_met` is what running the whole rule gave, which its tests may not account for."""
        if (rule.text, wanted) not in self._goals:
            settled = frozenset() if wanted else self._settled
            self._goals[rule.text, wanted] = Goal(rule.expr, wanted, settled=settled)
        goal = self._goals[rule.text, wanted]
        gap = gap_of(
            goal, lambda test: bool(self._passes(rule._replace(text=test.text), shape, write))
        )
        return gap if gap.unmet or is_met else Gap(1, (goal,))

    def _passes(self, rule: Rule, shape: Shape, write: Write) -> bool | None:
        examples = self._examples
        examples.spend(_EFFORT_PER_TEST + len(rule.text) // 4)
        if examples.budget.steps < 0:
            raise Exhausted
        given = examples.kubernetes, examples.budget, write.get(_BEFORE)
        return rule_passes(rule, write[_NOW], shape, *given)

    def _edited(self, write: Write, obstacles: tuple[_Obstacle, ...]) -> Iterator[Write]:
        readers: dict[Path, list[Goal]] = {}
        read_with: dict[Path, list[Path]] = {}
        for test, place in obstacles:
            paths = [place + path[1:] if path[0] == _NOW else path for path in test.paths]
            self._examples.spend(len(paths) ** 2)
            for path in (each for each in paths if each[0] in write):
                readers.setdefault(path, []).append(test)
                read_with.setdefault(path, []).extend(paths)
        yield from in_turn(
            [self._edited_at(write, path, read_with[path], readers[path]) for path in readers]
        )

    def _edited_at(
        self, write: Write, path: Path, read: list[Path], tests: list[Goal]
    ) -> Iterator[Write]:
        side, below = str(path[0]), path[1:]
        known = [*(test.hints for test in tests), *self._hints.get(anywhere(path), ())]
        self._examples.spend(_EFFORT_PER_WRITE + sum(len(kind) for each in known for kind in each))
        hints = NO_HINTS.plus(*known).ending_with(self._unchanged)
        others = (each for each in dict.fromkeys(read) if each != path[: len(each)])
        peers = [value for each in others for value in values_at(write, each)]
        for value in self._editor.edits(self._old, write[side], below, hints, peers):
            yield put(write, side, value)
            if _BEFORE in write:
                yield dict.fromkeys(write, value)


def _ruled_places(place: Path, shape: Shape, value: Any) -> Iterator[tuple[Path, Shape, Any]]:
    if not shape.has_rules:
        return
    yield place, shape, value
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _ruled_places((*place, index), shape.items, item)
    elif isinstance(value, dict):
        for name, each in value.items():
            if field := shape.field(name):
                yield from _ruled_places((*place, name), field, each)
