"""Judging a build's CRDs under a stream's rules, leaving out what was judged before."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from crdtrack.checks.base import Check, CheckInput, Reference
from crdtrack.checks.plan import absent_crds
from crdtrack.checks.serving.names import Claim, Member, claims_of, rivals_among
from crdtrack.model.history import Basis, Entry, Purpose, Specimen
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Judgement
from crdtrack.rules import Rules, judges
from crdtrack.schema.crd import Crd
from crdtrack.schema.stored_gates import payload_in
from crdtrack.service import Service
from crdtrack.store import contents as content_store
from crdtrack.store.contents import content_hash
from crdtrack.store.database import Transaction

_CLAIMS_REMEMBERED = 10_000
_known_claims: dict[str, frozenset[Claim]] = {}


@dataclass(frozen=True)
class JudgedCrds:
    """Worked out before the transaction that stores it, which can then be short."""

    entries: Collection[Entry]
    bases: Collection[Basis]
    new_crds: Mapping[str, Crd]
    new_judgements: Mapping[tuple[Specimen, Basis], Judgement]

    def save(self, tx: Transaction) -> tuple[int, int]:
        """Returns the ids of the inventory and the ruleset, which together give the results."""
        content_store.save_crds(tx, self.new_crds)
        content_store.save_judgements(tx, self.new_judgements)
        inventory_id = content_store.save_inventory(tx, self.entries)
        return inventory_id, content_store.save_ruleset(tx, self.bases)


def judge_crds(
    service: Service,
    rules: Rules,
    own: Collection[Entry],
    kubernetes: KubernetesVersion,
    at_hand: Mapping[str, Crd],
) -> JudgedCrds:
    """CRDs that are not `at_hand`, by content, come from the store."""
    old: dict[str, list[Entry]] = defaultdict(list)
    with service.database.read() as tx:
        for entry in content_store.load_inventory(tx, rules.against) if rules.against else ():
            if entry.purpose is Purpose.SHIPPED:
                old[entry.crd].append(entry)
        placeholders = _placeholders(own, old)
        rivals = _rivals(tx, own, at_hand)
        bases = sorted(rules.bases(kubernetes, rivals))
        entries = [*own, *placeholders]
        judged = content_store.already_judged(tx, {entry.content for entry in entries})
        todo = {
            (entry.specimen, basis): _references(check, entry, old)
            for entry in sorted(entries, key=lambda entry: entry.specimen)
            for basis in bases
            if judges(check := rules.checks[basis.check], entry)
            and (entry.specimen, basis) not in judged
        }
        new_crds = {**at_hand, **{entry.content: crd for entry, crd in placeholders.items()}}
        needed = {specimen.content for specimen, _ in todo}.union(*todo.values(), *rivals.values())
        crds = content_store.load_crds(tx, needed - new_crds.keys()) | new_crds
    judgements = {
        (specimen, basis): rules.checks[basis.check].judge(
            CheckInput(
                crds[specimen.content],
                kubernetes,
                references=tuple(crds[c] for c in others),
                is_plain_file=False,
                neighbours=tuple(crds[c] for c in rivals.get(specimen.content, ())),
                payload=payload_in(crds.get(specimen.declared)),
            )
        )
        for (specimen, basis), others in todo.items()
    }
    return JudgedCrds(entries, bases, new_crds, judgements)


def _rivals(
    tx: Transaction, own: Collection[Entry], at_hand: Mapping[str, Crd]
) -> dict[str, list[str]]:
    """By content: for each shipped CRD that has any, those that claim one of its names."""
    shipped = [entry for entry in own if entry.purpose is Purpose.SHIPPED]
    claims = _claims(tx, {entry.content for entry in shipped}, at_hand)
    members = [Member(e.crd, claims[e.content], e.variant, e.operator, e.version) for e in shipped]
    rivals: dict[str, set[str]] = defaultdict(set)
    for index, others in rivals_among(members).items():
        rivals[shipped[index].content] |= {shipped[other].content for other in others}
    return {content: sorted(others) for content, others in rivals.items()}


def _claims(
    tx: Transaction, contents: set[str], at_hand: Mapping[str, Crd]
) -> dict[str, frozenset[Claim]]:
    """Remembered, so that a build which changes no CRD loads none."""
    claims = {each: known for each in contents if (known := _known_claims.get(each)) is not None}
    unknown = contents - claims.keys()
    crds = {**content_store.load_crds(tx, unknown - at_hand.keys()), **at_hand}
    claims |= {content: frozenset(claims_of(crds[content])) for content in unknown}
    if len(_known_claims) > _CLAIMS_REMEMBERED:
        _known_claims.clear()
    _known_claims.update(claims)
    return claims


def _references(check: Check, entry: Entry, old: Mapping[str, list[Entry]]) -> list[str]:
    if check.reference is Reference.AGAINST:
        return [each.content for each in old.get(entry.crd, ())]
    return [entry.declared] if entry.declared else []


def _placeholders(own: Collection[Entry], old: Mapping[str, list[Entry]]) -> dict[Entry, Crd]:
    """What the `against` build has and this one lacks, under the operator that had it."""
    accounted = (Purpose.SHIPPED, Purpose.DELETED)
    absent = absent_crds(
        ((entry.crd, entry.variant) for entry in own if entry.purpose in accounted),
        ((entry.crd, entry.variant) for entries in old.values() for entry in entries),
    )
    return {
        replace(
            old[crd.name][0], variant=crd.variant, content=content_hash(crd), purpose=Purpose.MISSED
        ): crd
        for crd in absent
    }
