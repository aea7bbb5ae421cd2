"""Bringing history to today's rules, so that red and green are always judged alike."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from crdtrack.jobs.failures import redo_failures
from crdtrack.jobs.judge import judge_crds
from crdtrack.jobs.tally import log
from crdtrack.model.builds import Stream
from crdtrack.rules import Rules, common_rules
from crdtrack.service import Service
from crdtrack.store import rulesets
from crdtrack.store.contents import load_inventory
from crdtrack.store.database import Transaction
from crdtrack.store.rulesets import Group
from crdtrack.store.runs import fold_again
from crdtrack.store.streams import all_streams, record_rules


@dataclass(frozen=True)
class _Outdated:
    stream: Stream
    key: str
    groups: set[Group]


def rejudge(service: Service) -> None:
    """After a check, an expectation or an `against` build changed. It announces nothing.

    The judging is stored bit by bit, unseen. One transaction then switches all streams over.
    """
    while True:
        with service.database.read() as tx:
            common = common_rules(tx)
            outdated = list(_outdated(tx, common))
        if not outdated:
            return
        if any(each.groups and each.stream.judged_by for each in outdated):
            log.info("the checks have changed: judging the stored builds again")
        moves = [_judge_groups(service, common, each) for each in outdated]
        with service.database.write() as tx:
            if _identities(_outdated(tx, common_rules(tx))) != _identities(iter(outdated)):
                continue  # Someone changed the rules again, or got there first.
            for each, moved in zip(outdated, moves, strict=True):
                _switch(tx, each, moved)
            redo_failures(service, tx, (each.stream.release for each in outdated if each.groups))


def _outdated(tx: Transaction, common: Rules) -> Iterator[_Outdated]:
    for stream in all_streams(tx).values():
        key = common.of_stream(stream).key
        if stream.judged_by != key:
            yield _Outdated(stream, key, rulesets.groups_of(tx, stream))


def _identities(outdated: Iterator[_Outdated]) -> list[object]:
    return [(each.stream.id, each.stream.against_id, each.key, each.groups) for each in outdated]


def _judge_groups(
    service: Service, common: Rules, outdated: _Outdated
) -> dict[Group, tuple[int, int]]:
    moves = {}
    for group in outdated.groups:
        rules = common if group.is_against else common.of_stream(outdated.stream)
        with service.database.read() as tx:
            shipped = load_inventory(tx, group.inventory_id)
        judged = judge_crds(service, rules, shipped, group.kubernetes, {})
        with service.database.write() as tx:
            moves[group] = judged.save(tx)
    return moves


def _switch(tx: Transaction, outdated: _Outdated, moves: Mapping[Group, tuple[int, int]]) -> None:
    pairs = {(group.ruleset_id, ruleset_id) for group, (_, ruleset_id) in moves.items()}
    bases = rulesets.bases_of(tx, {ruleset_id for pair in pairs for ruleset_id in pair})
    changed = {basis.check for old, new in pairs for basis in bases[old] ^ bases[new]}
    for group, ids in moves.items():
        rulesets.move_group(tx, outdated.stream, group, *ids)
    fold_again(tx, outdated.stream, changed)
    record_rules(tx, outdated.stream, outdated.key)
