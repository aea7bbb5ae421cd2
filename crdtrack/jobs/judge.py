"""Judging a build's CRDs under a stream's rules, leaving out what was judged before."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from crdtrack.checks.base import CheckInput
from crdtrack.checks.plan import absent_crds, applies
from crdtrack.model.history import Basis, Entry
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Judgement
from crdtrack.rules import Rules
from crdtrack.schema.crd import Crd
from crdtrack.service import Service
from crdtrack.store import contents as content_store
from crdtrack.store.contents import content_hash
from crdtrack.store.database import Transaction


@dataclass(frozen=True)
class JudgedCrds:
    """Worked out before the transaction that stores it, which can then be short."""

    entries: Collection[Entry]
    bases: Collection[Basis]
    new_crds: Mapping[str, Crd]
    new_judgements: Mapping[tuple[str, Basis], Judgement]

    def save(self, tx: Transaction) -> tuple[int, int]:
        """Returns the ids of the inventory and the ruleset, which together give the results."""
        content_store.save_crds(tx, self.new_crds)
        content_store.save_judgements(tx, self.new_judgements)
        inventory_id = content_store.save_inventory(tx, self.entries)
        return inventory_id, content_store.save_ruleset(tx, self.bases)


def judge_crds(
    service: Service,
    rules: Rules,
    shipped: Collection[Entry],
    kubernetes: KubernetesVersion,
    at_hand: Mapping[str, Crd],
) -> JudgedCrds:
    """CRDs that are not `at_hand`, by content, come from the store."""
    bases = rules.bases(kubernetes)
    old: dict[str, list[Entry]] = defaultdict(list)
    with service.database.read() as tx:
        for entry in content_store.load_inventory(tx, rules.against) if rules.against else ():
            old[entry.crd].append(entry)
        placeholders = _placeholders(shipped, old)
        entries = [*shipped, *placeholders]
        judged = content_store.already_judged(tx, {entry.content for entry in entries})
        todo = {
            (entry.content, basis): old[entry.crd] if check.reference else []
            for entry in sorted(entries, key=lambda entry: entry.content)
            for basis in sorted(bases)
            if applies(check := rules.checks[basis.check], entry.crd, absent=entry.absent)
            and (entry.content, basis) not in judged
        }
        new_crds = {**at_hand, **{entry.content: crd for entry, crd in placeholders.items()}}
        needed = {content for content, _ in todo} | {e.content for es in todo.values() for e in es}
        crds = content_store.load_crds(tx, needed - new_crds.keys()) | new_crds
    judgements = {
        (content, basis): rules.checks[basis.check].judge(
            CheckInput(crds[content], kubernetes, references=tuple(crds[e.content] for e in others))
        )
        for (content, basis), others in todo.items()
    }
    return JudgedCrds(entries, bases, new_crds, judgements)


def _placeholders(shipped: Collection[Entry], old: Mapping[str, list[Entry]]) -> dict[Entry, Crd]:
    """What the `against` build has and this one lacks, under the operator that had it."""
    absent = absent_crds(
        ((entry.crd, entry.variant) for entry in shipped),
        ((entry.crd, entry.variant) for entries in old.values() for entry in entries),
    )
    return {
        replace(old[crd.name][0], variant=crd.variant, content=content_hash(crd), absent=True): crd
        for crd in absent
    }
