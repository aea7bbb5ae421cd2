"""`anyOf`, `oneOf` and `not`: compatible if that can be proved, breaking if a value shows it."""

from collections.abc import Iterator
from typing import Any

from crdtrack.checks.compatibility.changes import Change, Impact
from crdtrack.checks.compatibility.examples import Search
from crdtrack.checks.compatibility.hints import hints_of_clauses
from crdtrack.checks.compatibility.moves import was_refused_above
from crdtrack.checks.compatibility.proofs import clause_holds
from crdtrack.checks.compatibility.witnesses import ComparedPlace
from crdtrack.schema.crd import Schema
from crdtrack.schema.objects.validation import validate
from crdtrack.schema.objects.values import identity

_UNORDERED = ("allOf", "anyOf", "oneOf", "required", "enum")


def junctor_changes(site: ComparedPlace) -> Iterator[Change]:
    before = [_unordered(junctor) for junctor in site.old.junctors]
    for junctor in site.new.junctors:
        if _unordered(junctor) in before or clause_holds(
            junctor, site.old, site.new, site.kubernetes
        ):
            continue
        (keyword,) = junctor
        verb = "changed" if site.old.stated(keyword) else "was added"
        victims = _junctor_victims(site, junctor)
        if site.finds(victims) and not was_refused_above(site, victims):
            text = f"`{keyword}` {verb}, so values that were valid are rejected."
            yield site.change("junctor-narrowed", Impact.BREAKING, text, keyword, victims, junctor)
        else:
            text = f"`{keyword}` {verb}; whether it rejects an old value cannot be decided."
            yield site.change("junctor-narrowed", Impact.UNDECIDED, text, keyword, edit=junctor)


def _junctor_victims(site: ComparedPlace, junctor: Schema) -> Search:
    hints = hints_of_clauses([junctor])
    return site.victims(
        lambda examples: examples.likely(site.old, hints),
        lambda value: validate(site.stored(value), junctor, site.kubernetes),
    )


def _unordered(clause: Schema) -> Any:
    """Equal for clauses that differ only in order and descriptions."""

    def of(keyword: str, stated: Any) -> Any:
        if keyword == "properties":
            return frozenset((name, _unordered(each)) for name, each in stated.items())
        if keyword in ("not", "items") and isinstance(stated, dict):
            return _unordered(stated)
        if keyword not in _UNORDERED:
            return identity(stated)
        members = list(map(_unordered if keyword.endswith("Of") else identity, stated))
        return frozenset((member, members.count(member)) for member in members)

    return frozenset((key, of(key, value)) for key, value in clause.items() if key != "description")
