"""The history of `presence`: which CRDs, or variants of one, a stream shipped and then lost.

It is worked out from the runs of the other checks whenever it is read. So a late or discarded
build redoes it, and retention, which keeps both ends of every run, cannot change it.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from crdtrack.model.history import PRESENCE, Basis, Entry, FindingKey, Purpose, Result, Run
from crdtrack.model.results import Finding, Judgement, Outcome, Severity, Variant
from crdtrack.model.variants import uncovered

CRD_REMOVED = "crd-removed"
"""The rule of `compatibility` for the same loss, too."""
VARIANT_REMOVED = "variant-removed"

_BASIS = Basis(PRESENCE, 1, "any", "")
_CANNOT_UPGRADE = "NoUpgrade"
_REMEDY = "Bring it back, or waive this if it was meant to go."


class _Shipped(NamedTuple):
    """A file as it was last shipped. Its entry's variant is where no later file replaced it."""

    entry: Entry
    passed: bool
    left_whole: bool = False
    """It left together with all other variants, and none has returned."""


def presence_runs(checks: Collection[Sequence[Run]]) -> tuple[Run, ...]:
    """From the runs of every check on one CRD, in one stream."""
    runs: list[Run] = []
    before: list[_Shipped] = []
    for run in _side_by_side(checks):
        held = _held(run.results)
        deleting = [r for r in run.results if r.entry.purpose is Purpose.DELETED]
        lost = list(_lost(before, held, [result.entry.variant for result in deleting]))
        results = (
            *(Result(each.entry, _BASIS, Judgement(Outcome.PASS)) for each in held),
            *(_loss(each, is_announced=bool(deleting)) for each in lost),
            *deleting,
        )
        if runs and runs[-1].results == results:
            runs[-1] = replace(runs[-1], last=run.last)
        else:
            runs.append(replace(run, results=results))
        before = [*held, *lost]
    return tuple(runs)


def is_loss(keys: Collection[FindingKey]) -> bool:
    """Whether these findings say no more than that the CRD, or a variant of it, has left."""
    rules = {rule.partition(":")[0] for rule, _ in keys}
    return bool(rules) and rules <= {CRD_REMOVED, VARIANT_REMOVED}


def _upgradable(variant: Variant) -> Variant | None:
    """The part of it in which clusters can be upgraded, and so can lose a CRD."""
    names = tuple(name for name in variant.feature_sets if not name.endswith(_CANNOT_UPGRADE))
    return replace(variant, feature_sets=names) if names or not variant.feature_sets else None


def _side_by_side(checks: Collection[Sequence[Run]]) -> Iterator[Run]:
    """One run with all checks' results, for each stretch in which none of them changes."""
    starts = sorted(
        ((run, number) for number, runs in enumerate(checks) for run in runs),
        key=lambda start: start[0].first.position,
    )
    current: dict[int, Run] = {}
    for index, (run, number) in enumerate(starts, 1):
        current[number] = run
        if index == len(starts) or starts[index][0].first.position != run.first.position:
            last = min((each.last for each in current.values()), key=lambda b: b.position)
            yield Run(run.first, last, tuple(r for each in current.values() for r in each.results))


def _held(results: Iterable[Result]) -> list[_Shipped]:
    passed: dict[Entry, bool] = {}
    for result in results:
        if result.entry.purpose is Purpose.SHIPPED:
            is_sound = result.outcome in (Outcome.PASS, Outcome.SKIP)
            passed[result.entry] = passed.get(result.entry, True) and is_sound
    ordered = sorted(passed, key=lambda entry: (str(entry.variant), entry.content))
    return [_Shipped(entry, passed[entry]) for entry in ordered]


def _lost(
    before: Iterable[_Shipped], held: Sequence[_Shipped], deleted: Sequence[Variant]
) -> Iterator[_Shipped]:
    """Deleting a CRD that fails would be a way to hide the failure, so that excuses nothing."""
    there = [each.entry.variant for each in held]
    for entry, passed, left_whole in before:
        if entry.variant not in there:
            is_whole = not held and (left_whole or entry.purpose is Purpose.SHIPPED)
            gaps = uncovered([*there, *deleted] if passed else there, [entry.variant])
            for gap in filter(None, map(_upgradable, gaps)):
                missed = replace(entry, variant=gap, purpose=Purpose.MISSED)
                yield _Shipped(missed, passed, is_whole)


def _loss(lost: _Shipped, *, is_announced: bool) -> Result:
    """Each lost feature set and profile has its own rule, so a waiver covers no later loss."""
    variant = lost.entry.variant
    cells = product(variant.feature_sets or [""], variant.profiles or [""])
    places = ["/".join(filter(None, cell)) for cell in cells]
    losses = {f"{VARIANT_REMOVED}:{each}": f"The CRD is gone from {each}" for each in places}
    if lost.left_whole:
        losses = {CRD_REMOVED: "The CRD is gone"}
    why = "so its objects can no longer be read or written"
    if is_announced and not lost.passed:
        why = "and it was failing a check when it left"
    findings = tuple(
        Finding(rule, Severity.ERROR, f"{text}, {why}. {_REMEDY}") for rule, text in losses.items()
    )
    return Result(lost.entry, _BASIS, Judgement(Outcome.FAIL, findings))
