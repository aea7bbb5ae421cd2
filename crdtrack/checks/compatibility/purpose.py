"""Whether a new rule that is not proved safe counts as a break, even without a witness.

Searches miss about one real rule in twenty, and a rule that comes alone is there to refuse
something. One that comes with a looser schema or a new field may refuse only what is new.
"""

from collections.abc import Iterator

from crdtrack.checks.compatibility.expressions import Rule, descendants, fields_named
from crdtrack.checks.compatibility.moves import lost_parts, may_have_moved_down
from crdtrack.checks.compatibility.reads import Depth, reads, shape_at
from crdtrack.checks.compatibility.shape import JUNCTORS, SIZES, Shape, differing_places
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.crd import LIST_KEYS, LIST_TYPE

_OF_UNIQUENESS = ("exists_one", "existsOne", "filter", "distinct")
_DEMANDS = (
    *("type", "format", "enum", "pattern", "minimum", "maximum", "multipleOf"),
    *(f"{end}{size}" for end in ("min", "max") for size in SIZES.values()),
    *(LIST_TYPE, LIST_KEYS, "allOf", *JUNCTORS),
)


def is_meant_to_reject(site: ComparedPlace, rule: Rule) -> bool:
    methods = {each.name for each in descendants(rule.expr) if each.op == "method"}
    restates_keys = site.old.list_keys is not None and not methods.isdisjoint(_OF_UNIQUENESS)
    named = set(fields_named(rule.expr))
    is_about_a_change = any(
        _loses_a_demand(old, new) or named & (new.fields.keys() - old.fields.keys())
        for old, new in _places_read(site, rule)
    )
    return not (restates_keys or is_about_a_change or may_have_moved_down(site, rule))


def _places_read(site: ComparedPlace, rule: Rule) -> Iterator[tuple[Shape, Shape]]:
    """The old and new shape of each, and of those inside the values that it reads whole."""
    for steps, depth in reads(rule.expr, site.new):
        old, new = shape_at(site.old, steps), shape_at(site.new, steps)
        if old and new and depth is Depth.WHOLE:
            yield from ((was, now) for _, was, now in differing_places(old, new))
        elif old and new:
            yield old, new


def _loses_a_demand(old: Shape, new: Shape) -> bool:
    return (
        any(old.schema[key] != new.schema.get(key) for key in _DEMANDS if key in old.schema)
        or any(lost_parts(old, new, of_updates=each) for each in (False, True))
        or not old.required <= new.required
    )
