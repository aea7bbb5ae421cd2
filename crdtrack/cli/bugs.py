"""`crdtrack bug` and `crdtrack plan`."""

from typing import Any, NoReturn

import click

from crdtrack.cli.context import BUG, ID, call, show
from crdtrack.cli.options import (
    approve_option,
    check_option,
    config_option,
    crd_option,
    force_option,
    format_option,
)
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say, say_quoted, show_progress, warn
from crdtrack.model.bugs import BugId, NewBug
from crdtrack.model.text import count, one_line
from crdtrack.model.writes import Action, WriteState
from crdtrack.triage.actions import approve_plan, cancel_filing, file_bug
from crdtrack.triage.views import FilingView, Plans, WaitingFiling, list_plans
from crdtrack.verification.actions import (
    end_exemption,
    exempt_bug,
    link_bug,
    show_bug_afresh,
    unlink_bug,
    verify_bug,
)
from crdtrack.verification.views import BugView, UpdateView

_bug_argument = click.argument("number", metavar="BUG", type=BUG)
_path_option = click.option(
    "--path",
    default="",
    metavar="PATH",
    help="Count only findings at this field or below, as in spec.replicas.",
)
_WHAT = {
    Action.VERIFY: "verified in {}",
    Action.NOTIFY: "told the assignee that it passes in {}",
    Action.SEND_BACK: "sent back for failing in {}",
    Action.WARN: "said that its check fails in {}",
    Action.TAKE_BACK: "took back its verdict from {}",
}
_HOW_IT_WENT = {
    WriteState.QUEUED: " (queued)",
    WriteState.WRITTEN: "",
    WriteState.WITHDRAWN: " (withdrawn before it was written)",
    WriteState.ABANDONED: " (given up after its comment)",
    WriteState.REDUNDANT: " (a moment after someone else)",
    WriteState.OVERRULED: " (and someone moved it back)",
    WriteState.UNFOUNDED: " (but its grounds had changed by then)",
}


@click.group()
@config_option
def bug() -> None:
    """File bugs, link them to checks, and see why they are not verified yet.

    BUG is a number, a key or a URL.
    """


@bug.command()
@config_option
@_bug_argument
@crd_option
@check_option
@_path_option
@format_option
def link(number: BugId, crd: str, check: str, path: str, output: str) -> None:
    """Tie a bug to a check on a CRD. The bug is verified when all its links turn green."""
    view = call(link_bug, number, crd, check, path)
    show(view, output, say_bug)


@bug.command()
@config_option
@_bug_argument
@crd_option
@check_option
@_path_option
@format_option
def unlink(number: BugId, crd: str, check: str, path: str, output: str) -> None:
    """Remove a link."""
    view = call(unlink_bug, number, crd, check, path)
    show(view, output, say_bug)


@bug.command("show")
@config_option
@_bug_argument
@format_option
def show_one(number: BugId, output: str) -> None:
    """Show each condition for verifying a bug. Exits 0 if it is verified, else 1."""
    _answer(call(show_bug_afresh, number), output)


@bug.command()
@config_option
@_bug_argument
@click.option(
    "--broken",
    metavar="TARGET",
    help="An older build's name, image or git: target with the fault.",
)
@approve_option
@format_option
def verify(number: BugId, broken: str | None, approve: bool, output: str) -> None:
    """Verify a bug now, if every condition is met."""
    with show_progress():
        view = call(verify_bug, number, approve=approve, broken=broken)
    _answer(view, output)


@bug.command()
@config_option
@click.argument("failure", type=ID)
@click.option("--component", metavar="NAME", help="In the tracker.  [default: from `owners`]")
@click.option("--sub-component", metavar="NAME")
@click.option("--cancel", is_flag=True, help="Cancel the bug or clone that waits to be filed.")
@force_option
@approve_option
@format_option
def file(failure: int, cancel: bool, output: str, **choices: Any) -> None:
    """File and link a bug for a failure, by its number in `crdtrack failures`.

    With writing off, it prints the bug instead and exits 1. New options replace those of a
    filing that still waits.
    """
    if not cancel:
        show_filing(call(file_bug, failure, **choices), output)
    elif any(choices.values()):
        raise click.UsageError("--cancel takes no other option")
    else:
        show(call(cancel_filing, failure), output, lambda _: say("Cancelled. No bug was filed."))


@bug.command()
@config_option
@_bug_argument
@click.option("--undo", is_flag=True, help="Let crdtrack write to it again.")
@format_option
def exempt(number: BugId, undo: bool, output: str) -> None:
    """Keep crdtrack from writing anything to a bug."""
    view = call(end_exemption, number) if undo else call(exempt_bug, number)
    show(view, output, say_bug)


def _answer(view: BugView, output: str) -> NoReturn:
    show(view, output, say_bug)
    raise click.exceptions.Exit({True: YES, False: NO, None: COULD_NOT_TELL}[view.verified])


@click.group()
@config_option
def plan() -> None:
    """Read what crdtrack would write to the tracker, and approve a write."""


@plan.command("list")
@config_option
@format_option
def list_all_plans(output: str) -> None:
    """Print every planned write in full, as of the last sync."""
    show(call(list_plans), output, _say_plans)


@plan.command()
@config_option
@click.argument("plan_id", metavar="ID")
@format_option
def approve(plan_id: str, output: str) -> None:
    """Write one plan although writing is off, if it is still due."""
    show(call(approve_plan, plan_id), output, say_bug)


def _say_plans(plans: Plans) -> None:
    for update in plans.updates:
        _say_heading(update.id, f"bug {update.bug}", update.objection)
        say_update(update)
        say()
    for filing in plans.filings:
        _say_heading(filing.id, f"failure {filing.failure}", filing.objection)
        say_filing(filing)
        say()
    for each in plans.waiting:
        _say_waiting(each)
        say()
    say(f"{count(plans.due, 'write')} due.")
    for tracker in plans.dry_run:
        if plans.due_in([tracker]):
            say(f"{tracker}.write is off. To write one of them: crdtrack plan approve ID")


def _say_waiting(filing: WaitingFiling) -> None:
    since = f"{filing.since:%Y-%m-%d %H:%M} UTC"
    say(f"A bug for failure {filing.failure} waits to be filed, since {since}.")
    if filing.problem:
        say(f"The last attempt failed: {filing.problem}")
    if filing.cancelled_by:
        say("It is cancelled. The next sync looks whether an earlier attempt arrived.")
        return
    if filing.new_bug:
        say_new_bug(filing.new_bug)
    say(f"To cancel it: crdtrack bug file {filing.failure} --cancel")


def _say_heading(plan_id: str, about: str, objection: str | None) -> None:
    say(f"{plan_id}, for {about}" + (f", is held back: {objection}" if objection else ""))


def say_bug(view: BugView) -> None:
    status = " ".join(filter(None, (view.status, view.resolution))) or view.access
    say(f"Bug {view.id} [{status}] {one_line(view.summary or '')}".rstrip())
    if view.url:
        say(view.url)
    if view.exempted_by:
        say(f"crdtrack writes nothing to it: {one_line(view.exempted_by)} exempted it.")
    for each in view.verifications:
        what = _WHAT[each.action].format(each.build.name) + _HOW_IT_WENT[each.state]
        say(f"{each.decided_at:%Y-%m-%d %H:%M} UTC, by crdtrack: {what}.")
    if view.conditions:
        _say_conditions(view)
    if view.pull_requests:
        say()
        say("Its pull requests, by the changelogs, which verify nothing:")
    for pull in view.pull_requests:
        builds = ", ".join(pull.reached.values())
        say(f"  {pull.url}: {f'reached {builds}' if builds else 'not seen in any'}")
    if view.planned:
        say()
        say_update(view.planned)
    if view.note:
        say()
        say(view.note)
    if view.planned and not view.planned.objection:
        say(f"To write this one now: crdtrack plan approve {view.planned.id}")


def _say_conditions(view: BugView) -> None:
    say()
    say("Its checks today:" if view.stage and view.stage.is_verified else "To verify it:")
    for condition in view.conditions:
        say(f"  {'[met]    ' if condition.met else '[not met]'} {one_line(condition.message)}")
        if condition.reproduce and not condition.met:
            say(f"            $ {condition.reproduce}")
    unmet = {condition.name for condition in view.conditions if not condition.met}
    if "bug_has_a_link" in unmet and not view.links:
        say(f"Add one with: crdtrack bug link {view.id} --crd NAME --check NAME")
    if "link_failed_before" in unmet:
        say(f"Name an older build: crdtrack bug verify {view.id} --broken TARGET")


def say_update(update: UpdateView) -> None:
    status = f"set {update.status}, with" if update.status else "add"
    label = "Held back" if update.objection else "Planned"
    say(f"{label}: {status} this {'private ' * update.private}comment:")
    say_quoted(update.comment)


def show_filing(filing: FilingView, output: str) -> None:
    """Exits 1 if the bug could only be shown."""
    show(filing, output, say_filing)
    if filing.bug is None:
        warn(f"nothing was filed, as {filing.tracker}.write is off: add --approve to file this one")
        raise click.exceptions.Exit(NO)


def say_filing(filing: FilingView) -> None:
    if filing.bug:
        say(f"Filed bug {filing.bug}: {filing.url}")
    elif filing.new_bug:
        say("Planned: file this bug:")
        say_new_bug(filing.new_bug)


def say_new_bug(bug: NewBug) -> None:
    fields = {name.replace("_", "-"): value for name, value in vars(bug).items()}
    del fields["description"], fields["further-fields"]
    for name, value in (*fields.items(), *bug.further_fields.items()):
        if value:
            shown = ", ".join(map(str, value)) if isinstance(value, tuple | list) else value
            say(f"  {name}: {shown}")
    say_quoted(bug.description)
