"""What stored builds were judged by, for judging them again when the rules change."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, select, update

from crdtrack.model.builds import Stream
from crdtrack.model.history import Basis
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.store.database import Transaction
from crdtrack.store.tables.builds import bases, builds
from crdtrack.store.values import matching


@dataclass(frozen=True)
class Group:
    """Builds of one stream that have the same results, and will have under any rules."""

    inventory_id: int
    ruleset_id: int
    kubernetes: KubernetesVersion
    is_against: bool


def groups_of(tx: Transaction, stream: Stream) -> set[Group]:
    """Its scanned builds, and its `against` build."""
    query = select(*builds.c["inventory_id", "ruleset_id", "kubernetes"]).distinct()
    return {
        Group(inventory_id, ruleset_id, KubernetesVersion.parse(kubernetes), is_against)
        for is_against in (False, True)
        for inventory_id, ruleset_id, kubernetes in tx.execute(
            query.where(_of(stream, is_against), builds.c.ruleset_id.is_not(None))
        )
    }


def newest_of_groups(tx: Transaction, stream: Stream) -> dict[Group, int]:
    """The id of each group's newest build."""
    query = select(*builds.c["id", "inventory_id", "ruleset_id", "kubernetes"])
    query = query.where(builds.c.ruleset_id.is_not(None)).order_by(builds.c.position)
    return {
        Group(inventory_id, ruleset_id, KubernetesVersion.parse(kubernetes), is_against): build_id
        for is_against in (False, True)
        for build_id, inventory_id, ruleset_id, kubernetes in tx.execute(
            query.where(_of(stream, is_against))
        )
    }


def bases_of(tx: Transaction, ruleset_ids: Collection[int]) -> dict[int, set[Basis]]:
    found: dict[int, set[Basis]] = {ruleset_id: set() for ruleset_id in ruleset_ids}
    query = select(bases.c.ruleset_id, *bases.c[Basis._fields])
    for ruleset_id, *basis in tx.execute(query.where(bases.c.ruleset_id.in_(ruleset_ids))):
        found[ruleset_id].add(Basis(*basis))
    return found


def move_group(
    tx: Transaction, stream: Stream, group: Group, inventory_id: int, ruleset_id: int
) -> None:
    members = matching(
        builds,
        inventory_id=group.inventory_id,
        ruleset_id=group.ruleset_id,
        kubernetes=str(group.kubernetes),
    )
    moved = update(builds).where(_of(stream, group.is_against), members)
    tx.execute(moved.values(inventory_id=inventory_id, ruleset_id=ruleset_id))


def move_builds(tx: Transaction, positions: Mapping[int, bytes]) -> None:
    """By id. The stream's history must then be folded again."""
    for build_id, position in positions.items():
        tx.execute(update(builds).where(builds.c.id == build_id).values(position=position))


def _of(stream: Stream, is_against: bool) -> ColumnElement[bool]:
    return builds.c.id == stream.against_id if is_against else builds.c.stream_id == stream.id
