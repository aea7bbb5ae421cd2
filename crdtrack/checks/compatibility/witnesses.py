"""From a suspected break at one place of two schemas to a whole object that shows it."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, tee
from typing import TYPE_CHECKING, Any, NamedTuple

from crdtrack.checks.compatibility.changes import Change, Impact, Witness, as_edit
from crdtrack.checks.compatibility.examples import Examples, Exhausted, Search, unused_names
from crdtrack.checks.compatibility.expressions import Rule
from crdtrack.checks.compatibility.shape import Shape, accepts_update, rule_passes
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import PRESERVE, Crd, Schema, to_v1
from crdtrack.schema.eras import RATCHETING
from crdtrack.schema.objects.pruning import apply_defaults, defaulted_nulls, prune
from crdtrack.schema.objects.scalars import format_test
from crdtrack.schema.objects.values import child, type_of
from crdtrack.schema.walk import RESOURCE_FIELDS

if TYPE_CHECKING:
    from crdtrack.schema.objects.admit import Resource

MAX_BYTES = 100_000
_VALUES_TRIED = 6
_HOLDERS_TRIED = 2
_RATCHETED = (
    *("enum-narrowed", "bound-tightened", "pattern-narrowed", "format-narrowed"),
    *("junctor-narrowed", "rule-added", "rule-changed"),
)
_CANDIDATES = 600
_UPDATES_TRIED = 6
_EFFORT_FOR_ALL_RULES = 6_000_000
_SHARES = 6
_LEAST_EFFORT = 10_000


@dataclass(frozen=True)
class OldPlace:
    """A place in the old schema, and the way down to it."""

    old: Shape
    field: str
    path: str = ""
    parent: "OldPlace | None" = None
    name: str | None = None
    """Its key in the parent; None for the items of a list."""

    def of_field(self, name: str, old: Shape) -> "OldPlace":
        return OldPlace(old, f"{self.field}.properties[{name}]", child(self.path, name), self, name)

    def of_rest(self, old: Shape, new_parent: Shape) -> "OldPlace":
        name = next(unused_names(self.old, new_parent))
        return OldPlace(old, f"{self.field}.additionalProperties", self.path, self, name)

    def of_items(self) -> "OldPlace":
        return OldPlace(self.old.items, f"{self.field}.items", self.path, self)

    @property
    def traits(self) -> tuple[object, ...]:
        """What all uses of one field of a Go type have in common, and namesakes seldom do."""
        if self.parent and self.parent.path == self.path:
            return (*self.parent.traits, "member") if self.path else ()
        if not (self.parent and self.path):
            return ()
        schema = self.old.schema
        outline = sorted((self.old.items if "items" in schema else self.old).fields)
        words = schema.get("description", "").split()
        return self.name, words or outline or sorted(self.parent.old.fields)

    @property
    def is_paired_in_updates(self) -> bool:
        """The server finds its earlier value, as it cannot inside a list without keys."""
        if self.parent is None:
            return True
        has_keys = self.name is not None or bool(self.parent.old.list_keys)
        return has_keys and self.parent.is_paired_in_updates


@dataclass
class Witnesses:
    """For one version of two decoded CRDs."""

    old: Crd
    new: Crd
    version: str
    kubernetes: KubernetesVersion
    _effort_spent: int = 0

    def steered(self, search: Search) -> Iterator[Any]:
        """Each search gets a share of the effort that those before it have left."""
        effort = max((_EFFORT_FOR_ALL_RULES - self._effort_spent) // _SHARES, _LEAST_EFFORT)
        examples = _examples(self.kubernetes, effort)

        def charge() -> None:
            nonlocal effort
            self._effort_spent += effort - examples.unspent
            effort = examples.unspent

        with suppress(Exhausted, RecursionError):
            for found in search(examples):
                charge()
                yield found
        charge()

    def find(self, place: OldPlace, search: Search) -> Witness | None:
        """`search` gives values for the place that the old shape takes and the new does not."""
        examples = _examples(self.kubernetes)
        with suppress(Exhausted, RecursionError):
            for value in islice(search(examples), _VALUES_TRIED):
                for obj in _objects_around(value, place, examples):
                    if examples.budget.steps < 0:
                        return None
                    if self._shows_a_break(obj):
                        return {key: _as_judged(obj[key]) for key in (*RESOURCE_FIELDS, *obj)}
        return None

    def refuses_unchanged(self, rule: Rule, place: OldPlace, search: Search) -> bool:
        """Whether an object with such a value could be sent again, and now fails the rule."""
        examples = _examples(self.kubernetes)
        with suppress(Exhausted, RecursionError):
            for value in islice(search(examples), _VALUES_TRIED):
                for obj in _objects_around(value, place, examples):
                    before, after = (self._resent(crd, obj) for crd in (self.old, self.new))
                    if before == [] and rule.text in (after or ()):
                        return True
        return False

    def _resent(self, crd: Crd, obj: Witness) -> list[str] | None:
        """The rules that refuse an old object, as first sent or as read back. None if unknown."""
        first, resource = self._resource(self.old), self._resource(crd)
        created = first.save(None, obj)
        if first.needs_webhook or resource.needs_webhook or not created.served or created.errors:
            return None
        stored = resource.read(first.read(created.stored))
        updates = [resource.save(stored, body) for body in (obj, stored)]
        if any(each.undecided for each in updates):
            return None
        return [error.rule.strip() for each in updates for error in each.errors]

    def _resource(self, crd: Crd) -> "Resource":
        from crdtrack.schema.objects.admit import Resource

        version = next(each for each in crd.versions if each.name == self.version)
        return Resource(crd, version, self.kubernetes)

    @property
    def new_root_preserves(self) -> bool:
        return bool(self._schema(self.new).get(PRESERVE))

    def _shows_a_break(self, obj: Any) -> bool:
        if not isinstance(obj, dict) or len(json.dumps(obj)) > MAX_BYTES:
            return False
        return (
            self._takes_whole(self.old, obj) is True and self._takes_whole(self.new, obj) is False
        )

    def _takes_whole(self, crd: Crd, obj: Witness) -> bool | None:
        from crdtrack.schema.objects.admit import admit

        admitted = admit(crd, obj, self.kubernetes)
        if not admitted.served or admitted.errors or admitted.pruned or _lost_in_storage(crd, obj):
            return False
        if any(defaulted_nulls(obj, admitted.stored)):
            return False
        return None if admitted.undecided else True

    def _schema(self, crd: Crd) -> Schema:
        return next((each.schema or {} for each in crd.versions if each.name == self.version), {})


def _as_judged(value: Any) -> Any:
    """`0.0` was judged as the integer `0`. The server would take it for a float."""
    if isinstance(value, dict):
        return {name: _as_judged(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_judged, value))
    return int(value) if type_of(value) == "integer" else value


def _examples(kubernetes: KubernetesVersion, effort: int | None = None) -> Examples:
    return Examples(kubernetes, effort, _steered_to_validity)


def _steered_to_validity(shape: Shape, examples: Examples) -> Iterator[Any]:
    from crdtrack.checks.compatibility.steering import valid_values

    return valid_values(shape, examples)


def is_update_allowed(place: OldPlace, before: Any, after: Any, examples: Examples) -> bool:
    """Whether the old rules, here and further up, let one value of the place become another."""
    root = place
    while root.parent:
        root = root.parent
    sides = (before, True), (after, False)
    objects = [next(_objects_around(v, place, examples, is_new=new), None) for v, new in sides]
    if None in objects:
        return False
    return (
        accepts_update(root.old, objects[0], objects[1], examples.kubernetes, examples.budget)
        is True
    )


def _objects_around(
    value: Any, place: OldPlace, examples: Examples, *, is_new: bool = True
) -> Iterator[Any]:
    if place.parent is None:
        yield value
        return
    shape = place.parent.old
    holders: Iterator[Any]
    if place.name is None:
        holders = examples.lists(shape, 1, [value])
    else:
        holders = examples.objects(shape, {place.name: value})
    for holder in islice(examples.valid(shape, holders, is_new=is_new), _HOLDERS_TRIED):
        yield from _objects_around(holder, place.parent, examples, is_new=is_new)


def _lost_in_storage(crd: Crd, obj: Witness) -> bool:
    """Without a webhook, the storage version's schema prunes an object of any version."""
    spec = to_v1(crd).document["spec"]
    if crd.preserves_unknown_fields or spec.get("conversion", {}).get("strategy") == "Webhook":
        return False
    return any(
        prune(obj, version.schema or {}, is_resource=True)[1]
        for entry, version in zip(spec["versions"], crd.versions, strict=False)
        if entry.get("storage")
    )


class ComparedPlace(NamedTuple):
    place: OldPlace
    new: Shape
    witnesses: Witnesses
    roots: tuple[Schema, Schema]
    """The whole old and new schemas."""

    @property
    def old(self) -> Shape:
        return self.place.old

    @property
    def kubernetes(self) -> KubernetesVersion:
        return self.witnesses.kubernetes

    @property
    def is_plain(self) -> bool:
        """Arithmetic on the old keywords tells the whole story."""
        formats = self.old.stated("format")
        enforced = any(format_test(name, self.kubernetes) for name in formats)
        return not (enforced or self.old.junctors or self.old.conditions)

    def at(self, place: OldPlace, new: Shape) -> "ComparedPlace":
        return ComparedPlace(place, new, self.witnesses, self.roots)

    def stored(self, value: Any) -> Any:
        """The value as the new schema would validate it."""
        if not (self.new.unpruned or self.new.in_preserving_list):
            value, _ = prune(value, self.new.schema, is_resource=False)
        return apply_defaults(value, self.new.schema)

    def victims(
        self,
        search: Search,
        is_hit: Callable[[Any], object] | None = None,
        rules: Sequence[Rule] = (),
    ) -> Search:
        """Of what a search gives, the valid old values that are hit, or break one of the rules.

        Given neither, all are hit. Given only rules, a steered search follows.
        """

        def likely(examples: Examples) -> Iterator[Any]:
            def suffers(value: Any) -> bool:
                return bool(is_hit and is_hit(value)) or any(
                    self.refuses(rule, self.stored(value), examples) for rule in rules
                )

            values = islice(search(examples), _CANDIDATES)
            return examples.valid(self.old, filter(suffers, values) if is_hit or rules else values)

        if is_hit or not rules:
            return likely
        # Found once: a second search would have less effort left.
        steered = tee(chain.from_iterable(map(self._refused_values, rules)), 1)[0]

        def likely_then_steered(examples: Examples) -> Iterator[Any]:
            with suppress(Exhausted):
                yield from likely(examples)
            yield from copy(steered)

        return likely_then_steered

    def refused_update(self, rule: Rule) -> tuple[Any, Any] | None:
        """An update that the old rules allow, here and further up, and that this one refuses."""
        from crdtrack.checks.compatibility.steering import Target, refused_updates

        def allowed(examples: Examples) -> Iterator[tuple[Any, Any]]:
            updates = refused_updates(self.old, Target(rule, self.new, self.stored), examples)
            placing = _examples(self.kubernetes)
            for before, after in islice(updates, _UPDATES_TRIED):
                if is_update_allowed(self.place, before, after, placing):
                    yield _as_judged(before), _as_judged(after)

        return next(self.witnesses.steered(allowed), None)

    def _refused_values(self, rule: Rule) -> Iterator[Any]:
        # Most comparisons never come this far, and are spared the import.
        from crdtrack.checks.compatibility.steering import Target, refused_values

        if rule.runs_on_create:
            target = Target(rule, self.new, self.stored)
            yield from self.witnesses.steered(partial(refused_values, self.old, target))

    def refuses(self, rule: Rule, stored: Any, examples: Examples, before: Any = None) -> bool:
        return (
            rule_passes(rule, stored, self.new, self.kubernetes, examples.budget, before) is False
        )

    def finds(self, victims: Search) -> bool:
        with suppress(Exhausted):
            return any(True for _ in victims(_examples(self.kubernetes)))
        return False

    def change(
        self,
        rule: str,
        impact: Impact,
        text: str,
        keyword: str = "",
        victims: Search | None = None,
        edit: Any = None,
    ) -> Change:
        """`edit` is what tells it from another change of this rule here, as a JSON value."""
        change = Change(
            rule,
            impact,
            text,
            self.place.path,
            f"{self.place.field}.{keyword}" if keyword else self.place.field,
            is_ratcheted=rule in _RATCHETED and self._ratchets,
            edit=as_edit(edit),
            shared_by=self.place.traits,
        )
        if victims is None:
            return change
        return replace(change, find_witness=partial(self.witnesses.find, self.place, victims))

    @property
    def _ratchets(self) -> bool:
        """A list or an object is validated anew when any part changes. A status changes often."""
        return (
            self.kubernetes >= RATCHETING
            and self.place.is_paired_in_updates
            and not {"object", "array"}.intersection(self.old.kinds)
            and self.place.path.partition(".")[0] != "status"
        )
