"""Which checks the stored builds were judged by, for judging them again when a check changes."""

from collections.abc import Mapping

from sqlalchemy import ColumnElement, select, update

from crdtrack.model.history import Basis
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.store.database import Transaction
from crdtrack.store.tables import bases, builds, entries
from crdtrack.store.values import matching

Group = tuple[int, KubernetesVersion]
"""The builds that share a ruleset's id and a Kubernetes version."""


def groups_in_use(tx: Transaction) -> dict[Group, frozenset[Basis]]:
    rulesets: dict[int, set[Basis]] = {}
    for row in tx.execute(select(bases)):
        basis = Basis(row.check, row.check_version, row.behaviour)
        rulesets.setdefault(row.ruleset_id, set()).add(basis)
    used = select(builds.c.ruleset_id, builds.c.kubernetes).where(builds.c.ruleset_id.is_not(None))
    return {
        (ruleset_id, KubernetesVersion.parse(kubernetes)): frozenset(rulesets[ruleset_id])
        for ruleset_id, kubernetes in tx.execute(used.distinct())
    }


def contents_of(tx: Transaction, group: Group) -> list[str]:
    inventories = select(builds.c.inventory_id).where(_in(group))
    shipped = select(entries.c.content).where(entries.c.inventory_id.in_(inventories))
    return list(tx.scalars(shipped.distinct()))


def move_groups(tx: Transaction, ruleset_ids: Mapping[Group, int]) -> None:
    for group, ruleset_id in ruleset_ids.items():
        tx.execute(update(builds).where(_in(group)).values(ruleset_id=ruleset_id))


def _in(group: Group) -> ColumnElement[bool]:
    return matching(builds, ruleset_id=group[0], kubernetes=str(group[1]))
