"""Values that a shape takes, found by building likely ones and checking each."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, count, islice, product, tee
from typing import Any

from crdtrack.cel.limits import Budget
from crdtrack.checks.compatibility.hints import (
    NO_HINTS,
    Hints,
    hints_of_shape,
    samples_of,
)
from crdtrack.checks.compatibility.regex import LONGEST, Undecidable, strings
from crdtrack.checks.compatibility.shape import Shape, accepts
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.objects.values import identity

_PLAIN = ("example", "a", "", "Not an example!", "0")
_COMMON = ("example.com", "example.com/a", f"example.com/a@sha256:{'a' * 64}")
"""What rules often demand in ways that no pattern states."""
_FRACTIONS = (0.5, 0.25, 0.001)
ABSENT: Any = type("Absent", (), {})()
"""In place of a field's value: leave the field out."""
Fields = dict[str, Any]
MAX_MEMBERS = 5000
_MAX_EFFORT = 3_000_000
_EFFORT_PER_CHECK = 150
_SHARE_OF_LAST_RESORT = 4
_PATIENCE = 300
_SHORT_PATIENCE = 40
_CHOICES = 12
_FEW_VALUES = 64
_ONE_OF_EACH_KIND = ("example", 1, True, 0.5, {"extra": 1}, [1])
FEW_INTEGERS = 64


def some_strings(shape: Shape, hinted: Sequence[str], least: int, most: float) -> Iterator[str]:
    """Varied ones first, then as many more as the shape allows."""
    if least > LONGEST:
        return
    samples = [each for name in shape.stated("format") for each in samples_of(name)]
    seeds = [*samples, _PLAIN[0], *hinted, *_PLAIN[1:], *(_COMMON if shape.rules else ())]
    yield from (text for seed in seeds for text in _fitted(seed, least) if len(text) <= most)
    patterns = tuple(shape.stated("pattern"))
    if samples and not patterns:
        stem = samples[0]
        for number in range(2, 250):
            yield from (f"{stem[:-1]}{number}", f"{number}{stem}")
    with suppress(Undecidable):
        for stem in islice(strings(patterns, None, max(least, 1), most), bool(hinted)):
            yield from (text for hint in hinted for text in (stem + hint, hint + stem))
        yield from strings(patterns, None, least, most)


def some_integers(shape: Shape, near: Iterable[float]) -> Iterator[int]:
    least, most = shape.whole_range
    step = next((n for n in shape.stated("multipleOf") if type(n) is int and n > 0), 1)
    first = min(max(step, least), most)
    centres = [int(number) // step * step for number in near if abs(number) < 2**63]
    stated = [end for end in (least, most) if abs(end) < 2**62]
    varied = [first, *(centre + d * step for centre in centres for d in (0, 1, -1)), 0, -step]
    yield from (number for number in [*varied, *stated] if least <= number <= most)
    for distance in islice(count(step, step), 2000):
        yield from (n for n in (first + distance, first - distance) if least <= n <= most)


def some_fractions(shape: Shape, near: Iterable[float]) -> Iterator[float]:
    ends = [bound.limit for bound in (shape.lower, shape.upper)]
    centres = [number for number in (*near, 0, *ends) if abs(number) < 2**50]
    factors = [factor for factor in shape.stated("multipleOf") if 1e-9 < factor < 2**50]
    for centre in centres:
        for factor in factors:
            yield from ((math.floor(centre / factor) + n) * factor for n in (1, 0, -1, 2))
        yield from (centre + sign * offset for offset in _FRACTIONS for sign in (1, -1))
        yield centre
        yield from ((centre + other) / 2 for other in centres)


def _fitted(seed: str, least: int) -> Iterator[str]:
    if len(seed) >= least:
        yield seed
        return
    yield seed.ljust(least, "a")
    yield seed.rjust(least, "a")
    # Base64 comes in fours.
    yield seed.ljust(least + -least % 4, "a")


class Exhausted(Exception):
    """The search has had its share of work."""


class Examples:
    """One search, with a bound on its work that does not depend on the clock."""

    def __init__(
        self,
        kubernetes: KubernetesVersion,
        effort: int | None = None,
        last_resort: "Callable[[Shape, Examples], Iterator[Any]] | None" = None,
    ) -> None:
        """An `effort` that is given must also cover the steps of the rules that are run.

        `last_resort` finds values for a shape whose rules refuse all the likely ones.
        """
        self._last_resort = last_resort
        self.kubernetes = kubernetes
        self.budget = Budget()
        self._effort_left = _MAX_EFFORT if effort is None else effort
        self._patience = _PATIENCE if effort is None else _SHORT_PATIENCE
        if effort is not None:
            self.budget.steps = min(self.budget.steps, effort)
        self._known: dict[tuple[int, Hashable], tuple[Shape, Iterator[Any]]] = {}

    def valid(self, shape: Shape, values: Iterable[Any], *, is_new: bool = True) -> Iterator[Any]:
        """Those that the shape surely takes, then those that a CEL rule may still reject."""
        seen, doubtful, misses = set(), [], 0
        for value in values:
            self.spend(_EFFORT_PER_CHECK + len(repr(value)))
            if (key := identity(value)) in seen:
                continue
            seen.add(key)
            answer = accepts(shape, value, self.kubernetes, self.budget, is_new=is_new)
            misses = 0 if answer else misses + 1
            if answer:
                yield value
            elif answer is None:
                doubtful.append(value)
            if misses > self._patience:
                break
        yield from doubtful

    def some(self, shape: Shape | None, number: int = 1, hints: Hints = NO_HINTS) -> list[Any]:
        """Up to so many different valid values, the plainest first."""
        if not shape:
            return []
        found = list(islice(self._each_valid(shape, hints), number))
        return found or list(self._remembered(shape, "hard", lambda: self._hard_to_find(shape)))

    def _hard_to_find(self, shape: Shape) -> Iterator[Any]:
        """In a search of its own, since there may be none, and this one must go on."""
        if self._last_resort and shape.has_rules:
            effort = self._effort_left // _SHARE_OF_LAST_RESORT
            inner = Examples(self.kubernetes, effort, self._last_resort)
            with suppress(Exhausted):
                yield from islice(self._last_resort(shape, inner), 1)
            self.spend(effort - inner.unspent)

    @property
    def unspent(self) -> int:
        return max(min(self._effort_left, self.budget.steps), 0)

    def _each_valid(self, shape: Shape, hints: Hints) -> Iterator[Any]:
        return self._remembered(shape, hints, lambda: self.valid(shape, self.likely(shape, hints)))

    def _remembered(
        self, shape: Shape, purpose: Hashable, values: Callable[[], Iterator[Any]]
    ) -> Iterator[Any]:
        """Each is found when it is first asked for, and only once."""
        key = id(shape), purpose
        if key not in self._known:
            self._known[key] = shape, tee(values(), 1)[0]
        return copy(self._known[key][1])

    def likely(self, shape: Shape, hints: Hints = NO_HINTS) -> Iterator[Any]:
        if enums := shape.stated("enum"):
            return iter(list(enums[0]))
        if shape.is_anything:
            return iter([*_ONE_OF_EACH_KIND, *hints.texts, *hints.numbers])
        return in_turn([self.of_kind(shape, kind, hints) for kind in shape.kinds])

    def of_kind(self, shape: Shape, kind: str, hints: Hints = NO_HINTS) -> Iterator[Any]:
        hints = hints.plus(hints_of_shape(shape))
        if kind == "string":
            lengths = [int(n) + 1 for n in hints.numbers if 0 <= n < MAX_MEMBERS]
            texts = [*hints.texts, *hints.samples, *("a" * length for length in lengths)]
            yield from some_strings(shape, texts, *shape.sizes(kind))
        elif kind == "integer":
            yield from some_integers(shape, hints.numbers)
        elif kind == "number":
            yield from some_fractions(shape, hints.numbers)
        elif kind == "boolean":
            yield from (True, False)
        elif kind == "object":
            yield from self.objects(shape, {}, hints)
            yield from self._objects_with_one_more(shape, hints)
        else:
            yield from self._any_lists(shape, hints)

    def objects(
        self, shape: Shape, fixed: Fields, hints: Hints = NO_HINTS, size: int = 0
    ) -> Iterator[Fields]:
        """The least one that has the `fixed` fields; then ever more changes to hinted fields."""
        base = {
            name: value
            for name in shape.required
            if name not in fixed and shape.default_of(name) is None
            for value in self.some(shape.field(name))
        } | fixed
        size = max(size, shape.sizes("object")[0])
        yield self._filled(shape, base, size)
        hints = hints.plus(hints_of_shape(shape))
        fields = {
            name: field
            for name in hints.names
            if name not in fixed and (field := shape.field(name))
            if not (field.is_anything and shape.fields and name not in hints_of_shape(shape).names)
        }

        def values_of(name: str, number: int) -> Iterator[Any]:
            yield from islice(self._each_valid(fields[name], hints), number)
            yield from [ABSENT] * (name in base)

        def one_change(name: str) -> Iterator[Fields]:
            is_scalar = {"object", "array"}.isdisjoint(fields[name].kinds)
            for value in values_of(name, _CHOICES if is_scalar else _FEW_VALUES):
                yield self._filled(shape, base | {name: value}, size)

        yield from in_turn(list(map(one_change, fields)))
        choices = {name: found for name in fields if (found := list(values_of(name, _CHOICES)))}
        for number in range(2, len(choices) + 1):
            # The more fields change at once, the fewer values each can try.
            width = max(1, _CHOICES // (number - 1) ** 2)
            for names in combinations(choices, number):
                for values in product(*(choices[name][:width] for name in names)):
                    yield self._filled(shape, base | dict(zip(names, values, strict=True)), size)

    def lists(self, shape: Shape, size: int, head: Iterable[Any] = ()) -> Iterator[list[Any]]:
        """Of this size at least, and starting with `head`."""
        head = list(head)
        missing = max(size, shape.sizes("array")[0]) - len(head)
        if missing <= 0:
            yield head
        elif missing <= MAX_MEMBERS:
            if shape.list_keys is None:
                for item in self.some(shape.items):
                    self.spend(missing * len(repr(item)))
                    yield head + [item] * missing
            taken = [_key_of(item, shape.list_keys) for item in head]
            distinct = self._remembered(shape, "items", lambda: self._distinct(shape))
            fresh = (i for i in distinct if _key_of(i, shape.list_keys) not in taken)
            if len(tail := list(islice(fresh, missing))) == missing:
                yield head + tail

    def spend(self, effort: int) -> None:
        self._effort_left -= effort
        if self._effort_left < 0:
            raise Exhausted

    def _any_lists(self, shape: Shape, hints: Hints) -> Iterator[list[Any]]:
        yield from self.lists(shape, 0)
        for item in islice(self._each_valid(shape.items, hints), _CHOICES):
            yield from self.lists(shape, 1, [item])
        for size in (2, *(int(n) + 1 for n in hints.numbers if 0 < n < MAX_MEMBERS)):
            yield from self.lists(shape, size)
        for pair in product(self.some(shape.items, 4, hints), repeat=2):
            yield from self.lists(shape, 2, pair)

    def _distinct(self, shape: Shape) -> Iterator[Any]:
        """Items that differ in the list's keys or, failing those, in what a rule may compare."""
        items = shape.items
        named = [name for name in hints_of_shape(shape).names if name in items.fields]
        keys = [key for key in shape.list_keys or named if items.field(key)]
        if not keys:
            yield from self._many(items)
            return
        for values in self._combinations([items.field(key) or items for key in keys]):
            fixed = dict(zip(keys, values, strict=True))
            yield from islice(self.valid(items, self.objects(items, fixed)), 1)

    def _combinations(self, shapes: list[Shape]) -> Iterator[tuple[Any, ...]]:
        if not shapes:
            yield ()
            return
        for rest in self._combinations(shapes[1:]):
            yield from ((value, *rest) for value in self._many(shapes[0]))

    def _many(self, shape: Shape) -> Iterator[Any]:
        """Rules hide which strings are valid, but one that is can usually be numbered."""
        stems = [each for each in self.some(shape) if isinstance(each, str) and shape.rules]
        numbered = (f"{stem}{number}" for stem in stems for number in range(_PATIENCE - 1))
        return self.valid(shape, chain(stems, numbered, self.likely(shape)))

    def _objects_with_one_more(self, shape: Shape, hints: Hints) -> Iterator[Fields]:
        names = [*shape.fields, *islice(unused_names(shape), 1)]
        for number, name in product((1, _FEW_VALUES), names):
            if (field := shape.field(name)) and name != "metadata":
                for value in self.some(field, number):
                    yield next(self.objects(shape, {name: value}, hints))

    def _filled(self, shape: Shape, fields: Fields, size: int) -> Fields:
        present = {name: value for name, value in fields.items() if value is not ABSENT}
        if len(present) < size <= MAX_MEMBERS:
            spare = (
                name for name in chain(shape.fields, unused_names(shape)) if name not in fields
            )
            for name in islice(spare, size + len(shape.fields)):
                for value in self.some(shape.field(name)):
                    self.spend(len(repr(value)))
                    present[name] = value
                if len(present) == size:
                    break
        return present


def unused_names(*shapes: Shape) -> Iterator[str]:
    names = chain(["extra"], (f"extra{number}" for number in count(2)))
    return (name for name in names if not any(name in shape.fields for shape in shapes))


def in_turn(sources: list[Iterator[Any]]) -> Iterator[Any]:
    while sources:
        source = sources.pop(0)
        for value in islice(source, 1):
            yield value
            sources.append(source)


def _key_of(item: Any, keys: tuple[str, ...] | None) -> Any:
    return [item.get(key) for key in keys] if keys and isinstance(item, dict) else item


Search = Callable[[Examples], Iterable[Any]]


def finite_values(shape: Shape, kubernetes: KubernetesVersion) -> list[Any] | None:
    """Every value but null that the shape may take, if there are few."""
    values: Iterable[Any]
    if enums := shape.stated("enum"):
        values = enums[0]
    elif shape.kinds == ("boolean",):
        values = (True, False)
    elif shape.kinds == ("integer",) and shape.whole_range[1] - shape.whole_range[0] < FEW_INTEGERS:
        values = range(shape.whole_range[0], shape.whole_range[1] + 1)
    else:
        return None
    # Finding each value in its own enum would take quadratic time.
    rest = replace(shape, schema={k: v for k, v in shape.schema.items() if k != "enum"})
    takes = partial(accepts, rest, kubernetes=kubernetes, budget=Budget(), is_new=False)
    return [value for value in values if value is not None and takes(value) is not False]


def without(shape: Shape, name: str, examples: Examples) -> Iterable[Any]:
    return examples.objects(shape, {name: ABSENT})


def with_unknown_field(old: Shape, new: Shape, examples: Examples) -> Iterator[Any]:
    for value in examples.some(old.rest):
        yield from examples.objects(old, {next(unused_names(old, new)): value})


def these(values: list[Any]) -> Search:
    return lambda _: values


def likely(shape: Shape, hints: Hints, examples: Examples) -> Iterable[Any]:
    return examples.likely(shape, hints)


def sized(shape: Shape, kind: str, least: int, most: float, examples: Examples) -> Iterable[Any]:
    if kind == "string":
        hints = hints_of_shape(shape)
        return some_strings(shape, hints.texts + hints.samples, least, most)
    if kind == "array":
        return examples.lists(shape, least)
    return chain(examples.objects(shape, {}, size=least), examples.likely(shape))
