"""Proving that a new CEL rule or junctor passes every old value, by trying every case.

A case settles only what is looked at: whether a field is there, which enum value it has, how a
comparison comes out. So there are few, and a proof that needs too many is given up.
"""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from crdtrack.checks.compatibility.acceptance import Answer, all_of
from crdtrack.checks.compatibility.cel.evaluation import passes
from crdtrack.checks.compatibility.cel.syntax import Expr
from crdtrack.checks.compatibility.cel.values import Maybe, Symbol, typed
from crdtrack.checks.compatibility.narrowing import Narrowings
from crdtrack.checks.compatibility.searches import finite_values
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Schema
from crdtrack.schema.objects.defaulting import apply_defaults
from crdtrack.schema.objects.validation import validate

_MAX_CASES = 3000
_STRUCTURE = ("properties", "required", "allOf", "anyOf", "oneOf", "not")


def rule_holds(
    rule: Expr, old: Shape, new: Shape, kubernetes: KubernetesVersion, *, optional_old_self: bool
) -> bool:
    def answer(cases: _Cases, value: Any) -> Answer:
        if optional_old_self and cases.choose("created", [True, False]):
            return passes(rule, {"self": value, "oldSelf": Maybe(False)})
        before = cases.value(("oldSelf",), old, new)
        if before is None:
            return True
        return passes(
            rule, {"self": value, "oldSelf": Maybe(True, before) if optional_old_self else before}
        )

    return _always(old, new, kubernetes, answer, as_cel=True)


def clause_holds(clause: Schema, old: Shape, new: Shape, kubernetes: KubernetesVersion) -> bool:
    return _always(old, new, kubernetes, lambda cases, v: cases.meets(v, clause), as_cel=False)


def _always(
    old: Shape,
    new: Shape,
    kubernetes: KubernetesVersion,
    answer: Callable[["_Cases", Any], Answer],
    *,
    as_cel: bool,
) -> bool:
    cases = _Cases(kubernetes)

    def holds() -> bool:
        value = cases.value(("self",), old, new)
        if value is None:
            return True
        seen = _for_cel(value, new)
        if answer(cases, seen if as_cel else value):
            return True
        # The case does not count if the old schema ruled it out.
        return any(passes(each, {"self": seen}) is False for each in old.conditions) or any(
            cases.meets(value, junctor) is False for junctor in old.junctors
        )

    try:
        return cases.answers(holds, stop_at=False) == {True}
    except _TooManyCases:
        return False


class _TooManyCases(Exception):
    pass


class _Fork(Exception):
    def __init__(self, key: Hashable, options: list[Any]) -> None:
        self.key, self.options = key, options


class _Cases:
    """Runs a question again for each way of settling what it turns out to ask."""

    def __init__(self, kubernetes: KubernetesVersion) -> None:
        self.kubernetes = kubernetes
        self.depth = 0
        self._settled: dict[Hashable, Any] = {}
        self._tried = 0
        self._finite: dict[Hashable, list[Any] | None] = {}

    def choose(self, key: Hashable, options: list[Any]) -> Any:
        if key not in self._settled:
            raise _Fork(key, options)
        return self._settled[key]

    def answers(self, question: Callable[[], Answer], *, stop_at: Answer) -> set[Answer]:
        outer, pending = self._settled, [self._settled]
        answers: set[Answer] = set()
        self.depth += 1
        while pending and stop_at not in answers:
            self._tried += 1
            if self._tried > _MAX_CASES:
                raise _TooManyCases
            self._settled = settled = pending.pop()
            try:
                answers.add(question())
            except _Fork as fork:
                pending += [settled | {fork.key: option} for option in fork.options]
        self._settled = outer
        self.depth -= 1
        return answers

    def value(self, key: tuple[Any, ...], old: Shape, new: Shape) -> Any:
        """Some old value as the new schema stores it: a JSON value, or a symbol."""
        if key not in self._finite:
            self._finite[key] = finite_values(old, self.kubernetes)
        if old.takes_null and self.choose((*key, "is null"), [True, False]):
            return None
        if (values := self._finite[key]) is None:
            return _OldValue(self, key, old, new)
        return apply_defaults(self.choose((*key, "is"), values), new.schema)

    def meets(self, value: Any, clause: Schema) -> Answer:
        if not isinstance(value, _OldValue):
            return not validate(value, clause, self.kubernetes)
        return all_of(self._meets_keyword(value, *entry, clause) for entry in clause.items())

    def _meets_keyword(
        self, value: "_OldValue", keyword: str, stated: Any, clause: Schema
    ) -> Answer:
        if keyword not in _STRUCTURE:
            return self._meets_plain(value, keyword, clause)
        if keyword == "not":
            answer = self.meets(value, stated)
            return None if answer is None else not answer
        if keyword in ("required", "properties"):
            if value.old.kinds != ("object",):
                return None if "object" in value.old.kinds else True
            members = ((name, value.member(name)) for name in stated)
            if keyword == "required":
                return all(member.present for _, member in members)
            return all_of(self.meets(m.value, stated[name]) for name, m in members if m.present)
        answers = (self.meets(value, branch) for branch in stated)
        if keyword == "allOf":
            return all_of(answers)
        if keyword == "anyOf":
            failed = all_of(None if answer is None else not answer for answer in answers)
            return None if failed is None else not failed
        settled = list(answers)
        return None if None in settled else settled.count(True) == 1

    def _meets_plain(self, value: "_OldValue", keyword: str, clause: Schema) -> Answer:
        if keyword in ("description", "title", "exclusiveMinimum", "exclusiveMaximum"):
            return True
        if keyword in ("items", "additionalProperties", "type"):
            return None
        flag = f"exclusive{keyword.title()}"
        alone = {name: clause[name] for name in (keyword, flag) if name in clause}
        is_about_members = keyword.endswith("Properties") or keyword == "uniqueItems"
        if not is_about_members and not any(Narrowings(value.old, Shape(alone), self.kubernetes)):
            return True
        if keyword == "enum":
            return any(value.equals(member) for member in clause[keyword])
        return bool(self.choose((value.key, repr(alone)), [True, False]))


class _OldValue(Symbol):
    """Any value that the old shape takes, after the new shape's defaults."""

    key: tuple[Any, ...]

    def __init__(self, cases: _Cases, key: tuple[Any, ...], old: Shape, new: Shape) -> None:
        super().__init__(key, cases.choose)
        self._cases, self.old, self._new = cases, old, new

    def equals(self, constant: Any) -> bool:
        """Under the key that a rule's `==` has, so that rules and junctors agree."""
        return Symbol(("==", (self.key, repr(constant))), self.choose).truth()

    def member(self, name: str) -> Maybe:
        old, new = self.old.field(name), self._new.field(name) or self._new.anything
        before, after = self.old.default_of(name), self._new.default_of(name)
        key = (*self.key, "field", name)
        if old is not None:
            # Where the default stays the same, it is one of the old values.
            given = name in self.old.required if before is None else before == after
            if given or self.choose((*key, "is there"), [True, False]):
                return Maybe(True, self._cases.value(key, old, new))
        return Maybe(False) if after is None else Maybe(True, apply_defaults(after, new.schema))

    def lookup(self, name: str) -> Maybe:
        member = self.member(name)
        if member.value is None:
            return Maybe(False)
        return Maybe(True, _for_cel(member.value, self._new.field(name) or self._new.anything))

    def for_any_member(self, question: Callable[[Any], Answer]) -> set[Answer]:
        return self._cases.answers(partial(self._ask_of_a_member, question), stop_at=None)

    def _ask_of_a_member(self, question: Callable[[Any], Answer]) -> Answer:
        key = (*self.key, "member", self._cases.depth)
        if self.old.kinds != ("array",):
            return question(Symbol(key, self.choose))
        item = self._cases.value(key, self.old.items, self._new.items)
        return question(_for_cel(item, self._new.items))


def _for_cel(value: Any, shape: Shape) -> Any:
    return value if isinstance(value, Symbol) else typed(value, shape.schema)
