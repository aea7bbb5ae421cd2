"""`crdtrack bug`."""

from textwrap import indent
from typing import NoReturn

import click

from crdtrack.actions import bugs as actions
from crdtrack.cli.context import BUG_NUMBER, local_user, open_service, show
from crdtrack.cli.options import check_option, config_option, crd_option, format_option
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say
from crdtrack.model.text import one_line
from crdtrack.model.verifications import VerificationState
from crdtrack.reports.bugs import BugView

_bug_argument = click.argument("number", metavar="BUG", type=BUG_NUMBER)
_path_option = click.option(
    "--path", default="", help="Count only findings at this field or below, as in spec.replicas."
)

_WHAT_HAPPENED = {
    VerificationState.QUEUED: "decided to verify it in {}",
    VerificationState.WRITTEN: "verified it in {}",
    VerificationState.WITHDRAWN: "was about to verify it in {}, and withdrew",
    VerificationState.REDUNDANT: "verified it in {}, a moment after someone else",
    VerificationState.OVERRULED: "verified it in {}, and someone moved it back",
}


@click.group()
@config_option
def bug() -> None:
    """Link bugs to checks, and see why they are not verified yet."""


@bug.command()
@config_option
@_bug_argument
@crd_option
@check_option
@_path_option
@format_option
def link(number: int, crd: str, check: str, path: str, output: str) -> None:
    """Tie a bug to a check on a CRD. The bug is verified when all its links turn green."""
    view = actions.link_bug(open_service(), local_user(), number, crd, check, path)
    show(view, output, say_bug)


@bug.command()
@config_option
@_bug_argument
@crd_option
@check_option
@_path_option
@format_option
def unlink(number: int, crd: str, check: str, path: str, output: str) -> None:
    """Remove a link."""
    view = actions.unlink_bug(open_service(), local_user(), number, crd, check, path)
    show(view, output, say_bug)


@bug.command("show")
@config_option
@_bug_argument
@format_option
def show_bug(number: int, output: str) -> None:
    """Show each condition for verifying a bug. Exits 0 if it is verified, else 1."""
    _answer(actions.show_bug_afresh(open_service(), local_user(), number), output)


@bug.command()
@config_option
@_bug_argument
@click.option("--approve", is_flag=True, help="Write this one although bugzilla.write is off.")
@format_option
def verify(number: int, approve: bool, output: str) -> None:
    """Verify a bug now, if every condition is met."""
    _answer(actions.verify_bug(open_service(), local_user(), number, approve=approve), output)


def _answer(view: BugView, output: str) -> NoReturn:
    show(view, output, say_bug)
    raise click.exceptions.Exit({True: YES, False: NO, None: COULD_NOT_TELL}[view.verified])


def say_bug(view: BugView) -> None:
    status = " ".join(filter(None, (view.status, view.resolution))) or view.access
    say(f"Bug {view.id} [{status}] {one_line(view.summary or '')}".rstrip())
    if view.url:
        say(view.url)
    for each in view.verifications:
        what = _WHAT_HAPPENED[each.state].format(each.green.name)
        say(f"{each.decided_at:%Y-%m-%d %H:%M} UTC: crdtrack {what}.")
    if view.conditions:
        say()
        say("Its checks today:" if view.verified else "To verify it:")
    for condition in view.conditions:
        say(f"  {'[met]    ' if condition.met else '[not met]'} {one_line(condition.message)}")
        if condition.reproduce and not condition.met:
            say(f"            $ {condition.reproduce}")
    if view.pull_requests:
        say()
        say("Its pull requests, by the changelogs, which verify nothing:")
    for pull in view.pull_requests:
        builds = ", ".join(pull.reached.values())
        say(f"  {pull.url}: {f'reached {builds}' if builds else 'not seen in any'}")
    if view.planned_comment:
        say()
        say("Planned: set VERIFIED, with this comment:")
        say(indent(view.planned_comment, "  | ", lambda _: True))
    if view.note:
        say()
        say(view.note)
