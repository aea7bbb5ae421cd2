"""How far a value is from making a rule true or false, and which parts of it are in the way.

To break `!has(self.a) || self.a < 5`, two tests must come out right: `has(self.a)` and
`!(self.a < 5)`. A value that fails one of them is closer than a value that fails both.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from crdtrack.checks.compatibility.expressions import Expr, descendants
from crdtrack.checks.compatibility.hints import PARSERS, Hints, hints_of_tests
from crdtrack.checks.compatibility.paths import COUNTERS, QUANTIFIERS, Path, is_loop, paths_read
from crdtrack.checks.compatibility.spelling import spelt

_BOOLEAN = ("&&", "||", "!", "==", "!=", "<", "<=", "in")
_WEIGHT_OF_AIDS = 0.5
_WEIGHT_OF_MILESTONES = 0.2
_SHARES = (1 / 64, 1 / 8, 1 / 2, 3 / 4)


@dataclass(frozen=True, eq=False)
class Goal:
    """That an expression comes out as wanted. Inside loops, that it does so for some member."""

    expr: Expr
    wanted: bool
    loops: tuple[Expr, ...] = ()
    settled: frozenset[tuple[str, Expr]] = frozenset()
    """Operands of `&&` and `||` that the old rules have too, and so are unlikely to decide."""

    @cached_property
    def ways(self) -> list[list["Goal"]]:
        """To meet it, meet all the goals of any one way. A single test has none."""
        op, args, wanted = self.expr.op, self.expr.args, self.wanted
        if op == "!":
            return [[self._of(args[0], not wanted)]]
        if op == ("&&" if wanted else "||"):
            return [[self._of(each, wanted) for each in args]]
        if op in ("&&", "||"):
            changed = [each for each in args if (op, each) not in self.settled]
            return [[self._of(each, wanted)] for each in changed or args]
        if op == "?":
            branches = zip((True, False), args[1:], strict=True)
            return [
                [self._of(args[0], test), self._of(then, wanted)]
                for test, then in branches
                if then.op != "literal" or then.value is wanted
            ]
        if op in ("==", "!=") and any(each.op in _BOOLEAN or _is_has(each) for each in args):
            differ = wanted != (op == "==")
            return [[self._of(args[0], v), self._of(args[1], v != differ)] for v in (True, False)]
        return []

    @cached_property
    def aids(self) -> list["Goal"]:
        """Steps towards a single test: its operands have values, and its loops find a member."""
        return [] if self.expr.op == "defined" else list(self._aids_in(self.expr))

    @cached_property
    def milestones(self) -> list["Goal"]:
        """A total that must pass 1,000 is on its way once it passes 15, 125, 500 and 750."""
        if self.expr.op not in ("<", "<="):
            return []
        limit, total = self.expr.args if self.wanted else self.expr.args[::-1]
        if (limit.op, limit.name) != ("literal", "int") or limit.value < 3:
            return []
        values = dict.fromkeys(int(limit.value * share) for share in _SHARES)
        return [self._of(Expr("<", (limit._replace(value=n), total)), True) for n in values]

    @cached_property
    def text(self) -> str:
        """A rule that passes if the goal is met."""
        return spelt(self._whole)

    @cached_property
    def paths(self) -> list[Path]:
        return paths_read(self._whole)

    @cached_property
    def hints(self) -> Hints:
        return hints_of_tests([self.expr, *(loop.args[0] for loop in self.loops)])

    @cached_property
    def _whole(self) -> Expr:
        whole = self.expr if self.wanted else Expr("!", (self.expr,))
        for loop in reversed(self.loops):
            whole = Expr("method", (*loop.args[:-1], whole), "exists")
        return whole

    def _of(self, expr: Expr, wanted: bool) -> "Goal":
        return replace(self, expr=expr, wanted=wanted)

    def _aids_in(self, expr: Expr) -> Iterator["Goal"]:
        if is_loop(expr):
            if expr.name in QUANTIFIERS + COUNTERS:
                wanted = self.wanted or expr is not self.expr or expr.name in COUNTERS
                yield replace(self, expr=expr.args[-1], wanted=wanted, loops=(*self.loops, expr))
            yield from self._aids_in(expr.args[0])
        elif not _is_has(expr):
            if expr.op == "select" or (expr.op == "call" and expr.name in PARSERS):
                yield self._of(Expr("defined", (expr,)), True)
            for each in expr.args if expr.op != "select" else ():
                yield from self._aids_in(each)


class Gap(NamedTuple):
    distance: float = 0
    unmet: tuple[Goal, ...] = ()
    """Single tests, those of the shortest way first."""


def gap_of(goal: Goal, is_met: Callable[[Goal], bool]) -> Gap:
    if not goal.ways:
        if is_met(goal):
            return Gap()
        aids = _of_all(goal.aids, is_met)
        progress = sum(takewhile(bool, map(is_met, goal.milestones))) * _WEIGHT_OF_MILESTONES
        return Gap(1 - progress + aids.distance * _WEIGHT_OF_AIDS, (*aids.unmet, goal))
    gaps = []
    for way in goal.ways:
        gaps.append(_of_all(way, is_met))
        if not gaps[-1].distance:
            return Gap()
    gaps.sort(key=lambda each: each.distance)
    return Gap(gaps[0].distance, tuple(test for each in gaps for test in each.unmet))


def _of_all(goals: list[Goal], is_met: Callable[[Goal], bool]) -> Gap:
    gaps = [gap_of(goal, is_met) for goal in goals]
    return Gap(sum(gap.distance for gap in gaps), tuple(t for gap in gaps for t in gap.unmet))


def operands(rules: list[Expr]) -> frozenset[tuple[str, Expr]]:
    """Those of `&&` and `||`, at any depth. All the rules together are one `&&`."""
    chains = (each for each in descendants(Expr("&&", tuple(rules))) if each.op in ("&&", "||"))
    return frozenset((chain.op, operand) for chain in chains for operand in chain.args)


def hints_by_path(rules: Iterable[Expr]) -> Iterator[tuple[Path, Hints]]:
    """What each test in the rules says of each place that it reads."""
    waiting = [Goal(rule, True) for rule in rules]
    seen = set()
    for goal in waiting:
        if (goal.expr, goal.loops) in seen:
            continue
        seen.add((goal.expr, goal.loops))
        if goal.ways:
            waiting += (each for way in goal.ways for each in way)
        elif is_loop(goal.expr) and goal.expr.name in QUANTIFIERS:
            waiting += goal.aids
        else:
            yield from ((path, goal.hints) for path in goal.paths)


def _is_has(expr: Expr) -> bool:
    return (expr.op, expr.name) == ("call", "has")
