"""How far a family's fix has come in each release, and whether one needs a clone."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from crdtrack.bugs.policy.families import Family
from crdtrack.bugs.policy.outcomes import (
    LinkOutcome,
    ReleaseEvidence,
    is_red,
    link_outcome,
    objection_to_stand_in,
    red_findings,
    run_at,
    runs_of,
)
from crdtrack.history.policy.builds import as_clause, doubts
from crdtrack.history.policy.regressions import streams_to_wait_for
from crdtrack.model.bugs import (
    Bug,
    BugAccess,
    BugId,
    Fault,
    Link,
    Stage,
    Stages,
    TrackerProduct,
)
from crdtrack.model.builds import Build, DoubtKind, Stream, StreamKind
from crdtrack.model.history import FIDELITY, Run, StreamHistory
from crdtrack.model.releases import Release, Succession
from crdtrack.model.results import Finding, Variant
from crdtrack.model.text import one_line


class BackportState(StrEnum):
    UNAFFECTED = "unaffected"
    MISSING = "missing"
    IN_PROGRESS = "in_progress"
    ON_QA = "on_qa"
    VERIFIED = "verified"
    SHIPPED = "shipped"
    WONT_FIX = "wont_fix"
    CONTRADICTED = "contradicted"
    UNKNOWN = "unknown"

    @property
    def is_fixed(self) -> bool:
        return self in (BackportState.VERIFIED, BackportState.SHIPPED)

    @property
    def is_under_way(self) -> bool:
        return self in (BackportState.IN_PROGRESS, BackportState.ON_QA)


@dataclass(frozen=True)
class Decline:
    """A person's decision that a release will not get the fix of this bug's family."""

    bug: BugId
    release: Release
    author: str
    reason: str
    declined_at: datetime


# Of several bugs for one release, the one that has come least far gives the state.
_STATE_OF_STAGE = {
    Stage.OPEN: BackportState.IN_PROGRESS,
    Stage.ON_QA: BackportState.ON_QA,
    Stage.UNKNOWN: BackportState.UNKNOWN,
    Stage.VERIFIED: BackportState.VERIFIED,
    Stage.SHIPPED: BackportState.SHIPPED,
    Stage.CLOSED_FIXED: BackportState.SHIPPED,
    Stage.DECLINED: BackportState.WONT_FIX,
}


@dataclass(frozen=True)
class LinkResult:
    """What a release's builds say of one link."""

    link: Fault
    fails: bool | None
    """None when they give no verdict."""
    message: str
    run: Run | None = None
    first_bad: Build | None = None

    @property
    def build(self) -> Build | None:
        return self.run.last if self.run else None

    @property
    def operator(self) -> str | None:
        return self.run.results[0].entry.operator if self.run and self.run.results else None

    @property
    def findings(self) -> tuple[Finding, ...]:
        return red_findings(self.link, self.run.results) if self.run else ()


@dataclass(frozen=True)
class ReleaseStanding:
    release: Release
    state: BackportState
    message: str
    bugs: Sequence[Bug]
    results: Sequence[LinkResult]
    unreadable_bugs: Sequence[BugId] = ()
    decline: Decline | None = None
    dependents: Sequence[Bug] = ()
    """Bugs of the family's component for this release that depend on a member, and are none."""

    @property
    def fails(self) -> bool:
        return any(result.fails for result in self.results)

    @property
    def passes(self) -> bool:
        return _all_pass(self.results)

    @property
    def failing_since(self) -> datetime | None:
        return min((r.first_bad.built_at for r in self.results if r.first_bad), default=None)


def read_link(evidence: ReleaseEvidence, link: Fault, *, has_open_bug: bool = False) -> LinkResult:
    """By each stream's newest eligible build. A failure stands until a pass outweighs it.

    A nightly may lag behind CI only while a bug is open to see the fix through.
    """
    heads = _heads(evidence, link)
    if not heads:
        return LinkResult(link, None, f"No eligible build has a result for {link}.")
    outcomes = {stream: evidence.outcome(link, stream, run.last) for stream, run in heads}
    greens = [head for head in heads if outcomes[head[0]] is LinkOutcome.GREEN]
    for stream, run in heads:
        rivals = (g for g in greens if has_open_bug or not _is_ci_for_nightly(g[0], stream))
        if is_red(link, run) and not any(
            _outweighs(evidence, link, g, (stream, run)) for g in rivals
        ):
            message = f"{link} fails in {run.last.name}."
            return LinkResult(link, True, message, run, _first_bad(link, stream, run))

    stream, run = heads[0]
    if outcomes[stream] is LinkOutcome.RED:
        stream, run = greens[0]
    return _not_red(evidence, link, stream, run, outcomes[stream])


def read_plain_pass(evidence: ReleaseEvidence, link: Fault) -> LinkResult:
    """What `read_link` says of a link that plainly passes."""
    return _not_red(evidence, link, *_heads(evidence, link)[0], LinkOutcome.GREEN)


def plainly_passes(
    evidence: ReleaseEvidence, link: Fault, ever_failed: Collection[Variant]
) -> bool:
    """In every stream's newest eligible build, and in every variant that ever failed.

    Then no earlier build can change what `read_link` says.
    """
    scanned = [stream for stream in evidence.live_streams if stream.newest]
    heads = [run_at(link, s, s.newest_eligible) if s.newest_eligible else None for s in scanned]
    # Whether a rule that a stream once raised has let it pass depends on when its run began.
    if raised := {rule for each in scanned for rule in each.stream.raised_until}:
        results = (result for run in heads if run for result in run.results)
        if any(f.rule in raised for result in results for f in result.judgement.findings):
            return False
    outcomes = {link_outcome(link, run, ever_failed, evidence.paths) for run in heads}
    return outcomes == {LinkOutcome.GREEN}


def plainly_fails(evidence: ReleaseEvidence, link: Fault) -> bool:
    """As a whole check, in every stream's newest build, which is eligible.

    Then all that `read_link` takes from earlier builds is the failure's first bad one.
    """
    scanned = [stream for stream in evidence.live_streams if stream.newest]
    heads = (runs_of(link, s)[-1:] if s.newest == s.newest_eligible else () for s in scanned)
    return not link.path and {any(run.fails for run in head) for head in heads} == {True}


def read_absence(
    evidence: ReleaseEvidence, release: Release, link: Fault, holders: Collection[Stream]
) -> LinkResult | None:
    """For a release that never shipped a CRD which others do. `holders` have ever held it.

    None for any other. A `fidelity` fault is the installer's, whoever's CRD has shown it.
    """
    own = [stream for stream in evidence.live_streams if not stream.stream.of_clusters]
    is_shipped = any(not stream.of_clusters for stream in holders)
    was_here = any(stream.release == release for stream in holders)
    if link.check == FIDELITY or was_here or not (is_shipped and any(s.newest for s in own)):
        return None
    message = f"No build of {release} has held {link.crd}"
    doubt = next((doubt for stream in own for doubt in _unseen(stream)), None)
    if doubt:
        return LinkResult(link, None, f"{message}, but {doubt}.")
    return LinkResult(link, False, f"{message}.")


def judge_release(
    release: Release,
    workflow: Stages,
    results: Sequence[LinkResult],
    bugs: Sequence[Bug],
    unreadable_bugs: Sequence[BugId] = (),
    decline: Decline | None = None,
) -> ReleaseStanding:
    """`bugs` target the release. `unreadable_bugs` may target it too."""

    def standing(state: BackportState, message: str) -> ReleaseStanding:
        return ReleaseStanding(release, state, message, bugs, results, unreadable_bugs, decline)

    red = next((result.message for result in results if result.fails), None)
    speakers = (b for stage in _STATE_OF_STAGE for b in bugs if workflow.stage(b) is stage)
    if (bug := next(speakers, None)) and workflow.stage(bug) is not Stage.DECLINED:
        state = _STATE_OF_STAGE[workflow.stage(bug)]
        if state is BackportState.UNKNOWN:
            return standing(state, f"Bug {bug.id} cannot be read.")
        if state.is_fixed and red:
            return standing(BackportState.CONTRADICTED, f"Bug {bug.id} is {bug.state}, but {red}")
        return standing(state, f"Bug {bug.id} is {bug.state}.")
    if _all_pass(results):
        return standing(BackportState.UNAFFECTED, " ".join(result.message for result in results))
    if bug:
        return standing(BackportState.WONT_FIX, f"Bug {bug.id} is {bug.state}.")
    if decline:
        return standing(BackportState.WONT_FIX, f"Declined by {decline.author}: {decline.reason}")
    if red and unreadable_bugs:
        return standing(
            BackportState.UNKNOWN, f"{red} Unreadable bug {unreadable_bugs[0]} may be its backport."
        )
    if red:
        return standing(BackportState.MISSING, f"{red} No bug targets {release.line}.")
    unsure = (result.message for result in results if result.fails is None)
    return standing(
        BackportState.UNKNOWN, next(unsure, "No bug of the family is linked to a check.")
    )


def presume_backport(
    workflow: Stages, standing: ReleaseStanding, likely: Iterable[Bug]
) -> ReleaseStanding:
    """If the release has no bug, take one that merely depends on a member for its backport.

    That is a guess, so such a bug is ignored if it was closed without a fix.
    """
    bugs = [bug for bug in likely if workflow.stage(bug) is not Stage.DECLINED]
    if standing.bugs or standing.decline or not bugs:
        return standing
    found = judge_release(
        standing.release, workflow, standing.results, bugs, standing.unreadable_bugs
    )
    doubt = "Only its dependency shows it to be the backport: link it if it is."
    return replace(found, message=f"{found.message} {doubt}")


def helpful_outsiders(
    workflow: Stages, results: Sequence[LinkResult], linked: Iterable[tuple[Bug, Link]]
) -> list[Bug]:
    """Bugs of other families that cover all the failing links or, if none fails, all links.

    One that was closed as fixed says nothing of a failure that is there now.
    """
    red = [result.link for result in results if result.fails]
    live = [(b, link) for b, link in linked if not (red and workflow.stage(b).is_closed_as_fixed)]
    wanted = red or [result.link for result in results]
    takers = [{bug.id: bug for bug, link in live if _covers(link, each)} for each in wanted]
    found = {bug_id: bug for each in takers for bug_id, bug in each.items()} if all(takers) else {}
    return [found[bug_id] for bug_id in sorted(found)]


def still_answering(workflow: Stages, linked: Iterable[tuple[Bug, Link]]) -> set[Link]:
    """The links whose bugs are responsible for a failure now.

    A closed bug stops being responsible once a later bug is linked to the same fault.
    """
    answering: set[Link] = set()
    taken_on: dict[tuple[TrackerProduct, str], list[Link]] = defaultdict(list)
    for bug, link in sorted(linked, key=lambda pair: pair[0].id, reverse=True):
        stage, later = workflow.stage(bug), taken_on[bug.filed_in, link.crd]
        if not (stage.is_closed and any(_covers(each, link) for each in later)):
            answering.add(link)
            if stage not in (Stage.DECLINED, Stage.DUPLICATE):
                later.append(link)
    return answering


def fixed_before(
    standing: ReleaseStanding, others: Iterable[ReleaseStanding], succession: Succession
) -> list[Release]:
    """The older releases from which an upgrade to this one would bring the fault back."""
    if not (standing.fails or (standing.state.is_under_way and not standing.passes)):
        return []
    fixed = (other.release for other in others if other.state.is_fixed)
    return [each for each in fixed if succession.is_older(each, standing.release)]


def is_gap(standing: ReleaseStanding, *, fixed_somewhere: bool) -> bool:
    """A bug that is being worked on is a gap only once there is a fix to backport."""
    if standing.state.is_under_way:
        return standing.fails and fixed_somewhere
    return standing.fails and standing.state is not BackportState.WONT_FIX


def _heads(evidence: ReleaseEvidence, link: Fault) -> list[tuple[StreamHistory, Run]]:
    """Each stream with its newest eligible build, newest first."""
    streams = [stream for stream in evidence.live_streams if runs_of(link, stream)]
    # Anyone can edit a CRD in a cluster, so clusters count only where no build has the check.
    streams = [stream for stream in streams if not stream.stream.of_clusters] or streams
    heads = [(s, run) for s in streams if (b := s.newest_eligible) and (run := run_at(link, s, b))]
    return sorted(heads, key=lambda head: head[1].last.built_at, reverse=True)


def _not_red(
    evidence: ReleaseEvidence, link: Fault, stream: StreamHistory, run: Run, outcome: LinkOutcome
) -> LinkResult:
    message = f"In {run.last.name}, {link} {outcome}"
    if outcome is not LinkOutcome.GREEN:
        return LinkResult(link, None, f"{message}.", run)
    if doubt := _doubt(evidence, stream, run.last):
        return LinkResult(link, None, f"{message}, but {doubt}.", run)
    return LinkResult(link, False, f"{message}.", run)


def _all_pass(results: Collection[LinkResult]) -> bool:
    return bool(results) and all(result.fails is False for result in results)


def _covers(link: Fault, other: Fault) -> bool:
    is_within = not link.path or f"{other.path}.".startswith(f"{link.path}.")
    return (link.crd, link.check) == (other.crd, other.check) and is_within


def _is_ci_for_nightly(green: StreamHistory, red: StreamHistory) -> bool:
    return (green.stream.kind, red.stream.kind) == (StreamKind.CI, StreamKind.NIGHTLY)


def _outweighs(
    evidence: ReleaseEvidence,
    link: Fault,
    green: tuple[StreamHistory, Run],
    red: tuple[StreamHistory, Run],
) -> bool:
    if not _is_ci_for_nightly(green[0], red[0]):
        return red[1].last.precedes(green[1].last)
    # Without an earlier failure, the CI build may only be one that the fault has not reached.
    had_fault = (run for s in evidence.streams for run in runs_of(link, s) if is_red(link, run))
    is_fix = any(run.first.precedes(green[1].first) for run in had_fault)
    return is_fix and objection_to_stand_in(evidence, link, green[1], red[0]) is None


def _doubt(evidence: ReleaseEvidence, stream: StreamHistory, build: Build) -> str | None:
    """Why `build` may not show the release's present state, if there is a reason.

    Doubts of a shipping stream count even if `build` is in another, since it may have regressed
    unseen.
    """
    deciding = dict.fromkeys([stream, *streams_to_wait_for(evidence.streams)])
    of_polls = (doubt for each in deciding for doubt in doubts(each) if doubt.build is None)
    if doubt := next(of_polls, None):
        return as_clause(doubt)
    if waiting := evidence.waiting_after(build):
        return f"a newer build, {waiting[-1].name}, is {waiting[-1].state}"
    return next(map(as_clause, doubts(stream)), None)


def _unseen(stream: StreamHistory) -> Iterator[str]:
    yield from (as_clause(d) for d in doubts(stream) if d.kind is not DoubtKind.BUILD_UNREAD)
    yield from (f"{build.name} is {build.state}" for build in stream.unscanned)


def _first_bad(link: Fault, stream: StreamHistory, head: Run) -> Build:
    """Where the link began to fail. Builds with no verdict do not interrupt a failure."""
    first = head.first
    for run in reversed([r for r in runs_of(link, stream) if r.first.precedes(head.first)]):
        if is_red(link, run):
            first = run.first
        elif run.passes or run.fails:
            break
    return first


REOPENED = "Reopened"
"""A keyword that tells of one bug's past, and so is not copied."""
_LONGEST_COPY = 30_000


class Neighbours(NamedTuple):
    original: Bug
    depends_on: tuple[BugId, ...]
    blocks: tuple[BugId, ...]


def objection_to_cloning(
    family: Family, unreadable_bugs: Sequence[BugId], standing: ReleaseStanding, tracker: str
) -> str | None:
    if standing.state is not BackportState.MISSING:
        return f"it is {standing.state}. {standing.message}"
    if unreadable_bugs:
        return f"bug {unreadable_bugs[0]} cannot be read, and may be that clone. Look in {tracker}."
    if standing.dependents:
        doubt = f"bug {standing.dependents[0].id} depends on this fix, and may be that clone."
        return f"{doubt} Link it if it is, or else clone in {tracker}."
    for bug in family.members:
        if bug.access is BugAccess.READABLE and not (bug.targets or bug.resolution):
            doubt = f"bug {bug.id} has no target release of its own, and may be that clone."
            return f"{doubt} Set its target."
    return None


def neighbours(
    release: Release, placed: Iterable[tuple[Release, Bug]], lead: Bug, succession: Succession
) -> Neighbours:
    """A backport depends on the bug of the next newer release, and blocks those of the next older.

    Two releases can be the next older, as 4.22 and 4.23 are for 5.0.
    `placed` holds the family's bugs by their target. `lead` is cloned if none has one.
    """
    own = [(at, b) for at, b in placed if b.access is BugAccess.READABLE and not b.duplicate_of]
    own.sort(key=lambda each: each[1].id)
    first, last = dict(reversed(own)), dict(own)
    newer = next((first[at] for at in succession.newer(release, first)), None)
    before = [at for at in succession.in_order(last) if succession.is_older(at, release)]
    older = [last[at] for at in before if not succession.newer(at, before)]
    # Bugzilla refuses a ring, as when an older release's bug was cloned for the newer one.
    blocked = (b for b in older if not b.resolution and (not newer or newer.id in b.depends_on))
    return Neighbours(
        original=newer or next(iter(older), lead),
        depends_on=(newer.id,) if newer else (),
        blocks=tuple(sorted({bug.id for bug in blocked})),
    )


def clone_description(
    header: str, description: str, release: Release, evidence: Sequence[tuple[str, str]]
) -> str:
    """`evidence` is each failure's sentence with the command that reproduces it."""
    lines = [f"{one_line(message)}\n  $ {one_line(command)}" for message, command in evidence]
    ours = "\n".join([f"Cloned by crdtrack for {release.line}, which has the same fault:", *lines])
    return "\n\n".join(filter(None, (header, description[:_LONGEST_COPY], ours)))
