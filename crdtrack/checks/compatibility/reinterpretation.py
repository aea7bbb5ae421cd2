"""Rules and junctors that stay as they were, while the values that they are shown change."""

from collections.abc import Iterator

from crdtrack.checks.compatibility.changes import Change, Impact
from crdtrack.checks.compatibility.expressions import (
    RETYPING_FORMATS,
    Expr,
    conjuncts,
    descendants,
    fields_named,
)
from crdtrack.checks.compatibility.hints import hints_of_clauses
from crdtrack.checks.compatibility.shape import Shape, differing_places
from crdtrack.checks.compatibility.site import Site
from crdtrack.schema.crd import Schema
from crdtrack.schema.extensions import VALIDATIONS
from crdtrack.schema.objects.values import shown


def reinterpretations(site: Site) -> Iterator[Change]:
    yield from _retyped_under_rules(site)
    yield from _nulls_under_junctors(site)


def _retyped_under_rules(site: Site) -> Iterator[Change]:
    """`9s < 10s` holds of durations and not of strings; `3 / 2 == 1` only of integers."""
    known = {part for rule in site.old.rules for part in conjuncts(rule.expr)}
    if not known:
        return
    places = differing_places(site.old, site.new)
    retyped = [set(names) for names, old, new in places if _is_retyped(old, new)]
    for index, rule in enumerate(site.new.rules if retyped else ()):
        kept = known.intersection(conjuncts(rule.expr))
        if any(_may_see(part, names) for part in kept for names in retyped):
            text = (
                f"The rule {rule.quoted} now sees values of another type; "
                "whether it passes the same ones cannot be decided."
            )
            keyword = f"{VALIDATIONS}[{index}].rule"
            yield site.change("rule-changed", Impact.UNDECIDED, text, keyword)


def _may_see(rule: Expr, names: set[str]) -> bool:
    """It names the way to a place, or compares a whole value on that way: `self == oldSelf`."""
    return names <= set(fields_named(rule)) or any(
        each.op in ("==", "!=", "in")
        and all(side.op != "literal" for side in each.args)
        and any(set(fields_named(side)) <= names for side in each.args)
        for each in descendants(rule)
    )


def _is_retyped(old: Shape, new: Shape) -> bool:
    """In one of the ways that count as loosening. The others are reported as breaks."""
    if (old.schema.get("type"), new.schema.get("type")) == ("integer", "number"):
        return True
    # A map's keys are not escaped as fields are, and a null in it counts as present.
    if "properties" in old.schema and "additionalProperties" in new.schema:
        return "additionalProperties" not in old.schema
    stated = old.schema.get("format")
    return stated in RETYPING_FORMATS and stated != new.schema.get("format")


def _nulls_under_junctors(site: Site) -> Iterator[Change]:
    """A null used to be dropped before a junctor saw it. Kept, it makes its field present."""
    kept = [each for each in site.new.junctors if each in site.old.junctors]
    for junctor in kept:
        if _only_asks_for_fields(junctor):
            continue
        (keyword,) = junctor
        named = set(hints_of_clauses([junctor]).names)
        for names, old, new in differing_places(site.old, site.new):
            if names and named.issuperset(names) and new.takes_null and not old.takes_null:
                text = (
                    f"{shown('.'.join(names))} became nullable, so `{keyword}` sees a null that "
                    "used to be dropped; whether a client sends one cannot be decided."
                )
                yield site.change("junctor-narrowed", Impact.UNDECIDED, text, keyword)


def _only_asks_for_fields(junctor: Schema) -> bool:
    return "anyOf" in junctor and all(each.keys() <= {"required"} for each in junctor["anyOf"])
