"""Where one shape's own keywords reject a value that another shape takes.

This is arithmetic on keywords. Whether such a value survives the old side's junctors and CEL
rules is for the caller to find out.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from crdtrack.cel.limits import Budget
from crdtrack.checks.compatibility.changes import listed, transition
from crdtrack.checks.compatibility.examples import (
    FEW_INTEGERS,
    Examples,
    Search,
    finite_values,
    likely,
    sized,
    some_integers,
    these,
    without,
)
from crdtrack.checks.compatibility.hints import Hints, format_name
from crdtrack.checks.compatibility.regex import Undecidable, literal, strings
from crdtrack.checks.compatibility.shape import KINDS, SIZES, Bound, Shape, accepts
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Schema
from crdtrack.schema.objects.pruning import apply_defaults
from crdtrack.schema.objects.scalars import format_test
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import as_float, same, shown

_UUID_LENGTHS = (32, 36)
_FORMAT_LENGTHS = dict.fromkeys(("uuid", "uuid3", "uuid4", "uuid5"), _UUID_LENGTHS) | {
    "date": (10, 10),
    "bsonobjectid": (24, 24),
    "k8sshortname": (1, 63),
    "k8slongname": (1, 253),
}
_WIDER_FORMATS = dict.fromkeys(("uuid3", "uuid4", "uuid5"), "uuid") | {
    "isbn10": "isbn",
    "isbn13": "isbn",
    "k8sshortname": "k8slongname",
}
_OUT_OF_FORMAT = {"int32": 2**31, "float": 1e39}
_NOUNS = {"string": "strings", "array": "lists", "object": "objects"}


class Narrowing(NamedTuple):
    rule: str
    keyword: str
    change: str
    victims: str
    """The values that are now rejected, in the plural."""
    clause: Schema
    """The new demand alone."""
    search: Search
    """For values that may well meet the old shape and not the clause."""
    certain: bool = True
    """The old keywords do allow such a value."""
    field: str | None = None


class Narrowings:
    def __init__(self, old: Shape, new: Shape, kubernetes: KubernetesVersion) -> None:
        self._old, self._new, self._kubernetes = old, new, kubernetes
        self._kinds = [kind for kind in old.kinds if kind in new.kinds]

    def __iter__(self) -> Iterator[Narrowing]:
        found = list(chain(self._types(), self._enums(), self._by_kind()))
        values = finite_values(self._old, self._kubernetes) if found else None
        for narrowing in found:
            if values is None:
                yield narrowing
            elif lost := self._rejected(narrowing.clause, values):
                victims = f"the value{'s' * (len(lost) > 1)} {listed(lost)}"
                yield narrowing._replace(victims=victims, search=these(lost), certain=True)

    def rejects(self, clause: Schema, value: Any) -> bool:
        stored = apply_defaults(value, self._new.on_creation.schema)
        return bool(validate(stored, clause, self._kubernetes))

    def _rejected(self, clause: Schema, values: list[Any]) -> list[Any]:
        texts = {member for member in clause.get("enum", ()) if isinstance(member, str)}
        doubtful = (value for value in values if not (isinstance(value, str) and value in texts))
        return [value for value in doubtful if self.rejects(clause, value)]

    def _by_kind(self) -> Iterator[Narrowing]:
        for kind in SIZES:
            if kind in self._kinds:
                yield from self._sizes(kind)
        if "string" in self._kinds:
            yield from self._patterns()
            yield from self._formats()
        if "integer" in self._kinds or "number" in self._kinds:
            limits = [*self._bounds(), *self._multiples()]
            yield from limits or self._misread_limits()
            yield from self._number_formats()
        if "object" in self._kinds:
            yield from self._required()

    def _types(self) -> Iterator[Narrowing]:
        old, new = self._old, self._new
        if lost := [kind for kind in old.kinds if kind not in new.kinds]:
            yield Narrowing(
                "type-changed",
                "type",
                f"The type went from {_type_name(old)} to {_type_name(new)}",
                "fractions" if lost == ["number"] else "values of the old type",
                {"anyOf": [{"type": kind} for kind in new.kinds] or [{"type": "null"}]},
                lambda examples: (v for k in lost for v in islice(examples.of_kind(old, k), 40)),
            )

    def _enums(self) -> Iterator[Narrowing]:
        for allowed in self._added("enum"):
            change = "`enum` changed" if self._old.stated("enum") else self._change("enum", allowed)
            texts = [literal(value) for value in allowed if isinstance(value, str)]
            narrowing = self._plain("enum-narrowed", "enum", allowed, "other values")
            if self._old.kinds == ("string",) and texts and not self._old.stated("enum"):
                yield from self._unmatched(narrowing._replace(change=change), "|".join(texts))
            else:
                yield narrowing._replace(change=change, certain=not self._old.fields)

    def _patterns(self) -> Iterator[Narrowing]:
        for pattern in self._added("pattern"):
            victims = "strings that were valid"
            yield from self._unmatched(self._plain("pattern-narrowed", "pattern", pattern, victims))

    def _unmatched(self, narrowing: Narrowing, whole: str | None = None) -> Iterator[Narrowing]:
        """Nothing if every old string matches the new pattern, or the `whole` one."""
        pattern = narrowing.clause["pattern"] if whole is None else f"^(?:{whole})$"
        least, most = self._size_range("string")
        unmatched = partial(strings, tuple(self._old.stated("pattern")), pattern, least, most)

        def search(examples: Examples) -> Iterator[Any]:
            yield from islice(narrowing.search(examples), 1)
            with suppress(Undecidable):
                yield from islice(unmatched(), 60)
            yield from narrowing.search(examples)

        try:
            if next(unmatched(), None) is not None:
                yield narrowing._replace(search=search)
        except Undecidable:
            yield narrowing._replace(certain=False)

    def _formats(self) -> Iterator[Narrowing]:
        old = [format_name(stated) for stated in self._old.stated("format")]
        implied = ["password", *old, *map(_WIDER_FORMATS.get, old)]
        for stated in self._added("format"):
            if format_name(stated) not in implied and format_test(stated, self._kubernetes):
                narrowing = self._plain("format-narrowed", "format", stated, "other strings")
                yield narrowing._replace(certain=not self._old.stated("pattern"))

    def _number_formats(self) -> Iterator[Narrowing]:
        for stated in filter(_OUT_OF_FORMAT.__contains__, self._added("format")):
            clause = {"type": self._new.schema.get("type"), "format": stated}
            beyond = [_OUT_OF_FORMAT[stated], -_OUT_OF_FORMAT[stated] - 1]
            reached = [n for n in beyond if self._old.lower.limit <= n <= self._old.upper.limit]
            if reached and self.rejects(clause, reached[0]) and not self.rejects(clause, 1):
                narrowing = self._plain("format-narrowed", "format", stated, "large numbers")
                yield narrowing._replace(clause=clause, search=these(reached))

    def _bounds(self) -> Iterator[Narrowing]:
        old, new = self._old, self._new
        ends = (("minimum", old.lower, new.lower, 1), ("maximum", old.upper, new.upper, -1))
        for keyword, before, tightest, sign in ends:
            stated = (each for each in (tightest, *new.bounds(keyword)) if each != before)
            if after := next((b for b in stated if self._cuts(keyword, before, b, sign)), None):
                change = self._change(keyword, after.limit)
                if after.exclusive and not before.exclusive:
                    stays = after.limit == before.limit
                    change = f"`{keyword}` became exclusive" if stays else f"{change}, exclusive"
                victims = "smaller numbers" if sign > 0 else "larger numbers"
                search = partial(likely, old, Hints(numbers=(after.limit,)))
                clause = _limit(keyword, after)
                yield Narrowing("bound-tightened", keyword, change, victims, clause, search)

    def _cuts(self, keyword: str, before: Bound, after: Bound, sign: int) -> bool:
        """A looser limit can still cut off an integer: 1 meets `>= 1.5` and not `> 1.2`."""
        if "number" in self._kinds and _first_double(after, sign) > _first_double(before, sign):
            return True
        least, most = self._old.whole_range
        end = least if sign > 0 else most
        is_inside = sign * after.whole + after.exclusive > sign * end
        return least <= most and is_inside and self.rejects(_limit(keyword, after), end)

    def _multiples(self) -> Iterator[Narrowing]:
        steps = [*self._old.stated("multipleOf"), *([] if "number" in self._kinds else [1])]
        for factor in self._added("multipleOf"):
            if factor <= 0 or not any(_divides(factor, step) for step in steps):
                yield self._plain("bound-tightened", "multipleOf", factor, "other numbers")

    def _misread_limits(self) -> Iterator[Narrowing]:
        """The server cuts a limit to an int64, so one that looks harmless can refuse integers."""
        old, new = self._old, self._new
        typing: Schema = {key: new.schema[key] for key in ("type", "format") if key in new.schema}
        budget = Budget()
        for keyword in ("minimum", "maximum", "multipleOf"):
            for limit in self._added(keyword):
                clause = {keyword: limit}
                lost = [
                    number
                    for number in islice(some_integers(old, ()), FEW_INTEGERS)
                    if self.rejects(typing | clause, number) and not self.rejects(typing, number)
                    if accepts(old, number, self._kubernetes, budget, is_new=False) is not False
                ]
                if lost:
                    victims = "integers, since the server cannot hold that limit as one"
                    narrowing = self._plain("bound-tightened", keyword, limit, victims)
                    yield narrowing._replace(clause=typing | clause, search=these(lost))

    def _sizes(self, kind: str) -> Iterator[Narrowing]:
        new_least, new_most = self._new.sizes(kind)
        if (new_least, new_most) == (0, math.inf):
            return
        least, most = self._size_range(kind)
        lesser, greater = ("smaller", "larger") if kind == "object" else ("shorter", "longer")
        # Each with the first and last old size that its limit excludes.
        ends = (
            ("min", new_least, lesser, least, min(most, new_least - 1)),
            ("max", new_most, greater, max(least, new_most + 1), most),
        )
        for end, limit, comparative, first, last in ends:
            keyword = f"{end}{SIZES[kind]}"
            if first > last or first == math.inf or limit in self._old.stated(keyword):
                continue
            certain = True
            if kind == "string" and (patterns := tuple(self._old.stated("pattern"))):
                try:
                    if next(strings(patterns, None, int(first), last), None) is None:
                        continue
                except Undecidable:
                    certain = False
            narrowing = self._plain(
                "bound-tightened", keyword, limit, f"{comparative} {_NOUNS[kind]}"
            )
            search = partial(sized, self._old, kind, int(first), last)
            yield narrowing._replace(search=search, certain=certain)

    def _size_range(self, kind: str) -> tuple[int, float]:
        """The sizes that an old value can have when the new schema validates it."""
        old = self._old
        least, most = old.sizes(kind)
        if kind == "string":
            for name in map(format_name, old.stated("format")):
                if (test := format_test(name, self._kubernetes)) and not test(""):
                    shortest, longest = _FORMAT_LENGTHS.get(name, (1, most))
                    least, most = max(least, shortest), min(most, longest)
        elif kind == "array":
            most = min(most, self._distinct_items())
        else:
            defaulted = [n for n, field in self._new.fields.items() if field.default is not None]
            least = max(least, len({*old.required, *defaulted}))
            gained = {n for n in defaulted if old.default_of(n) is None}
            closed = len({*old.fields, *defaulted}) if old.rest is None else math.inf
            most = min(most + len(gained), closed)
        return least, most

    def _distinct_items(self) -> float:
        keys, items = self._old.list_keys, self._old.items
        if keys is None:
            return math.inf
        number = 1
        for shape in [items.field(key) or items.anything for key in keys] or [items]:
            if (values := finite_values(shape, self._kubernetes)) is None:
                return math.inf
            number *= len(values) + shape.takes_null
        return number

    def _required(self) -> Iterator[Narrowing]:
        old, new = self._old.on_creation, self._new.on_creation
        for name in new.required:
            before = old.fields.get(name)
            if name in old.required or new.default_of(name) is not None:
                continue
            if old.default_of(name) is not None:
                continue  # Reported as a default that was removed.
            # `minProperties` can leave no field to spare.
            if before and old.rest is None and old.sizes("object")[0] >= len(old.fields):
                continue
            change = "The field is now required" if before else "A required field was added"
            search = partial(without, old, name)
            clause = {"required": [name]}
            victims = "objects without it"
            yield Narrowing(
                "required-added", "required", change, victims, clause, search, field=name
            )

    def _added(self, keyword: str) -> list[Any]:
        before = self._old.stated(keyword)
        return [new for new in self._new.stated(keyword) if not any(same(new, b) for b in before)]

    def _change(self, keyword: str, value: Any) -> str:
        before = self._old.schema.get(keyword)
        return transition(keyword, None if same(before, value) else before, value)

    def _plain(self, rule: str, keyword: str, value: Any, victims: str) -> Narrowing:
        search = partial(likely, self._old, Hints())
        change = self._change(keyword, value)
        return Narrowing(rule, keyword, change, victims, {keyword: value}, search)


def _first_double(bound: Bound, sign: int) -> float:
    """That the bound allows. A maximum is negated, so a greater one is tighter at either end."""
    limit = sign * as_float(bound.limit)
    return math.nextafter(limit, math.inf) if bound.exclusive else limit


def _limit(keyword: str, bound: Bound) -> Schema:
    return {keyword: bound.limit, f"exclusive{keyword.title()}": bound.exclusive}


def _divides(factor: float, step: float) -> bool:
    from fractions import Fraction

    return (Fraction(str(step)) / Fraction(str(factor))).denominator == 1


def _type_name(shape: Shape) -> str:
    names = [kind for kind in shape.kinds if kind != "integer" or "number" not in shape.kinds]
    if not names and shape.schema.get("type") not in (None, *KINDS):
        return f"{shown(shape.schema['type'])} (which is not a type)"
    return "any" if len(names) > 4 else " or ".join(names) or "none"
