"""`crdtrack failures`."""

from typing import Any

import click

from crdtrack.advisories.policy.values import term
from crdtrack.cli.context import call, show
from crdtrack.cli.options import choice_of, config_option, format_option
from crdtrack.cli.output import say, warn
from crdtrack.dashboards.failures import Failures, FailureView, list_failures
from crdtrack.history.views.changes import ChangesView, StreamFailureView
from crdtrack.model.history import FailureState
from crdtrack.model.text import count, one_line

_MOST_FINDINGS = 3
_MOST_COMMITS = 10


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
    for failure in sorted(found.failures, key=lambda f: (states.index(f.state), not f.regression)):
        _say_failure(failure)
        say()
    still_open = [failure for failure in found.failures if failure.state is FailureState.OPEN]
    regressions = count(sum(failure.regression for failure in still_open), "regression")
    say(f"{count(len(found.failures), 'failure')}: {len(still_open)} open, of which {regressions}.")


def _say_failure(failure: FailureView) -> None:
    is_open = failure.state is FailureState.OPEN
    label = "REGRESSION" if failure.regression and is_open else failure.state.upper()
    say(f"{label}  {failure.check} on {one_line(failure.crd)}")
    bugs = f"bug {', '.join(map(str, failure.bugs))}" if failure.bugs else "no bug"
    say(f"  #{failure.id}, {failure.product}/{failure.release}, {failure.operator}, {bugs}")
    if failure.waived_until:
        say(f"  waived {term(failure.waived_until)}")
    for name, stream in failure.streams.items():
        say(f"  {name}: {_history(stream)}")
        if stream.cause and is_open:
            say(f"    a regression: {stream.cause.message}")
        if stream.changes and is_open:
            _say_changes(stream.changes)
    if is_open:
        for finding in failure.findings[:_MOST_FINDINGS]:
            say(f"  - {one_line(f'{finding.path}: ' * bool(finding.path) + finding.message)}")
            say(f"    since {finding.first_bad}, {finding.first_bad_at:%Y-%m-%d}")
        if more := failure.findings[_MOST_FINDINGS:]:
            say(f"  - and {len(more)} more")


def _say_changes(changes: ChangesView) -> None:
    say(f"    {count(changes.count, 'commit')} since {changes.since}, to any component:")
    for commit in changes.commits[:_MOST_COMMITS]:
        where = commit.pull_request or commit.url
        say(f"      {one_line(f'{where} {commit.subject}')} ({', '.join(commit.images)})")
    if changes.count > _MOST_COMMITS:
        say(f"      and {changes.count - _MOST_COMMITS} more")


def _history(stream: StreamFailureView) -> str:
    parts = [f"fixed in {stream.fixed_in}" if stream.fixed_in else stream.state]
    parts.append(f"first bad {stream.first_bad}")
    if stream.last_good:
        parts.append(f"last good {stream.last_good}")
    return ", ".join(parts)
