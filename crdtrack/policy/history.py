"""Folding builds into runs, and runs into episodes of failure."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from crdtrack.model.builds import Build
from crdtrack.model.history import (
    FIDELITY,
    FailureState,
    FindingKey,
    Result,
    Run,
    Sheet,
    Subject,
    key_of,
)
from crdtrack.model.results import Outcome, Variant
from crdtrack.model.variants import cover, overlap, uncovered


class RunStart(NamedTuple):
    """Only starts are stored: a run ends where the next begins, so a quiet build adds nothing."""

    subject: Subject
    first: Build
    previous: Build | None
    results: tuple[Result, ...]


def fold(
    builds: Iterable[tuple[Build, Sheet]], after: tuple[Build, Sheet] | None = None
) -> Iterator[RunStart]:
    """The runs that start among consecutive builds. `after` is the build just before them."""
    previous, before = after or (None, {})
    for build, sheet in builds:
        if sheet is not before:
            for subject in sorted(before.keys() | sheet.keys()):
                if not _equal(before.get(subject, ()), sheet.get(subject, ())):
                    yield RunStart(subject, build, previous, sheet.get(subject, ()))
        previous, before = build, sheet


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
        """If a variant that fails now passed while others failed: the runs either side of that."""
        failing = [result.entry.variant for result in self.bad[-1].having(Outcome.FAIL)]
        for good, bad in reversed(list(pairwise(self.bad))):
            # Two files of one variant can disagree, and then it did not pass.
            failed = [result.entry.variant for result in good.having(Outcome.FAIL)]
            passed = [result.entry.variant for result in good.having(Outcome.PASS)]
            if any(overlap(gap, each) for gap in uncovered(failed, failing) for each in passed):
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

    @property
    def fix(self) -> Run | None:
        """The first run to pass in every variant that failed. Dropping one is no fix."""
        failed = {r.entry.variant for run in self.bad for r in run.having(Outcome.FAIL)}
        for run in self.after:
            if run.passes and cover([r.entry.variant for r in run.having(Outcome.PASS)], failed):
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
    """Those that these results do not have, or not in every variant that they judge."""
    judged = {r.entry.variant for r in results if r.outcome in (Outcome.PASS, Outcome.FAIL)}
    had = failing_variants(results)

    def has_spread(key: FindingKey) -> bool:
        gaps = uncovered(had[key], [each for each in findings[key] if each not in had[key]])
        return any(overlap(gap, each) for gap in gaps for each in judged)

    return {key for key in findings if key not in had or has_spread(key)}


def latest_episode(runs: Sequence[Run]) -> Episode | None:
    failing = [index for index, run in enumerate(runs) if run.fails]
    if not failing:
        return None
    end = failing[-1]
    passed = max((index for index in range(end) if runs[index].passes), default=-1)
    start = next(index for index in failing if index > passed)
    bad = tuple(run for run in runs[start : end + 1] if run.fails)
    return Episode(tuple(runs[:start]), bad, tuple(runs[end + 1 :]))
