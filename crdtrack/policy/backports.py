"""How far a family's fix has come in each release: what Bugzilla says, held against the builds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.builds import Build, DoubtKind, Stream, StreamKind
from crdtrack.model.families import BackportState as State
from crdtrack.model.families import Decline
from crdtrack.model.history import FIDELITY, Run, StreamHistory
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding, Variant
from crdtrack.model.workflow import Stage, Workflow
from crdtrack.policy.cases import Case
from crdtrack.policy.links import Light, is_red, light, red_findings, run_at, runs_of
from crdtrack.policy.regressions import streams_to_wait_for
from crdtrack.policy.stand_in import objection_to_stand_in
from crdtrack.policy.trust import as_clause, doubts

# Of several bugs for one release, the one that has come least far speaks.
_STATE_OF_STAGE = {
    Stage.OPEN: State.IN_PROGRESS,
    Stage.ON_QA: State.ON_QA,
    Stage.UNKNOWN: State.UNKNOWN,
    Stage.VERIFIED: State.VERIFIED,
    Stage.SHIPPED: State.SHIPPED,
    Stage.CLOSED_FIXED: State.SHIPPED,
    Stage.DECLINED: State.WONT_FIX,
}


@dataclass(frozen=True)
class Reading:
    """What a release's builds say of one link."""

    link: Link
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
class Standing:
    release: Release
    state: State
    message: str
    bugs: Sequence[Bug]
    readings: Sequence[Reading]
    strangers: Sequence[int] = ()
    decline: Decline | None = None
    dependents: Sequence[Bug] = ()
    """Bugs of the family's component for this release that depend on a member, and are none."""

    @property
    def fails(self) -> bool:
        return any(reading.fails for reading in self.readings)

    @property
    def passes(self) -> bool:
        return _all_pass(self.readings)

    @property
    def failing_since(self) -> datetime | None:
        return min((r.first_bad.built_at for r in self.readings if r.first_bad), default=None)


def read_link(case: Case, link: Link, *, has_open_bug: bool = False) -> Reading:
    """By each stream's newest eligible build. A failure stands until a pass outweighs it.

    A nightly may lag behind CI only while a bug is open to see the fix through.
    """
    streams = [stream for stream in case.live_streams if runs_of(link, stream)]
    # Anyone can edit a CRD in a cluster, so clusters count only where no build has the check.
    streams = [stream for stream in streams if not stream.stream.of_clusters] or streams
    heads = [(s, run) for s in streams if (b := s.newest_eligible) and (run := run_at(link, s, b))]
    heads.sort(key=lambda head: head[1].last.built_at, reverse=True)
    if not heads:
        return Reading(link, None, f"No eligible build has a result for {link}.")
    lights = {stream: case.light(link, stream, run.last) for stream, run in heads}
    greens = [head for head in heads if lights[head[0]] is Light.GREEN]
    for stream, run in heads:
        rivals = (g for g in greens if has_open_bug or not _is_ci_for_nightly(g[0], stream))
        if is_red(link, run) and not any(_outweighs(case, link, g, (stream, run)) for g in rivals):
            message = f"{link} fails in {run.last.name}."
            return Reading(link, True, message, run, _first_bad(link, stream, run))

    stream, run = heads[0]
    if lights[stream] is Light.RED:
        stream, run = greens[0]
    message = f"In {run.last.name}, {link} {lights[stream]}"
    doubt = _doubt(case, stream, run.last)
    if lights[stream] is Light.GREEN and doubt:
        return Reading(link, None, f"{message}, but {doubt}.", run)
    return Reading(link, False if lights[stream] is Light.GREEN else None, f"{message}.", run)


def plainly_passes(case: Case, link: Link, ever_failed: Collection[Variant]) -> bool:
    """In every stream's newest eligible build, and in every variant that ever failed.

    Then no earlier build can change what `read_link` says.
    """
    scanned = [stream for stream in case.live_streams if stream.newest]
    heads = (run_at(link, s, s.newest_eligible) if s.newest_eligible else None for s in scanned)
    lights = {light(link, run, ever_failed, case.paths) for run in heads}
    return lights == {Light.GREEN}


def plainly_fails(case: Case, link: Link) -> bool:
    """As a whole check, in every stream's newest build, which is eligible.

    Then all that `read_link` takes from earlier builds is the failure's first bad one.
    """
    scanned = [stream for stream in case.live_streams if stream.newest]
    heads = (runs_of(link, s)[-1:] if s.newest == s.newest_eligible else () for s in scanned)
    return not link.path and {any(run.fails for run in head) for head in heads} == {True}


def read_absence(case: Case, link: Link, holders: Collection[Stream]) -> Reading | None:
    """For a release that never shipped a CRD which others do. `holders` have ever held it.

    None for any other. A `fidelity` fault is the installer's, whoever's CRD has shown it.
    """
    own = [stream for stream in case.live_streams if not stream.stream.of_clusters]
    is_shipped = any(not stream.of_clusters for stream in holders)
    was_here = any(stream.release == case.release for stream in holders)
    if link.check == FIDELITY or was_here or not (is_shipped and any(s.newest for s in own)):
        return None
    message = f"No build of {case.release} has held {link.crd}"
    doubt = next((doubt for stream in own for doubt in _unseen(stream)), None)
    if doubt:
        return Reading(link, None, f"{message}, but {doubt}.")
    return Reading(link, False, f"{message}.")


def judge_release(
    release: Release,
    workflow: Workflow,
    readings: Sequence[Reading],
    bugs: Sequence[Bug],
    strangers: Sequence[int] = (),
    decline: Decline | None = None,
) -> Standing:
    """`bugs` target the release. `strangers` cannot be read, and may."""

    def standing(state: State, message: str) -> Standing:
        return Standing(release, state, message, bugs, readings, strangers, decline)

    red = next((reading.message for reading in readings if reading.fails), None)
    speakers = (b for stage in _STATE_OF_STAGE for b in bugs if workflow.stage(b) is stage)
    if (bug := next(speakers, None)) and workflow.stage(bug) is not Stage.DECLINED:
        state = _STATE_OF_STAGE[workflow.stage(bug)]
        if state is State.UNKNOWN:
            return standing(state, f"Bug {bug.id} cannot be read.")
        if state.is_fixed and red:
            return standing(State.CONTRADICTED, f"Bug {bug.id} is {bug.state}, but {red}")
        return standing(state, f"Bug {bug.id} is {bug.state}.")
    if _all_pass(readings):
        return standing(State.UNAFFECTED, " ".join(reading.message for reading in readings))
    if bug:
        return standing(State.WONT_FIX, f"Bug {bug.id} is {bug.state}.")
    if decline:
        return standing(State.WONT_FIX, f"Declined by {decline.author}: {decline.reason}")
    if red and strangers:
        return standing(State.UNKNOWN, f"{red} Unreadable bug {strangers[0]} may be its backport.")
    if red:
        return standing(State.MISSING, f"{red} No bug targets {release.line}.")
    unsure = (reading.message for reading in readings if reading.fails is None)
    return standing(State.UNKNOWN, next(unsure, "No bug of the family is linked to a check."))


def presume_backport(workflow: Workflow, standing: Standing, likely: Iterable[Bug]) -> Standing:
    """A bug that only its dependency ties to the family speaks if no other does.

    It is a guess, so it closes no gap: closed without a fix, it says nothing.
    """
    bugs = [bug for bug in likely if workflow.stage(bug) is not Stage.DECLINED]
    if standing.bugs or standing.decline or not bugs:
        return standing
    found = judge_release(standing.release, workflow, standing.readings, bugs, standing.strangers)
    doubt = "Only its dependency shows it to be the backport: link it if it is."
    return replace(found, message=f"{found.message} {doubt}")


def helpful_outsiders(
    workflow: Workflow, readings: Sequence[Reading], linked: Iterable[tuple[Bug, Link]]
) -> list[Bug]:
    """Bugs of other families that have taken on all that fails, or else that fixed it here.

    One that was closed as fixed says nothing of a failure that is there now.
    """
    red = [reading.link for reading in readings if reading.fails]
    live = [(b, link) for b, link in linked if not (red and workflow.stage(b).is_closed_as_fixed)]
    wanted = red or [reading.link for reading in readings]
    takers = [{bug.id: bug for bug, link in live if _covers(link, each)} for each in wanted]
    found = {bug_id: bug for each in takers for bug_id, bug in each.items()} if all(takers) else {}
    return [found[bug_id] for bug_id in sorted(found)]


def still_answering(workflow: Workflow, linked: Iterable[tuple[Bug, Link]]) -> set[Link]:
    """The links that answer for a failure now. A closed bug's ends when a later bug takes it on."""
    answering: set[Link] = set()
    taken_on: dict[tuple[str, str], list[Link]] = defaultdict(list)
    for bug, link in sorted(linked, key=lambda pair: -pair[0].id):
        stage, later = workflow.stage(bug), taken_on[bug.product, link.crd]
        if not (stage.is_closed and any(_covers(each, link) for each in later)):
            answering.add(link)
            if stage not in (Stage.DECLINED, Stage.DUPLICATE):
                later.append(link)
    return answering


def fixed_before(standing: Standing, others: Iterable[Standing]) -> list[Release]:
    """The older releases from which an upgrade to this one would bring the fault back."""
    if not (standing.fails or (standing.state.is_under_way and not standing.passes)):
        return []
    release = standing.release
    fixed = (other.release for other in others if other.state.is_fixed)
    return [each for each in fixed if each.product == release.product and each < release]


def is_gap(standing: Standing, *, fixed_somewhere: bool) -> bool:
    """A bug that is being worked on is a gap only once there is a fix to backport."""
    if standing.state.is_under_way:
        return standing.fails and fixed_somewhere
    return standing.fails and standing.state is not State.WONT_FIX


def _all_pass(readings: Collection[Reading]) -> bool:
    return bool(readings) and all(reading.fails is False for reading in readings)


def _covers(link: Link, other: Link) -> bool:
    is_within = not link.path or f"{other.path}.".startswith(f"{link.path}.")
    return (link.crd, link.check) == (other.crd, other.check) and is_within


def _is_ci_for_nightly(green: StreamHistory, red: StreamHistory) -> bool:
    return (green.stream.kind, red.stream.kind) == (StreamKind.CI, StreamKind.NIGHTLY)


def _outweighs(
    case: Case, link: Link, green: tuple[StreamHistory, Run], red: tuple[StreamHistory, Run]
) -> bool:
    if not _is_ci_for_nightly(green[0], red[0]):
        return red[1].last.precedes(green[1].last)
    # Without an earlier failure, the CI build may only be one that the fault has not reached.
    had_fault = (run for s in case.streams for run in runs_of(link, s) if is_red(link, run))
    is_fix = any(run.first.precedes(green[1].first) for run in had_fault)
    return is_fix and objection_to_stand_in(case, link, green[1], red[0]) is None


def _doubt(case: Case, stream: StreamHistory, build: Build) -> str | None:
    """A stream that ships counts even if another is newer, since it may have regressed unseen."""
    deciding = dict.fromkeys([stream, *streams_to_wait_for(case.streams)])
    of_polls = (doubt for each in deciding for doubt in doubts(each) if doubt.build is None)
    if doubt := next(of_polls, None):
        return as_clause(doubt)
    if waiting := case.waiting_after(build):
        return f"a newer build, {waiting[-1].name}, is {waiting[-1].state}"
    return next(map(as_clause, doubts(stream)), None)


def _unseen(stream: StreamHistory) -> Iterator[str]:
    yield from (as_clause(d) for d in doubts(stream) if d.kind is not DoubtKind.BUILD_UNREAD)
    yield from (f"{build.name} is {build.state}" for build in stream.unscanned)


def _first_bad(link: Link, stream: StreamHistory, head: Run) -> Build:
    """As for a failure, builds that give no verdict do not interrupt it."""
    first = head.first
    for run in reversed([r for r in runs_of(link, stream) if r.first.precedes(head.first)]):
        if is_red(link, run):
            first = run.first
        elif run.passes or run.fails:
            break
    return first
