"""Folding builds into runs of equal results, and runs into episodes of failure.

The runs of `presence` are worked out from those of the other checks whenever they are read. So a
late or discarded build corrects them. Pruning keeps both ends of every run, so it changes none.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from typing import NamedTuple

from crdtrack.model.builds import Build
from crdtrack.model.causes import with_causes
from crdtrack.model.history import (
    FIDELITY,
    PRESENCE,
    Basis,
    BuildResults,
    FailureState,
    FindingKey,
    InventoryEntry,
    Purpose,
    Result,
    Run,
    Subject,
    key_of,
)
from crdtrack.model.results import (
    Finding,
    Judgement,
    Outcome,
    Severity,
    Variant,
    cover,
    overlap,
    uncovered,
)

CRD_REMOVED = "crd-removed"
"""The rule of `compatibility` for the same loss, too."""
VARIANT_REMOVED = "variant-removed"
_PRESENCE_BASIS = Basis(PRESENCE, 1, "any", "")
_CANNOT_UPGRADE = "NoUpgrade"
_REMEDY = "Bring it back, or waive this if it was meant to go."


class RunStart(NamedTuple):
    """Only starts are stored: a run ends where the next begins, so a quiet build adds nothing."""

    subject: Subject
    first: Build
    previous: Build | None
    results: tuple[Result, ...]


def fold(
    builds: Iterable[tuple[Build, BuildResults]], after: tuple[Build, BuildResults] | None = None
) -> Iterator[RunStart]:
    """The runs that start among consecutive builds. `after` is the build just before them."""
    previous, before = after or (None, {})
    for build, build_results in builds:
        if build_results is not before:
            for subject in sorted(before.keys() | build_results.keys()):
                if not _equal(before.get(subject, ()), build_results.get(subject, ())):
                    yield RunStart(subject, build, previous, build_results.get(subject, ()))
        previous, before = build, build_results


def unfold(starts: Iterable[RunStart], newest: Build) -> tuple[Run, ...]:
    """One subject's runs, from all of their starts."""
    ordered = sorted(starts, key=lambda start: start.first.position)
    ends = [*(start.previous for start in ordered[1:]), None]
    runs = (Run(s.first, end or newest, s.results) for s, end in zip(ordered, ends, strict=True))
    absent_until = ordered[0].previous
    return (Run(absent_until, absent_until, ()), *runs) if absent_until else tuple(runs)


def _equal(results: Sequence[Result], others: Sequence[Result]) -> bool:
    return Counter((r.entry, r.basis) for r in results) == Counter(
        (r.entry, r.basis) for r in others
    )


def up_to(runs: Sequence[Run], build: Build) -> tuple[Run, ...]:
    """The runs as they stood when `build` was the newest of its stream."""
    earlier = [run for run in runs if run.first.position <= build.position]
    return (*earlier[:-1], Run(earlier[-1].first, build, earlier[-1].results)) if earlier else ()


@dataclass(frozen=True)
class Episode:
    """From a first bad build until the check passes again."""

    before: tuple[Run, ...]
    bad: tuple[Run, ...]
    after: tuple[Run, ...]

    @property
    def first_bad(self) -> Build:
        return self.bad[0].first

    @property
    def last_good(self) -> Run | None:
        return next((run for run in reversed(self.before) if run.passes), None)

    @property
    def spread(self) -> tuple[Run, Run] | None:
        """The runs before and after the failure last spread to a variant that had passed."""
        failing = [result.entry.variant for result in self.bad[-1].having(Outcome.FAIL)]
        for good, bad in reversed(list(pairwise(self.bad))):
            # Two files of one variant can disagree, and then it did not pass.
            failed = [result.entry.variant for result in good.having(Outcome.FAIL)]
            passed = [result.entry.variant for result in good.having(Outcome.PASS)]
            if uncovered(failed, _overlaps(failing, passed)):
                return good, bad
        return None

    def onsets(self) -> dict[FindingKey, Run]:
        """For each of its latest findings, the run since which it has had that finding."""
        latest = failing_variants(self.bad[-1].results)
        onsets, unbroken = dict.fromkeys(latest, self.bad[-1]), set(latest)
        for run in reversed(self.bad[:-1]):
            # An error that hides others does not show that they had gone.
            if all(result.judgement.complete for result in run.results):
                unbroken -= lacking(run.results, latest)
            onsets |= dict.fromkeys(unbroken & run.error_keys, run)
        return onsets

    def judged_before(self, build: Build) -> Build | None:
        """The last earlier build in which no error can have hidden a finding."""
        earlier = (run for run in reversed(self.before + self.bad) if run.last.precedes(build))
        whole = (run for run in earlier if all(each.judgement.complete for each in run.results))
        return next((run.last for run in whole), None)

    @property
    def fix(self) -> Run | None:
        """The first run to pass in every variant that failed. Dropping one is no fix."""
        failed = {r.entry.variant for run in self.bad for r in run.having(Outcome.FAIL)}
        for run in self.after:
            if run.passes and accounts_for(run.having(Outcome.PASS), failed, run):
                return run
        return None

    @property
    def state(self) -> FailureState:
        if self.fix:
            return FailureState.FIXED
        # A result that could not be judged changes nothing.
        judged = [run for run in self.after if not run.having(Outcome.ERROR)]
        if self.bad[0].results[0].basis.check == FIDELITY:
            # After an upgrade there is nothing to compare, yet what was installed is still there.
            judged = [run for run in judged if run.results]
        return FailureState.GONE if judged else FailureState.OPEN

    @property
    def previous_fix(self) -> Build | None:
        """Where the episode before this one ended, if there was one."""
        previous = latest_episode(self.before)
        return next(run.first for run in previous.after if run.passes) if previous else None


def failing_variants(results: Iterable[Result]) -> dict[FindingKey, set[Variant]]:
    """Where each finding is."""
    found: dict[FindingKey, set[Variant]] = {}
    for result in results:
        for finding in result.judgement.errors if result.outcome is Outcome.FAIL else ():
            found.setdefault(key_of(finding), set()).add(result.entry.variant)
    return found


def lacking(
    results: Sequence[Result], findings: Mapping[FindingKey, Collection[Variant]]
) -> set[FindingKey]:
    """The findings that `results` do not have, or not in every variant that they judge."""
    judged = {r.entry.variant for r in results if r.outcome in (Outcome.PASS, Outcome.FAIL)}
    had = failing_variants(results)

    def has_spread(key: FindingKey) -> bool:
        others = [each for each in findings[key] if each not in had[key]]
        return bool(uncovered(had[key], _overlaps(others, judged)))

    return {key for key in findings if key not in had or has_spread(key)}


def _overlaps(variants: Iterable[Variant], others: Collection[Variant]) -> list[Variant]:
    """This gives a file for all variants the names of the files that it replaced."""
    return [both for one in variants for other in others if (both := overlap(one, other))]


def accounts_for(results: Iterable[Result], failed: Collection[Variant], run: Run) -> bool:
    """Whether these results of the run cover what failed, and each part that it was split into."""
    parts = _overlaps(failed, [result.entry.variant for result in run.results])
    return cover([result.entry.variant for result in results], [*failed, *parts])


def skipped_episodes(runs: Sequence[Run]) -> Iterator[Episode]:
    """The failures that variants had when last judged, if those variants are skipped now.

    Whatever other variants have done since, nothing has mended these.
    """
    if not runs or (runs[-1].basis and runs[-1].basis.check in (FIDELITY, PRESENCE)):
        return
    skipped = [result.entry.variant for result in runs[-1].having(Outcome.SKIP)]
    for end in range(len(runs), 0, -1):
        if not skipped:
            return
        run = runs[end - 1]
        judged = [
            result
            for result in (*run.having(Outcome.PASS), *run.having(Outcome.FAIL))
            if result.entry.purpose is not Purpose.EXAMPLES  # They say nothing of other objects.
        ]
        failed = [result.entry.variant for result in judged if result.outcome is Outcome.FAIL]
        if runs[end:] and _overlaps(failed, skipped) and (episode := latest_episode(runs[:end])):
            yield replace(episode, after=tuple(runs[end:]))
        skipped = uncovered([result.entry.variant for result in judged], skipped)


def latest_episode(runs: Sequence[Run]) -> Episode | None:
    failing = [index for index, run in enumerate(runs) if run.fails]
    if not failing:
        return None
    end = failing[-1]
    passed = max((index for index in range(end) if runs[index].passes), default=-1)
    start = next(index for index in failing if index > passed)
    bad = tuple(run for run in runs[start : end + 1] if run.fails)
    return Episode(tuple(runs[:start]), bad, tuple(runs[end + 1 :]))


class _Shipped(NamedTuple):
    """A file as it was last shipped. Its entry's variant is where no later file replaced it."""

    entry: InventoryEntry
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
            *(Result(each.entry, _PRESENCE_BASIS, Judgement(Outcome.PASS)) for each in held),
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
    passed: dict[InventoryEntry, bool] = {}
    for result in results:
        if result.entry.purpose is Purpose.SHIPPED:
            is_sound = result.outcome in (Outcome.PASS, Outcome.SKIP)
            passed[result.entry] = passed.get(result.entry, True) and is_sound
    ordered = sorted(passed, key=lambda entry: (str(entry.variant), entry.content))
    return [_Shipped(entry, passed[entry]) for entry in ordered]


def _lost(
    before: Iterable[_Shipped], held: Sequence[_Shipped], deleted: Sequence[Variant]
) -> Iterator[_Shipped]:
    """The variants that were shipped before and are not now.

    An announced deletion excuses only a CRD that passed, or deleting it would hide a failure.
    """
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
    return Result(
        lost.entry, _PRESENCE_BASIS, Judgement(Outcome.FAIL, with_causes(findings, lost.entry.crd))
    )
