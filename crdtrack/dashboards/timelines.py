"""One failure's story: its runs in each stream, and how the CRD changed when it began."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

import yaml
from pydantic import Field

from crdtrack.dashboards.failures import FailureBrief, briefs
from crdtrack.history.evidence import find_failure, release_history
from crdtrack.history.policy.regressions import (
    ReleaseHistory,
    find_regression,
    new_findings,
    what_changed,
)
from crdtrack.history.policy.runs import Episode, latest_episode
from crdtrack.history.policy.wording import explain_regression
from crdtrack.history.store.contents import load_crds
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.history.views.results import worst
from crdtrack.model.builds import Build, Freshness
from crdtrack.model.history import (
    NOT_HELD,
    Change,
    Failure,
    RegressionKind,
    Result,
    Run,
    StreamFailure,
    StreamHistory,
    Subject,
)
from crdtrack.model.people import Actor
from crdtrack.model.results import Outcome, overlap
from crdtrack.schema.crd import Crd
from crdtrack.schema.edits import ABSENT, edits_between
from crdtrack.service import Service
from crdtrack.service.views import View

RUNS_SHOWN = 20
EDITS_SHOWN = 100
LINES_SHOWN = 40


class BuildMark(View):
    id: int
    name: str
    built_at: datetime
    kubernetes: str

    @classmethod
    def of(cls, build: Build) -> "BuildMark":
        kubernetes = str(build.kubernetes)
        return cls(id=build.id, name=build.name, built_at=build.built_at, kubernetes=kubernetes)


class RunView(View):
    """Consecutive builds with equal results."""

    outcome: Outcome | None = Field(description="Null while there is nothing to check.")
    first: BuildMark
    last: BuildMark
    changed: tuple[Change, ...] = Field(description="Since the run before.")


class StreamTimeline(View):
    stream: str
    freshness: Freshness
    runs: list[RunView] = Field(description="Oldest first.")
    earlier_runs: int = Field(description="How many are left out.")


class EditView(View):
    field: str
    before: str | None = Field(description="As YAML, cut short if long. Null if it was added.")
    after: str | None = Field(description="Null if it was removed.")


class SchemaDiff(View):
    """From a file that did not have the failure to one that has it."""

    good: str
    bad: str
    good_kubernetes: str | None
    bad_kubernetes: str
    file: str
    variant: str
    count: int
    edits: list[EditView] = Field(description="The first hundred, with descriptions last.")

    @property
    def alike(self) -> list[list[EditView]]:
        """The edits, with those together that do the same to fields of one name."""
        groups: dict[object, list[EditView]] = {}
        for edit in self.edits:
            groups.setdefault((*edit.field.split(".")[-2:], edit.before, edit.after), []).append(
                edit
            )
        return list(groups.values())


class Onset(View):
    """How the failure began, and ended, in one stream."""

    stream: str
    first_bad: BuildMark
    fixed_in: BuildMark | None
    cause: str | None = Field(description="Why it is a regression, if this stream shows that.")


class TimelineView(View):
    failure: FailureBrief
    onsets: list[Onset] = Field(description="Of the streams in its state, the earliest first.")
    streams: list[StreamTimeline]
    diffs: list[SchemaDiff]
    elsewhere: list[FailureBrief] = Field(description="The same CRD and check in other releases.")


def show_timeline(service: Service, reader: Actor, failure_id: int) -> TimelineView:
    with service.database.read() as tx:
        failure = find_failure(tx, failure_id)
        subject = failure.subject
        history = release_history(service, tx, failure.release, [subject])
        alike = list_failures(tx, FailureFilter(crd=subject.crd, check=subject.check))
        by_id = {brief.id: brief for brief in briefs(service, reader, tx, alike)}
        # Streams and variants often share one change, which is then shown once.
        pairs: dict[tuple[str, str], tuple[SchemaDiff, Result, Result]] = {}
        for each in sorted(failure.streams, key=lambda each: each.first_bad.built_at):
            for diff, good, bad in _pairs(history, subject, each):
                pairs.setdefault((good.entry.content, bad.entry.content), (diff, good, bad))
        crds = load_crds(tx, {content for pair in pairs for content in pair})
    return TimelineView(
        failure=by_id.pop(failure_id),
        onsets=list(_onsets(failure)),
        streams=[_timeline(s, subject) for s in history.streams if s.runs.get(subject)],
        diffs=[
            _removal(diff, subject.crd)
            if bad.entry.purpose in NOT_HELD
            else _with_edits(diff, crds[good.entry.content], crds[bad.entry.content])
            for diff, good, bad in pairs.values()
        ],
        elsewhere=list(by_id.values()),
    )


def _onsets(failure: Failure) -> Iterator[Onset]:
    current = [each for each in failure.streams if each.state is failure.state]
    for each in sorted(current, key=lambda each: each.first_bad.built_at):
        yield Onset(
            stream=each.stream,
            first_bad=BuildMark.of(each.first_bad),
            fixed_in=BuildMark.of(each.fixed_in) if each.fixed_in else None,
            cause=explain_regression(own) if (own := each.own_regression) else None,
        )


def _timeline(history: StreamHistory, subject: Subject) -> StreamTimeline:
    runs = history.runs[subject]
    changes: list[tuple[Change, ...]] = [()]
    changes += [
        what_changed(one.results, then.results) if one.results and then.results else ()
        for one, then in pairwise(runs)
    ]
    views = [
        RunView(
            outcome=worst({result.outcome for result in run.results}) if run.results else None,
            first=BuildMark.of(run.first),
            last=BuildMark.of(run.last),
            changed=changed,
        )
        for run, changed in zip(runs, changes, strict=True)
    ]
    return StreamTimeline(
        stream=history.stream.name,
        freshness=history.freshness,
        runs=views[-RUNS_SHOWN:],
        earlier_runs=len(views[:-RUNS_SHOWN]),
    )


def _pairs(
    history: ReleaseHistory, subject: Subject, failure: StreamFailure
) -> Iterator[tuple[SchemaDiff, Result, Result]]:
    """Each file that fails in the first bad build, with its counterpart in the good one."""
    stream = next((s for s in history.streams if s.stream.name == failure.stream), None)
    episode = latest_episode(stream.runs.get(subject, ())) if stream else None
    if not (stream and episode):
        return
    bad = episode.bad[0]
    build: Build | None
    results: Sequence[Result]
    if episode.last_good is None and episode.spread:
        good, bad = episode.spread
        name, build, results = good.last.name, good.last, good.results
    elif gained := _with_new_finding(history, stream, subject, episode):
        name, bad = gained
        build, results = _named(name, subject, stream, [*history.streams, *history.previous])
    elif episode.last_good:
        build = episode.last_good.last
        name, results = build.name, episode.last_good.results
    elif failure.regression:
        name = failure.regression.compared_with
        build, results = _named(name, subject, stream, [*history.streams, *history.previous])
    else:
        return
    for after in bad.having(Outcome.FAIL):
        for before in results:
            if (shared := overlap(before.entry.variant, after.entry.variant)) is not None:
                diff = SchemaDiff(
                    good=name,
                    bad=bad.first.name,
                    good_kubernetes=str(build.kubernetes) if build else None,
                    bad_kubernetes=str(bad.first.kubernetes),
                    file=after.entry.file,
                    variant=str(shared),
                    count=0,
                    edits=[],
                )
                yield diff, before, after


def _with_new_finding(
    history: ReleaseHistory, stream: StreamHistory, subject: Subject, episode: Episode
) -> tuple[str, Run] | None:
    """For an old failure that gained a finding: a build without that, and the first run with it."""
    regression = find_regression(history, stream, subject, episode)
    if regression is None or regression.kind is not RegressionKind.NEW_FINDING:
        return None
    first = next(iter(new_findings(history, stream, subject, episode)))
    return regression.compared_with, episode.onsets()[first]


def _named(
    name: str, subject: Subject, own: StreamHistory, streams: Sequence[StreamHistory]
) -> tuple[Build | None, Sequence[Result]]:
    """The results that a regression was compared with."""
    if own.against is not None and name == own.stream.against:
        # That build has no compatibility results, but any check's will name its files.
        of_crd = (results for each, results in own.against.items() if each.crd == subject.crd)
        return None, max(of_crd, key=len, default=())
    return _found(name, subject, streams)


def _found(
    name: str, subject: Subject, streams: Sequence[StreamHistory]
) -> tuple[Build | None, Sequence[Result]]:
    runs = (run for stream in streams for run in stream.runs.get(subject, ()))
    found = ((b, run.results) for run in runs for b in (run.first, run.last) if b.name == name)
    return next(found, (None, ()))


def _removal(diff: SchemaDiff, crd: str) -> SchemaDiff:
    edits = [EditView(field="metadata.name", before=crd, after=None)]
    return diff.model_copy(update={"count": 1, "edits": edits})


def _with_edits(diff: SchemaDiff, old: Crd, new: Crd) -> SchemaDiff:
    if new.is_absent:
        return _removal(diff, old.name)
    found = list(edits_between(old.document, new.document))
    found.sort(key=lambda edit: edit.field.endswith(".description"))
    edits = [
        EditView(field=edit.field, before=_as_yaml(edit.before), after=_as_yaml(edit.after))
        for edit in found[:EDITS_SHOWN]
    ]
    return diff.model_copy(update={"count": len(found), "edits": edits})


def _as_yaml(value: Any) -> str | None:
    if value is ABSENT:
        return None
    try:
        text = yaml.dump(value, Dumper=yaml.CSafeDumper, allow_unicode=True, width=1_000_000)
    except (RecursionError, UnicodeError):
        return "# cannot be shown"
    lines = text.removesuffix("...\n").splitlines()
    if len(lines) > LINES_SHOWN:
        lines[LINES_SHOWN - 1 :] = [f"# and {len(lines) - LINES_SHOWN + 1} more lines"]
    return "\n".join(lines)
