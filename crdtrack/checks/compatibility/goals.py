"""How far a value is from making a rule true or false, and which parts of it are in the way.

To break `!has(self.a) || self.a < 5`, two tests must come out right: `has(self.a)` and
`!(self.a < 5)`. A value that fails one of them is closer than a value that fails both.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from crdtrack.checks.compatibility.expressions import OLD_SELF, SELF, Expr, descendants
from crdtrack.checks.compatibility.hints import PARSERS, Hints, hints_of_tests


class Each(Enum):
    """A step to any member of a list or a map. Either one leads to a list's items."""

    KEY = auto()
    VALUE = auto()


Path = tuple[str | int | Each, ...]
"""It starts with `self` or `oldSelf`."""
_Scope = dict[str, Path | None]
_ROOTS: _Scope = {each.name: (each.name,) for each in (SELF, OLD_SELF)}
_QUANTIFIERS = ("all", "exists")
_COUNTERS = ("exists_one", "existsOne", "filter")
_TRANSFORMS = ("transformList", "transformMap", "transformMapEntry")
_OPTIONAL_MAPS = ("optMap", "optFlatMap")
_LOOPS = (*_QUANTIFIERS, *_COUNTERS, *_TRANSFORMS, *_OPTIONAL_MAPS, "map", "sortBy")
_BOOLEAN = ("&&", "||", "!", "==", "!=", "<", "<=", "in")
_FORMS = {"!": "!{}", "negate": "-{}", "?": "{} ? {} : {}", "[": "{}[{}]", "[?": "{}[?{}]"}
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
        return _spelt(self._whole)

    @cached_property
    def paths(self) -> list[Path]:
        """What it reads, the deepest first."""
        return sorted(dict.fromkeys(_reads(self._whole, _ROOTS)), key=len, reverse=True)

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
        if _is_loop(expr):
            if expr.name in _QUANTIFIERS + _COUNTERS:
                wanted = self.wanted or expr is not self.expr or expr.name in _COUNTERS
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
        elif _is_loop(goal.expr) and goal.expr.name in _QUANTIFIERS:
            waiting += goal.aids
        else:
            yield from ((path, goal.hints) for path in goal.paths)


def _is_has(expr: Expr) -> bool:
    return (expr.op, expr.name) == ("call", "has")


def _is_loop(expr: Expr) -> bool:
    return expr.op == "method" and expr.name in _LOOPS and len(expr.args) > 2


def _reads(expr: Expr, scope: _Scope) -> Iterator[Path]:
    if expr.op in ("name", "select", ".?", "[", "[?"):
        yield from filter(None, [_source(expr, scope)])
        while expr.op in ("select", ".?", "[", "[?"):
            yield from (path for index in expr.args[1:] for path in _reads(index, scope))
            expr = expr.args[0]
    if _is_loop(expr):
        yield from _reads(expr.args[0], scope)
        variables = _variables(expr, _source(expr.args[0], scope))
        for each in expr.args[1:]:
            yield from _reads(each, scope | variables)
    else:
        yield from (path for each in expr.args for path in _reads(each, scope))


def _source(expr: Expr, scope: _Scope) -> Path | None:
    """The place that a value comes from. A function's result is taken to come from its subject."""
    if expr.op == "name":
        return scope.get(expr.name)
    if not expr.args or not (path := _source(expr.args[expr.op == "?"], scope)):
        return None
    if expr.op in ("select", ".?"):
        return (*path, expr.name)
    if expr.op in ("[", "[?"):
        key = expr.args[1]
        is_named = key.op == "literal" and type(key.value) in (str, int)
        return (*path, key.value if is_named else Each.VALUE)
    return path


def _variables(loop: Expr, over: Path | None) -> _Scope:
    if loop.name in _OPTIONAL_MAPS:
        return {loop.args[1].name: over}
    has_two = len(loop.args) > 3 and loop.name != "map"
    names = [each.name for each in loop.args[1 : 2 + has_two]]
    return {name: over and (*over, step) for name, step in zip(names, Each, strict=False)}


def _spelt(expr: Expr) -> str:
    """As CEL. What cannot be spelt does not compile, and so is never met."""
    args = [f"({_spelt(each)})" if _is_operation(each) else _spelt(each) for each in expr.args]
    match expr.op:
        case "literal":
            return _literal(expr)
        case "name":
            return expr.name
        case "select" | ".?":
            return f"{args[0]}{'.' if expr.op == 'select' else '.?'}{expr.value}"
        case "method" if args:
            return f"{args[0]}.{expr.name}({', '.join(args[1:])})"
        case "call":
            return f"{expr.name}({', '.join(args)})"
        case "defined":
            return f"[{args[0]}].size() == 1"
        case "list" | "other":
            return _collection(expr, args)
    return _FORMS[expr.op].format(*args) if expr.op in _FORMS else f" {expr.op} ".join(args)


def _is_operation(expr: Expr) -> bool:
    return expr.op in (*_BOOLEAN, "?", "negate", "defined", *"+-*/%")


def _literal(expr: Expr) -> str:
    if isinstance(expr.value, bytes):
        return "b'" + "".join(f"\\x{byte:02x}" for byte in expr.value) + "'"
    return json.dumps(expr.value, ensure_ascii=False) + "u" * (expr.name == "uint")


def _collection(expr: Expr, args: list[str]) -> str:
    if expr.name == "MapOf":
        half = len(args) // 2
        args = [f"{key}: {value}" for key, value in zip(args[:half], args[half:], strict=True)]
    optional = expr.value if expr.name else ()
    members = ", ".join("?" * (index in optional) + each for index, each in enumerate(args))
    return f"{{{members}}}" if expr.name == "MapOf" else f"[{members}]"
