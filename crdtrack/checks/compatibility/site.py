"""One place of two schemas, and how a suspicion about it becomes a verdict."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from crdtrack.checks.compatibility.acceptance import rule_passes
from crdtrack.checks.compatibility.changes import Change, Impact
from crdtrack.checks.compatibility.examples import Examples, Exhausted
from crdtrack.checks.compatibility.expressions import Rule
from crdtrack.checks.compatibility.searches import Search
from crdtrack.checks.compatibility.shape import Shape
from crdtrack.checks.compatibility.witnesses import Place, Witnesses
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.objects.defaulting import apply_defaults
from crdtrack.schema.objects.formats import format_test
from crdtrack.schema.objects.pruning import prune

_CANDIDATES = 600


@dataclass(frozen=True)
class Site:
    place: Place
    new: Shape
    witnesses: Witnesses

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

    def at(self, place: Place, new: Shape) -> "Site":
        return Site(place, new, self.witnesses)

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

        Given neither, all are hit.
        """

        def narrowed(examples: Examples) -> Iterator[Any]:
            def suffers(value: Any) -> bool:
                return bool(is_hit and is_hit(value)) or any(
                    self.refuses(rule, self.stored(value), examples) for rule in rules
                )

            values = islice(search(examples), _CANDIDATES)
            return examples.valid(self.old, filter(suffers, values) if is_hit or rules else values)

        return narrowed

    def refuses(self, rule: Rule, stored: Any, examples: Examples, before: Any = None) -> bool:
        return (
            rule_passes(rule, stored, self.new, self.kubernetes, examples.budget, before) is False
        )

    def finds(self, victims: Search) -> bool:
        with suppress(Exhausted):
            return any(True for _ in victims(Examples(self.kubernetes)))
        return False

    def change(
        self, rule: str, impact: Impact, text: str, keyword: str = "", victims: Search | None = None
    ) -> Change:
        field = f"{self.place.field}.{keyword}" if keyword else self.place.field
        if victims is None:
            return Change(rule, impact, text, self.place.path, field)
        find = partial(self.witnesses.find, self.place, victims)
        return Change(rule, impact, text, self.place.path, field, find)
