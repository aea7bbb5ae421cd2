"""`crdtrack plan`."""

import click

from crdtrack.actions.plans import approve_plan
from crdtrack.cli.bug_text import say_bug, say_filing, say_new_bug, say_update
from crdtrack.cli.context import call, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import say
from crdtrack.model.text import count
from crdtrack.reports.clones import WaitingFiling
from crdtrack.reports.plans import Plans, list_plans


@click.group()
@config_option
def plan() -> None:
    """Read what crdtrack would write to Bugzilla, and approve a write."""


@plan.command("list")
@config_option
@format_option
def list_all(output: str) -> None:
    """Print every planned write in full, as of the last sync."""
    show(call(list_plans), output, _say_plans)


@plan.command()
@config_option
@click.argument("plan_id", metavar="ID")
@format_option
def approve(plan_id: str, output: str) -> None:
    """Write one plan although bugzilla.write is off, if it is still due."""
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
    if plans.due and not plans.write:
        say("bugzilla.write is off. To write one of them: crdtrack plan approve ID")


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
