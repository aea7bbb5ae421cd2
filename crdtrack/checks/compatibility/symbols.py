"""Values that a proof leaves open, and the cases into which its questions split them.

A case settles only what is looked at: whether a field is there, which enum value it has, how a
comparison comes out. So there are few, and a proof that needs too many is given up.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any

from crdtrack.cel.limits import Budget
from crdtrack.cel.values import MISSING
from crdtrack.checks.compatibility.effort import Effort
from crdtrack.checks.compatibility.examples import finite_values
from crdtrack.checks.compatibility.expressions import RETYPING_FORMATS
from crdtrack.checks.compatibility.shape import Shape, differing_places
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE
from crdtrack.schema.objects.pruning import apply_defaults
from crdtrack.schema.objects.values import same

_MAX_STEPS = 50_000
_SCALARS = (("string",), ("integer",), ("number",), ("boolean",))
_SEEN_BY_RULES = ("type", INT_OR_STRING, LIST_TYPE, LIST_KEYS, EMBEDDED)


class Unproved(Exception):
    """The proof is given up."""


class Impossible(Exception):
    """No value is as this case has it."""


class _Fork(Exception):
    def __init__(self, key: Hashable, options: list[Any]) -> None:
        self.key, self.options = key, options


class Cases:
    """Runs a question again for each way of settling what it turns out to ask."""

    def __init__(self, kubernetes: KubernetesVersion) -> None:
        self.kubernetes = kubernetes
        self.budget = Budget()
        self._effort = Effort(_MAX_STEPS)
        self._numbers: dict[Hashable, int] = {}
        self._settled: dict[Hashable, Any] = {}
        self._finite: dict[Hashable, list[Any] | None] = {}
        self._alike: dict[Hashable, bool] = {}

    def always(self, question: Callable[[], object]) -> bool:
        pending: list[dict[Hashable, Any]] = [{}]
        self._effort = Effort(_MAX_STEPS)
        while pending:
            self._settled = settled = pending.pop()
            try:
                if not question():
                    return False
            except _Fork as fork:
                pending += [settled | {fork.key: option} for option in fork.options]
            except Impossible:
                continue
            except Unproved:
                return False
        return True

    def step(self) -> None:
        if not self._effort.affords(1):
            raise Unproved

    def short(self, key: Hashable) -> int:
        """A number for the key. Keys hold other keys, and would double in size at each level."""
        return self._numbers.setdefault(key, len(self._numbers))

    def choose(self, key: Hashable, options: list[Any]) -> Any:
        self.step()
        if key not in self._settled:
            raise _Fork(key, options)
        return self._settled[key]

    def is_so(self, *key: Hashable) -> bool:
        return bool(self.choose(key, [True, False]))

    def value(self, place: tuple[Any, ...], old: Shape, new: Shape, *, is_new: bool) -> Any:
        """Some old value, as the old or the new schema stores it: JSON, or an `OldValue`."""
        if place not in self._finite:
            self._finite[place] = finite_values(old, self.kubernetes)
        if old.takes_null and self.is_so(*place, "is null"):
            return None
        if (values := self._finite[place]) is None:
            return OldValue(self, place, old, new, is_new)
        return apply_defaults(self.choose((*place, "is"), values), (new if is_new else old).schema)

    def look_alike(self, place: tuple[Any, ...], old: Shape, new: Shape) -> bool:
        if place not in self._alike:
            self._alike[place] = look_alike(old, new)
        return self._alike[place]


def look_alike(old: Shape, new: Shape) -> bool:
    """Whether rules see every old value under the new shape just as they did under the old."""
    return all(_looks_alike(before, after) for _, before, after in differing_places(old, new))


def _looks_alike(old: Shape, new: Shape) -> bool:
    formats = [each.schema.get("format") for each in (old, new)]
    added = new.fields.keys() - old.fields.keys()
    return (
        all(old.schema.get(keyword) == new.schema.get(keyword) for keyword in _SEEN_BY_RULES)
        and (formats[0] == formats[1] or not any(each in RETYPING_FORMATS for each in formats))
        and (old.takes_null, old.preserves) == (new.takes_null, new.preserves)
        and old.has_status_apart == new.has_status_apart
        and same(old.default, new.default)
        and old.fields.keys() <= new.fields.keys()
        and not (added and old.rest)
        and all(new.default_of(name) is None for name in added)
    )


@dataclass(frozen=True)
class OldValue:
    """Any value that the old shape takes, after the defaults of the old shape or of the new."""

    cases: Cases
    place: tuple[Any, ...]
    old: Shape
    new: Shape
    is_new: bool
    is_untyped: bool = False
    """The server has lost its schema, as it does on selecting from an optional."""

    @property
    def shape(self) -> Shape:
        return self.new if self.is_new else self.old

    @property
    def is_plain(self) -> bool:
        """A scalar of one type, which no comparison can fail on."""
        is_retyped = self.shape.schema.get("format") in RETYPING_FORMATS
        return self.shape.kinds in _SCALARS and not is_retyped

    @property
    def key(self) -> Hashable:
        """Equal for values that no rule can tell apart."""
        is_other = self.is_new and not self.cases.look_alike(self.place, self.old, self.new)
        return self.place, is_other, self.is_untyped and not self.is_plain

    def untyped(self) -> "OldValue":
        return replace(self, is_untyped=True)

    def field(self, name: str) -> tuple[Any, Shape]:
        """The value or MISSING, and its shape."""
        old, new = self.old.field(name), self.new.field(name) or self.new.anything
        before, after = self.old.default_of(name), self.new.default_of(name)
        shape, default = (new, after) if self.is_new else (old or self.old.anything, before)
        place = (*self.place, "field", name)
        is_dropped = name == "status" and self.shape.has_status_apart
        if is_dropped and self.cases.is_so("created"):
            return MISSING, shape
        if old is not None:
            # Where the default stays the same, it is one of the old values.
            is_given = name in self.old.required if before is None else same(before, after)
            if is_given or self.cases.is_so(*place, "is there"):
                return self.cases.value(place, old, new, is_new=self.is_new), shape
        return MISSING if default is None else apply_defaults(default, shape.schema), shape

    def item(self, which: Hashable) -> tuple[Any, Shape]:
        place = (*self.place, "item", which)
        value = self.cases.value(place, self.old.items, self.new.items, is_new=self.is_new)
        return value, self.shape.items

    def map_value(self, key: Hashable) -> tuple[Any, Shape]:
        old, new = (each.rest or each.anything for each in (self.old, self.new))
        value = self.cases.value((*self.place, "value", key), old, new, is_new=self.is_new)
        return value, new if self.is_new else old
