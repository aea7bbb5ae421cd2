"""Where to look for the old values that a change hits."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from crdtrack.cel.limits import Budget
from crdtrack.checks.compatibility.acceptance import accepts
from crdtrack.checks.compatibility.examples import ABSENT, Examples, unused_names
from crdtrack.checks.compatibility.hints import Hints, hints_of_shape
from crdtrack.checks.compatibility.scalars import some_strings
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.model.kubernetes import KubernetesVersion

Search = Callable[[Examples], Iterable[Any]]

FEW_INTEGERS = 64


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
    budget = Budget()
    return [
        v for v in values if v is not None and accepts(rest, v, kubernetes, budget) is not False
    ]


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
        return some_strings(shape, hints_of_shape(shape).texts, least, most)
    if kind == "array":
        return examples.lists(shape, least)
    return chain(examples.objects(shape, {}, size=least), examples.likely(shape))
