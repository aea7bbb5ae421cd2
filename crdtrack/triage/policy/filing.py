"""Bugs that crdtrack files."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from crdtrack.model.bugs import Bug, BugId, Fault, Link, NewBug, Stage
from crdtrack.model.history import Failure, FailureState, StreamFailure
from crdtrack.model.releases import Release
from crdtrack.model.writes import WriteState


@dataclass(frozen=True)
class FilingRequest:
    """What a person asked for. The rest comes from the config, as it is at each attempt."""

    component: str | None = None
    sub_component: str | None = None
    force: bool = False
    """File although an unlinked bug may be about the same fault."""

    def in_place_of(self, earlier: "FilingRequest | None") -> "FilingRequest":
        """Unless it names a component, it only adds to what was asked before."""
        if earlier is None:
            return self
        if self.component:
            return replace(self, force=self.force or earlier.force)
        sub_component = self.sub_component or earlier.sub_component
        return FilingRequest(earlier.component, sub_component, self.force or earlier.force)


@dataclass(frozen=True)
class Filing:
    id: int
    failure: int
    first_bad: str
    """Tells one appearance of the failure from its return."""
    tracker: str
    new_bug: NewBug
    state: WriteState
    marker: str
    """Ends the description, so that a bug whose reply was lost can be found."""
    decided_at: datetime
    asked_by: str | None = None
    """None if the schedule decided on it."""
    approved: bool = False
    """It may be written although writing is off."""
    bug: BugId | None = None
    request: FilingRequest | None = None
    cancelled_by: str | None = None


class KnownBug(NamedTuple):
    """One that is linked to the failure's CRD and check, or was filed for it."""

    bug: Bug
    stage: Stage
    """For a duplicate, that of the bug which survives it."""
    in_release: bool
    """It is for the failure's release, or might be."""


def objection_to_filing(
    failure: Failure, known: Sequence[KnownBug], filings: Sequence[Filing], *, asked: bool
) -> str | None:
    """`asked` is whether a person wants it, as opposed to the schedule."""
    if failure.state is not FailureState.OPEN:
        return f"it is {failure.state}"
    if not (asked or failure.is_regression):
        return "it is no regression"
    if any(filing.state is WriteState.QUEUED for filing in filings):
        return "a bug for it is being filed"
    began = first_appearance(failure)
    filings = [filing for filing in filings if filing.first_bad == began.first_bad.name]
    if not asked and any(filing.cancelled_by for filing in filings):
        return "someone cancelled its filing"
    ours = {filing.bug for filing in filings}
    # A stream that broke before another was mended only lacks that fix.
    lags = any(s.fixed_in and began.first_bad.precedes(s.fixed_in) for s in failure.streams)
    for each in known:
        if each.stage is Stage.DECLINED and (each.in_release or not asked):
            if each.bug.restricted:
                return f"it has bug {each.bug.id}"
            return f"bug {each.bug.id} was closed without a fix"
        is_history = each.bug.id not in ours and _ended_before(each, began) and not lags
        if each.in_release and not is_history:
            return f"it has bug {each.bug.id}"
    return None


def objection_to_doubling(wanted: Sequence[Fault], proposed: Iterable[Link]) -> str | None:
    """`wanted` is the new bug's links, and `proposed` the queue's for the bugs of its release."""
    for link in proposed:
        if any(map(link.overlaps, wanted)):
            return f"bug {link.bug} has no link, and may be about this fault"
    return None


def first_appearance(failure: Failure) -> StreamFailure:
    """Among the streams in which it is open."""
    still_open = (each for each in failure.streams if each.state is FailureState.OPEN)
    return min(still_open, key=lambda each: each.first_bad.built_at)


def predecessors(known: Iterable[KnownBug]) -> list[BugId]:
    """The fixed bugs that a new one points to. Restricted ones are left out."""
    fixed = (each.bug for each in known if each.stage.is_closed_as_fixed)
    return sorted(bug.id for bug in fixed if not (bug.duplicate_of or bug.restricted))


def value_for(release: Release, values: Sequence[str], *, shipped: bool) -> str | None:
    """Among the tracker's names for a release: X.Y.0 until it has shipped, then X.Y.z."""
    names = [value for value in values if Release.of(release.product, value) == release]
    endings = (".z", ".0") if shipped else (".0", ".z")
    preferred = [release.line + endings[0], release.line, release.line + endings[1]]
    return next((name for name in (*preferred, *names) if name in names), None)


def target_for(release: Release, offered: Sequence[str], *, shipped: bool) -> str | None:
    """Red Hat's Bugzilla does not list its targets, so there we go by the convention."""
    usual = (f"{release.line}.0", f"{release.line}.z")
    return value_for(release, offered or usual, shipped=shipped)


def _ended_before(known: KnownBug, began: StreamFailure) -> bool:
    """It was fixed and closed, and this is the fault's return. A bug closed too soon is not."""
    filed_at, seen_at = known.bug.created_at, began.first_bad.scanned_at
    is_older = bool(filed_at and seen_at and filed_at < seen_at)
    return known.stage.is_closed_as_fixed and began.last_good is not None and is_older
