"""Values that differ from a given one at one path, in the ways that some hints suggest."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, combinations, count, islice, permutations
from typing import Any

from crdtrack.checks.compatibility.examples import (
    ABSENT,
    MAX_MEMBERS,
    Examples,
    Fields,
    in_turn,
    some_fractions,
    some_integers,
)
from crdtrack.checks.compatibility.hints import Hints, hints_of_tests, samples_of
from crdtrack.checks.compatibility.paths import Each, Path, keys_at, put, values_at
from crdtrack.checks.compatibility.regex import Undecidable, specimens, strings
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.texts import addresses_near, numbers_in, variations, with_parts
from crdtrack.schema.objects.pruning import prune
from crdtrack.schema.objects.validation import validate

_ANY_TEXT = Shape({"type": "string"})
_FEW = 4
_SHORT = 16
"""A longer string is numbered in place of its end, since it may be at a limit."""
_COMBINED = 6
"""So many numbers are added to, taken from and divided by one another."""
_TURNS_OF_VARIATIONS = 3
_EFFORT_PER_EDIT = 25


class Editor:
    """Its strings and numbers meet their keywords. Whether the whole is valid is left open."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._matches: dict[tuple[tuple[str, ...], str | None], list[str]] = {}

    def edits(
        self, shape: Shape, value: Any, path: Path, hints: Hints, peers: list[Any]
    ) -> Iterator[Any]:
        """`peers` are the values that the rule compares it with."""
        if not path or {"object", "array"}.isdisjoint(shape.kinds):
            return self._replacements(shape, value, hints, peers)
        holder = value if isinstance(value, dict | list) else self.plain(shape)
        if isinstance(holder, dict) and path[0] is Each.KEY:
            return self._rekeyed(shape, holder, hints.with_values(peers))

        def at(holder: Any, key: Any, inner: Shape) -> Iterator[Any]:
            own = next(values_at(holder, (key,)), ABSENT)
            edits = self.edits(inner, own, path[1:], hints, peers)
            for each in in_turn([edits, iter([ABSENT] * (key not in shape.required))]):
                yield put(holder, key, each)
                if isinstance(path[0], Each) and len(holder) > 2 and each is not ABSENT:
                    yield _all_like(each, holder, shape.list_keys)

        return in_turn([at(*each) for each in self._members(shape, holder, path[0])])

    def plain(self, shape: Shape) -> Any:
        """A valid value if one is easy to find, and otherwise one to start from."""
        examples = self._examples
        return next(chain(examples.some(shape), examples.likely(shape)), None)

    def _members(
        self, shape: Shape, holder: Any, step: str | int | Each
    ) -> Iterator[tuple[Any, Any, Shape]]:
        """Where a step leads: to members that are there, and to a new one in a longer holder."""
        if isinstance(holder, list):
            yield from ((holder, index, shape.items) for index in keys_at(holder, step))
            last = step if isinstance(step, int) else len(holder)
            if len(holder) <= last < shape.sizes("array")[1]:
                for longer in islice(self._longer(shape, holder, last + 1), 1):
                    yield longer, last, shape.items
        elif isinstance(holder, dict) and not isinstance(step, int):
            names = [step] if isinstance(step, str) else keys_at(holder, step) or ["extra"]
            yield from ((holder, name, field) for name in names if (field := shape.field(name)))

    def _replacements(
        self, shape: Shape, value: Any, hints: Hints, peers: list[Any]
    ) -> Iterator[Any]:
        hints = hints.with_values(peers).plus(hints_of_tests([r.expr for r in shape.rules]))
        if enums := shape.stated("enum"):
            others = iter(sorted(enums[0], key=lambda each: each not in hints.texts))
        else:
            others = in_turn([self._of_kind(shape, kind, value, hints) for kind in shape.kinds])
        yield from [None] * shape.takes_null
        # A peer may have fields that would be pruned here, which validation does not notice.
        whole = (each for each in peers if not prune(each, shape.schema, is_resource=False)[1])
        for each in chain(whole, others):
            self._examples.spend(_EFFORT_PER_EDIT + len(repr(each)) // 8)
            if each is not None and not validate(each, shape.schema, self._examples.kubernetes):
                yield each

    def _of_kind(self, shape: Shape, kind: str, value: Any, hints: Hints) -> Iterator[Any]:
        numbers = _combined([*hints.numbers, *[value] * (type(value) in (int, float))])
        if kind == "string" and shape.schema.get("format") == "byte":
            # A rule sees the bytes that the string stands for.
            texts = self._strings(_ANY_TEXT, _decoded(value), hints)
            yield from (b64encode(each.encode(errors="replace")).decode() for each in texts)
        elif kind == "string":
            yield from self._strings(shape, value, hints)
        elif kind == "integer":
            yield from islice(some_integers(shape, numbers), 3 * len(numbers) + 2 * _FEW)
            yield from shape.whole_range
        elif kind == "number":
            yield from some_fractions(shape, numbers[: 2 * _COMBINED])
        elif kind == "boolean":
            yield from (True, False)
        elif kind == "array":
            yield from self._lists(shape, value if isinstance(value, list) else [], hints)
        else:
            yield from self._objects(shape, value, hints)

    def _strings(self, shape: Shape, value: Any, hints: Hints) -> Iterator[str]:
        samples = [each for name in shape.stated("format") for each in samples_of(name)]
        text = value if isinstance(value, str) else "a"
        words = [each for each in hints.texts if each not in hints.patterns]
        numbers = [*_whole_numbers(hints), *islice(numbers_in(words), _FEW)]
        varied = variations(text, words, numbers, _sizes(shape, "string", hints))
        return in_turn(
            [
                chain(words, addresses_near(words), samples, ("a", "")),
                iter(hints.samples),
                map(str, chain(numbers, hints.numbers)),
                self._matching(shape, hints),
                with_parts(text, hints.samples, words),
                with_parts(text, self._matching(_ANY_TEXT, hints), words),
                *[varied] * _TURNS_OF_VARIATIONS,
            ]
        )

    def _matching(self, shape: Shape, hints: Hints) -> Iterator[str]:
        """What tells any two of the patterns apart, and each alternative of each."""
        stated, patterns = tuple(shape.stated("pattern")), hints.patterns[:_FEW]
        pairs = [*permutations(patterns, 2), *((each, None) for each in patterns)]
        searches = [((*stated, one), other) for one, other in pairs]
        searches += [(stated, each) for each in patterns]
        yield from in_turn(
            [
                (text for search in searches for text in self._shortest(*search)),
                *(specimens(each, self._examples.spend) for each in patterns + stated),
            ]
        )
        for size in _sizes(shape, "string", hints) if patterns or stated else ():
            with suppress(Undecidable):
                found = strings(stated + patterns[:1], None, size, size, self._examples.spend)
                yield from islice(found, 1)

    def _shortest(self, matching: tuple[str, ...], missing: str | None) -> list[str]:
        if (matching, missing) not in self._matches:
            found = self._matches[matching, missing] = []
            with suppress(Undecidable):
                found += islice(strings(matching, missing, 1, 300, self._examples.spend), 1)
        return self._matches[matching, missing]

    def _lists(self, shape: Shape, items: list[Any], hints: Hints) -> Iterator[list[Any]]:
        def resized() -> Iterator[list[Any]]:
            for size in _sizes(shape, "array", hints):
                yield from self._longer(shape, items, size) if size > len(items) else [items[:size]]

        others = self.edits(shape, items, (Each.VALUE,), hints, [])
        return in_turn([resized(), iter([items[::-1], items[1:]]), others])

    def _longer(self, shape: Shape, items: list[Any], size: int) -> Iterator[list[Any]]:
        """With more items like the last: equal to it, or but for what must differ. Then any."""
        if size > MAX_MEMBERS:
            return
        last = items[-1] if items else self.plain(shape.items)
        missing = size - len(items)
        self._examples.spend(missing * len(repr(last)))
        if shape.list_keys is None or not items:
            yield items + [last] * missing
        if isinstance(last, str):
            stem = last[: -len(str(size))] if len(last) > _SHORT else last
            yield items + [f"{stem}{number}" for number in range(len(items), size)]
        for longer in self._examples.lists(shape, size, items):
            if isinstance(last, dict):
                for keys in [shape.list_keys] if shape.list_keys else combinations(last, 1):
                    tail = longer[len(items) :]
                    yield items + [_keyed_like(each, last, keys) for each in tail]
            yield longer

    def _objects(self, shape: Shape, value: Any, hints: Hints) -> Iterator[Fields]:
        fields = value if isinstance(value, dict) else self.plain(shape)
        if not isinstance(fields, dict):
            return
        yield fields
        steps: list[str | Each] = [name for name in shape.fields if name != "metadata"]
        sources = [self.edits(shape, fields, (step,), hints, []) for step in steps]
        if shape.rest:
            sources += [self.edits(shape, fields, (step,), hints, []) for step in Each]
            sources.append(self._resized(shape.rest, fields, _sizes(shape, "object", hints)))
        yield from in_turn(sources)

    def _resized(self, rest: Shape, fields: Fields, sizes: list[int]) -> Iterator[Fields]:
        stem, value = next(reversed(fields.items()), None) or ("extra", self.plain(rest))
        for size in sizes:
            self._examples.spend(size * len(repr((stem, value))))
            more = ((f"{stem}{number}", value) for number in count(len(fields)))
            yield dict(islice(chain(fields.items(), more), size))

    def _rekeyed(self, shape: Shape, fields: Fields, hints: Hints) -> Iterator[Fields]:
        if not shape.rest:
            return
        last, value = next(reversed(fields.items()), None) or (None, self.plain(shape.rest))
        for key in self._strings(_ANY_TEXT, last, hints):
            self._examples.spend(_EFFORT_PER_EDIT)
            yield put(fields, last, ABSENT) | {key: value}
            yield fields | {key: value}


def _all_like(member: Any, holder: Any, keys: tuple[str, ...] | None) -> Any:
    """Changing every member at once reaches a limit on their total."""
    if isinstance(holder, dict):
        return dict.fromkeys(holder, member)
    return [_keyed_like(each, member, keys or ()) for each in holder]


def _keyed_like(source: Any, item: Any, keys: Iterable[str]) -> Any:
    if isinstance(source, dict) and isinstance(item, dict):
        return item | {key: source[key] for key in keys if key in source}
    return item


def _decoded(value: Any) -> str | None:
    with suppress(TypeError, ValueError):
        return b64decode(value).decode()
    return None


def _combined(numbers: list[float]) -> list[float]:
    """With what solves `a + x < b`, `x - a < b`, `a * x < b` and `x / a < b`."""
    numbers = [each for each in numbers if abs(each) <= 2**63]
    derived = [
        each
        for a, b in permutations(numbers[:_COMBINED], 2)
        for each in (b - a, b + a, b // a if abs(a) >= 1 else b, b * a)
    ]
    return list(dict.fromkeys(numbers + derived))


def _whole_numbers(hints: Hints) -> list[int]:
    numbers = _combined(list(hints.numbers))
    return list(dict.fromkeys(int(each) + step for each in numbers for step in (1, 0, -1)))


def _sizes(shape: Shape, kind: str, hints: Hints) -> list[int]:
    """Those near the hints. For one that is too large, the largest."""
    least, most = shape.sizes(kind)
    hinted = dict.fromkeys(int(min(size, most)) for size in _whole_numbers(hints) if size >= 0)
    sizes = [*islice(hinted, 3 * (len(hints.numbers) + _FEW)), 2, 1, 0, 3, most]
    return [int(n) for n in dict.fromkeys(sizes) if least <= n <= min(most, MAX_MEMBERS)]
