"""Judging a build's CRDs, judging again when the rules change, and updating failures."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from crdtrack.checks.base import Check, CheckInput, Reference, absent_crds, group_of
from crdtrack.checks.serving import Claim, Member, claims_of, rivals_among
from crdtrack.db.database import Transaction
from crdtrack.history.events import announce_recoveries, announce_regressions
from crdtrack.history.evidence import (
    Rules,
    common_rules,
    is_waived_by_file,
    judges,
    not_waived_by_file,
    release_history,
)
from crdtrack.history.policy.regressions import (
    Announced,
    describe_failure,
    find_news,
    find_recovery,
)
from crdtrack.history.store.contents import (
    BuildGroup,
    already_judged,
    bases_of,
    content_hash,
    groups_of,
    load_crds,
    load_inventory,
    move_group,
    save_crds,
    save_inventory,
    save_judgements,
    save_ruleset,
)
from crdtrack.history.store.failures import announced_so_far, retract_failure, save_failure
from crdtrack.history.store.runs import ever_changed, ever_failing, fold_again
from crdtrack.history.store.streams import all_streams, record_rules
from crdtrack.model.builds import Stream
from crdtrack.model.history import PRESENCE, Basis, InventoryEntry, JudgedInput, Purpose, Subject
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.releases import Release
from crdtrack.model.results import Judgement
from crdtrack.schema.crd import Crd
from crdtrack.schema.payloads import payload_in
from crdtrack.service import Service
from crdtrack.service.tally import log

_CLAIMS_REMEMBERED = 10_000
_known_claims: dict[str, frozenset[Claim]] = {}


@dataclass(frozen=True)
class JudgedCrds:
    """Worked out before the transaction that stores it, which can then be short."""

    entries: Collection[InventoryEntry]
    bases: Collection[Basis]
    new_crds: Mapping[str, Crd]
    new_judgements: Mapping[tuple[JudgedInput, Basis], Judgement]

    def save(self, tx: Transaction) -> tuple[int, int]:
        """Returns the ids of the inventory and the ruleset, which together give the results."""
        save_crds(tx, self.new_crds)
        save_judgements(tx, self.new_judgements)
        inventory_id = save_inventory(tx, self.entries)
        return inventory_id, save_ruleset(tx, self.bases)


def judge_crds(
    service: Service,
    rules: Rules,
    own: Collection[InventoryEntry],
    kubernetes: KubernetesVersion,
    at_hand: Mapping[str, Crd],
) -> JudgedCrds:
    """CRDs that are not `at_hand`, by content, come from the store."""
    old: dict[str, list[InventoryEntry]] = defaultdict(list)
    with service.database.read() as tx:
        for entry in load_inventory(tx, rules.against) if rules.against else ():
            if entry.purpose is Purpose.SHIPPED:
                old[entry.crd].append(entry)
        if rules.own_groups_only:
            groups = {group_of(entry.crd) for entry in own}
            old = {crd: entries for crd, entries in old.items() if group_of(crd) in groups}
        placeholders = _placeholders(own, old)
        rivals = _rivals(tx, own, at_hand)
        bases = sorted(rules.bases(kubernetes, rivals))
        entries = [*own, *placeholders]
        judged = already_judged(tx, {entry.content for entry in entries})
        todo = {
            (entry.judged_input, basis): _references(check, entry, old)
            for entry in sorted(entries, key=lambda entry: entry.judged_input)
            for basis in bases
            if judges(check := rules.checks[basis.check], entry)
            and (entry.judged_input, basis) not in judged
        }
        new_crds = {**at_hand, **{entry.content: crd for entry, crd in placeholders.items()}}
        needed = {judged_input.content for judged_input, _ in todo}.union(
            *todo.values(), *rivals.values()
        )
        crds = load_crds(tx, needed - new_crds.keys()) | new_crds
    judgements = {
        (judged_input, basis): rules.checks[basis.check].judge(
            CheckInput(
                crds[judged_input.content],
                kubernetes,
                references=tuple(crds[c] for c in others),
                is_plain_file=False,
                neighbours=tuple(crds[c] for c in rivals.get(judged_input.content, ())),
                payload=payload_in(crds.get(judged_input.declared)),
            )
        )
        for (judged_input, basis), others in todo.items()
    }
    return JudgedCrds(entries, bases, new_crds, judgements)


def _rivals(
    tx: Transaction, own: Collection[InventoryEntry], at_hand: Mapping[str, Crd]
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
    """The names that each CRD claims, by content. Cached, so that a quiet build loads no CRD."""
    claims = {each: known for each in contents if (known := _known_claims.get(each)) is not None}
    unknown = contents - claims.keys()
    crds = {**load_crds(tx, unknown - at_hand.keys()), **at_hand}
    claims |= {content: frozenset(claims_of(crds[content])) for content in unknown}
    if len(_known_claims) > _CLAIMS_REMEMBERED:
        _known_claims.clear()
    _known_claims.update(claims)
    return claims


def _references(
    check: Check, entry: InventoryEntry, old: Mapping[str, list[InventoryEntry]]
) -> list[str]:
    if check.reference is Reference.AGAINST:
        return [each.content for each in old.get(entry.crd, ())]
    return [entry.declared] if entry.declared else []


def _placeholders(
    own: Collection[InventoryEntry], old: Mapping[str, list[InventoryEntry]]
) -> dict[InventoryEntry, Crd]:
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


@dataclass(frozen=True)
class _Outdated:
    stream: Stream
    key: str
    groups: set[BuildGroup]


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
                _switch_rules(tx, each, moved)
            redo_failures(service, tx, (each.stream.release for each in outdated if each.groups))


def _outdated(tx: Transaction, common: Rules) -> Iterator[_Outdated]:
    for stream in all_streams(tx).values():
        key = common.of_stream(stream).key
        if stream.judged_by != key:
            yield _Outdated(stream, key, groups_of(tx, stream))


def _identities(outdated: Iterator[_Outdated]) -> list[object]:
    return [(each.stream.id, each.stream.against_id, each.key, each.groups) for each in outdated]


def _judge_groups(
    service: Service, common: Rules, outdated: _Outdated
) -> dict[BuildGroup, tuple[int, int]]:
    moves = {}
    for group in outdated.groups:
        rules = common if group.is_against else common.of_stream(outdated.stream)
        with service.database.read() as tx:
            shipped = load_inventory(tx, group.inventory_id)
        judged = judge_crds(service, rules, shipped, group.kubernetes, {})
        with service.database.write() as tx:
            moves[group] = judged.save(tx)
    return moves


def _switch_rules(
    tx: Transaction, outdated: _Outdated, moves: Mapping[BuildGroup, tuple[int, int]]
) -> None:
    pairs = {(group.ruleset_id, ruleset_id) for group, (_, ruleset_id) in moves.items()}
    bases = bases_of(tx, {ruleset_id for pair in pairs for ruleset_id in pair})
    changed = {basis.check for old, new in pairs for basis in bases[old] ^ bases[new]}
    for group, ids in moves.items():
        move_group(tx, outdated.stream, group, *ids)
    fold_again(tx, outdated.stream, changed)
    record_rules(tx, outdated.stream, outdated.key)


def update_failures(
    service: Service,
    tx: Transaction,
    release: Release,
    subjects: Collection[Subject],
    *,
    quiet: bool,
) -> None:
    """After these subjects' runs changed. A pass here can make a regression in the next release."""
    if not subjects:
        return
    presence = {Subject(subject.crd, PRESENCE) for subject in subjects}
    _update_release(service, tx, release, {*subjects, *presence}, quiet=quiet)
    for following in _compared_with(service, {release}, all_streams(tx).values()):
        _update_release(service, tx, following, subjects, quiet=True)


def _compared_with(
    service: Service, releases: Collection[Release], streams: Iterable[Stream]
) -> list[Release]:
    """Those whose previous release is one of these, or was until it lost its last stream."""
    tracked = {*releases, *(stream.release for stream in streams)}
    previous = service.config.succession.previous
    return sorted(each for each in tracked if previous(each, tracked) in releases)


def redo_failures(service: Service, tx: Transaction, releases: Iterable[Release]) -> None:
    """After a check or the config changed. No build brought that, so nothing is announced."""
    changed, streams = set(releases), all_streams(tx).values()
    for release in sorted(changed.union(_compared_with(service, changed, streams))):
        own = [stream for stream in streams if stream.release == release]
        subjects = announced_so_far(tx, release).keys() | ever_failing(tx, own)
        subjects |= {Subject(crd, PRESENCE) for crd in ever_changed(tx, own)}
        if subjects:
            _update_release(service, tx, release, subjects, quiet=True)


def _update_release(
    service: Service,
    tx: Transaction,
    release: Release,
    subjects: Collection[Subject],
    *,
    quiet: bool,
) -> None:
    history = release_history(service, tx, release, subjects)
    told_so_far = announced_so_far(tx, release, subjects)
    by_build, recovered = defaultdict(list), defaultdict(list)
    for subject in sorted(subjects):
        failure = describe_failure(history, subject)
        if failure is None:
            if subject in told_so_far:
                retract_failure(tx, release, subject)
            continue
        before = told_so_far.get(subject, Announced())
        news, told = find_news(history, subject, before)
        failure_id = save_failure(tx, failure, told, history.failed_variants(subject))
        for item in news:
            if findings := not_waived_by_file(service, item.build.stream, subject, item.findings):
                by_build[item.build].append((failure_id, failure, replace(item, findings=findings)))
        fix = find_recovery(history, subject, before)
        if fix and not is_waived_by_file(service, failure):
            recovered[fix].append((failure_id, failure))
    if not quiet:
        for build, items in by_build.items():
            announce_regressions(service, tx, release, build, items)
        for build, fixed in recovered.items():
            announce_recoveries(service, tx, release, build, fixed)
