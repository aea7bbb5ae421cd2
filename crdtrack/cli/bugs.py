"""`crdtrack bug`."""

from typing import Any, NoReturn

import click

from crdtrack.actions import bugs as actions
from crdtrack.actions import links, reading
from crdtrack.actions.filing import cancel_filing, file_bug
from crdtrack.cli.bug_text import say_bug, show_filing
from crdtrack.cli.context import BUG, ID, call, show
from crdtrack.cli.options import (
    approve_option,
    check_option,
    config_option,
    crd_option,
    force_option,
    format_option,
)
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say
from crdtrack.cli.progress import show_progress
from crdtrack.reports.bugs import BugView

_bug_argument = click.argument("number", metavar="BUG", type=BUG)
_path_option = click.option(
    "--path",
    default="",
    metavar="PATH",
    help="Count only findings at this field or below, as in spec.replicas.",
)


@click.group()
@config_option
def bug() -> None:
    """File bugs, link them to checks, and see why they are not verified yet.

    BUG is a number or a URL.
    """


@bug.command()
@config_option
@_bug_argument
@crd_option
@check_option
@_path_option
@format_option
def link(number: int, crd: str, check: str, path: str, output: str) -> None:
    """Tie a bug to a check on a CRD. The bug is verified when all its links turn green."""
    view = call(links.link_bug, number, crd, check, path)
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
    view = call(links.unlink_bug, number, crd, check, path)
    show(view, output, say_bug)


@bug.command("show")
@config_option
@_bug_argument
@format_option
def show_one(number: int, output: str) -> None:
    """Show each condition for verifying a bug. Exits 0 if it is verified, else 1."""
    _answer(call(reading.show_bug_afresh, number), output)


@bug.command()
@config_option
@_bug_argument
@click.option(
    "--broken", metavar="TARGET", help="An older image, or a git: target, that shows the fault."
)
@approve_option
@format_option
def verify(number: int, broken: str | None, approve: bool, output: str) -> None:
    """Verify a bug now, if every condition is met."""
    with show_progress():
        view = call(actions.verify_bug, number, approve=approve, broken=broken)
    _answer(view, output)


@bug.command()
@config_option
@click.argument("failure", type=ID)
@click.option("--component", metavar="NAME", help="In Bugzilla.  [default: from `owners`]")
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
def exempt(number: int, undo: bool, output: str) -> None:
    """Keep crdtrack from writing anything to a bug."""
    view = call(actions.end_exemption, number) if undo else call(actions.exempt_bug, number)
    show(view, output, say_bug)


def _answer(view: BugView, output: str) -> NoReturn:
    show(view, output, say_bug)
    raise click.exceptions.Exit({True: YES, False: NO, None: COULD_NOT_TELL}[view.verified])
