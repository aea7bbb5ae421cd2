"""`crdtrack build`, `expectation` and `failures`."""

from collections import Counter
from typing import Any, BinaryIO, cast

import click
import yaml

from crdtrack.advisories.policy.values import term
from crdtrack.checks.expect import collect_expectations
from crdtrack.cli.context import call, show
from crdtrack.cli.options import choice_of, config_option, format_option
from crdtrack.cli.output import say, show_progress, warn
from crdtrack.dashboards.failures import DatedFinding, Failures, FailureView, list_failures
from crdtrack.history.actions import import_expectations, remove_expectation
from crdtrack.history.views.builds import (
    Builds,
    BuildView,
    ChangesView,
    StreamFailureView,
    list_builds,
)
from crdtrack.history.views.results import (
    Expectations,
    ExpectationView,
    list_expectations,
    show_expectation,
)
from crdtrack.model.builds import BuildState
from crdtrack.model.causes import Cause, by_cause, greatest_urgency, statement
from crdtrack.model.history import FailureState
from crdtrack.model.results import Outcome
from crdtrack.model.text import count, one_line
from crdtrack.offline.request import files_in
from crdtrack.scheduler.actions import discard_build, scan_now, upload_dump
from crdtrack.sources.files import read_given
from crdtrack.sources.limits import TOTAL_BYTES

_DIGEST_SHOWN = len("sha256:") + 12
_MOST_FINDINGS = 3
_MOST_COMMITS = 10


@click.group()
@config_option
def build() -> None:
    """List builds, get one scanned without waiting for a poll, or discard one."""


@build.command("list")
@config_option
@click.option("--release", metavar="X.Y")
@click.option("--stream", metavar="NAME")
@click.option("--state", type=choice_of(BuildState))
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@format_option
def list_newest(output: str, **filters: Any) -> None:
    """List the newest builds."""
    show(call(list_builds, **filters), output, _say_builds)


@build.command()
@config_option
@click.argument("stream")
@click.argument("name", metavar="BUILD")
@format_option
def scan(stream: str, name: str, output: str) -> None:
    """Poll a stream now, and exit 0 once this build of it is scanned."""
    with show_progress():
        view = call(scan_now, stream, name)
    show(view, output, _say_build)


@build.command()
@config_option
@click.argument("stream")
@click.argument("dump", type=click.File("rb"))
@format_option
def upload(stream: str, dump: BinaryIO, output: str) -> None:
    """Add a cluster's dump as a build: `oc get -o yaml` output, or an archive of a must-gather."""
    given = read_given(dump, TOTAL_BYTES)
    builds = call(upload_dump, stream, given.data, given.path)
    show(builds, output, _say_builds)


@build.command()
@config_option
@click.argument("stream")
@click.argument("name", metavar="BUILD")
@format_option
def discard(stream: str, name: str, output: str) -> None:
    """Take a build that does not belong out of a stream's history.

    First delete its tag, or narrow the stream: a build that is still listed returns, unless it
    contradicts its name. Verdicts that rest on it alone are taken back.
    """
    show(call(discard_build, stream, name), output, _say_builds)


def _say_builds(found: Builds) -> None:
    for each in found.builds:
        _say_build(each)
    if not found.builds:
        say("There are no such builds. To look for new ones: crdtrack sync")


def _say_build(view: BuildView) -> None:
    kubernetes = view.kubernetes and f"Kubernetes {view.kubernetes}"
    facts = [
        view.stream,
        view.digest[:_DIGEST_SHOWN],
        view.phase,
        kubernetes,
        view.baseline and "baseline",
        view.problem,
    ]
    say(f"{view.state:<10}  {one_line(view.name)}  ({', '.join(map(str, filter(None, facts)))})")


@click.group()
@config_option
def expectation() -> None:
    """Keep QE's own checks, each for one bug's exact claim."""


@expectation.command()
@config_option
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--replace", is_flag=True, help="Overwrite others of the same names.")
@format_option
def add(paths: tuple[str, ...], replace: bool, output: str) -> None:
    """Store the expectations and test suites in files or folders, and run them over the builds."""
    new = collect_expectations(map(files_in, paths))
    added = call(import_expectations, [each.document for each in new], replace=replace)
    show(added, output, _say_standings)


@expectation.command("list")
@config_option
@format_option
def list_all_expectations(output: str) -> None:
    """List expectations, with their outcome in each stream's newest build."""
    show(call(list_expectations), output, _say_standings)


@expectation.command("show")
@config_option
@click.argument("name")
@format_option
def show_one(name: str, output: str) -> None:
    """Print an expectation as a file for `check --expect`."""
    show(call(show_expectation, name), output, _say_document)


@expectation.command()
@config_option
@click.argument("name")
def remove(name: str) -> None:
    """Remove an expectation or a suite that no bug is linked to."""
    call(remove_expectation, name)
    say(f"Removed {name}.")


def _say_standings(found: Expectations) -> None:
    for each in found.expectations:
        say(f"{each.check} on {one_line(each.crd)}")
        for standing in each.streams.values():
            say(f"  {standing.outcome:<5}  {standing.build}")
            # A suite's findings are those of its tests, which follow.
            is_explained = standing.outcome is not Outcome.PASS and not each.tests
            for finding in standing.findings if is_explained else ():
                say(f"         {one_line(finding.message)}")
        if not each.streams:
            say("  No stream's newest build has this CRD.")
    if not found.expectations:
        say("There are no expectations. Add some with: crdtrack expectation add PATH")


class _Dumper(yaml.SafeDumper):
    """Quotes every string, since Kubernetes reads a bare `y` or `1e3` otherwise than PyYAML."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style=None if text.isalpha() and len(text) > 1 else '"'
    ),
)


def _say_document(view: ExpectationView) -> None:
    say(yaml.dump(view.document, Dumper=_Dumper, sort_keys=False).rstrip())


@click.command()
@config_option
@click.option("--release", metavar="X.Y")
@click.option("--operator", metavar="NAME")
@click.option("--crd", metavar="NAME")
@click.option("--check", metavar="NAME")
@click.option("--state", type=choice_of(FailureState))
@click.option("--regression/--no-regression", default=None, help="Only those that are, or are not.")
@format_option
def failures(output: str, **filters: Any) -> None:
    """List failures, with their first bad and last good builds."""
    found = call(list_failures, **filters)
    show(found, output, _say_failures)
    if found.stale_streams:
        names = ", ".join(found.stale_streams)
        warn(f"not polled lately, or not read whole, so this may be out of date: {names}")


def _say_failures(found: Failures) -> None:
    states = list(FailureState)
    shown_under: dict[str, int] = {}
    for failure in sorted(
        found.failures,
        key=lambda f: (states.index(f.state), not f.regression, greatest_urgency(f.findings)),
    ):
        _say_failure(failure)
        if failure.state is FailureState.OPEN:
            _say_causes(failure, shown_under)
        say()
    still_open = [failure for failure in found.failures if failure.state is FailureState.OPEN]
    regressions = count(sum(failure.regression for failure in still_open), "regression")
    say(f"{count(len(found.failures), 'failure')}: {len(still_open)} open, of which {regressions}.")


def _say_failure(failure: FailureView) -> None:
    is_open = failure.state is FailureState.OPEN
    label = "REGRESSION" if failure.regression and is_open else failure.state.upper()
    say(f"{label}  {failure.check} on {one_line(failure.crd)}")
    bugs = f"bug {', '.join(map(str, failure.bugs))}" if failure.bugs else "no bug"
    if failure.bugs and failure.needs_bug:
        bugs = f"no open bug (closed: {', '.join(map(str, failure.bugs))})"
    say(f"  #{failure.id}, {failure.product}/{failure.release}, {failure.operator}, {bugs}")
    if failure.waived_until:
        say(f"  waived {term(failure.waived_until, failure.check)}")
    for name, stream in failure.streams.items():
        say(f"  {name}: {_history(stream)}")
        if stream.cause and is_open:
            say(f"    a regression: {stream.cause.message}")
        if stream.changes and is_open:
            _say_changes(stream.changes)


def _say_causes(failure: FailureView, shown_under: dict[str, int]) -> None:
    """A change that several failures share is spelled out once. `shown_under` says where."""
    repeated: Counter[int] = Counter()
    own: list[Cause] = []
    for cause in by_cause(failure.findings):
        if earlier := shown_under.get(cause.first.cause or ""):
            repeated[earlier] += len(cause.findings)
        else:
            own.append(cause)
    for cause in own[:_MOST_FINDINGS]:
        finding = cast("DatedFinding", cause.first)
        say(f"  - {one_line(statement(finding))}")
        if cause.remark:
            say(f"    {one_line(cause.remark)}")
        say(f"    since {finding.first_bad}, {finding.first_bad_at:%Y-%m-%d}")
        if finding.cause and finding.harm and not finding.object:
            shown_under[finding.cause] = failure.id
    for earlier, number in repeated.items():
        say(f"  - {count(number, 'finding')} as under #{earlier}")
    if more := sum(len(cause.findings) for cause in own[_MOST_FINDINGS:]):
        say(f"  - and {more} more")


def _say_changes(changes: ChangesView) -> None:
    scope = ", to any component" if any(commit.images for commit in changes.commits) else ""
    say(f"    {count(changes.count, 'commit')} since {changes.since}{scope}:")
    for commit in changes.commits[:_MOST_COMMITS]:
        where = commit.pull_request or commit.url or commit.id[:12]
        images = f" ({', '.join(commit.images)})" if commit.images else ""
        say(f"      {one_line(f'{where} {commit.subject}')}{images}")
    if changes.count > _MOST_COMMITS:
        say(f"      and {changes.count - _MOST_COMMITS} more")


def _history(stream: StreamFailureView) -> str:
    parts = [f"fixed in {stream.fixed_in}" if stream.fixed_in else stream.state]
    parts.append(f"first bad {stream.first_bad}")
    if stream.last_good:
        parts.append(f"last good {stream.last_good}")
    return ", ".join(parts)
