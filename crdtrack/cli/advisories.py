"""`crdtrack advisory`, `waive` and `waiver`."""

from datetime import date
from typing import Any, BinaryIO

import click

from crdtrack.advisories.actions import waivers as waiver_actions
from crdtrack.advisories.actions.advisories import (
    create_advisory,
    edit_advisory,
    import_advisory,
    list_unattached_afresh,
    show_readiness_afresh,
)
from crdtrack.advisories.policy.values import AdvisoryState, Readiness
from crdtrack.advisories.text import (
    as_markdown,
    as_text,
    describe_advisory,
    describe_shared,
    describe_waiver,
)
from crdtrack.advisories.views import (
    Advisories,
    AdvisoryView,
    UnattachedBugs,
    Waivers,
    WaiverView,
    list_advisories,
    list_waivers,
)
from crdtrack.cli.context import ANY_BUG, BUG, ID, call, call_as, show
from crdtrack.cli.options import (
    choice_of,
    config_option,
    format_option,
    format_option_with,
)
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say
from crdtrack.model.bugs import BugId
from crdtrack.model.errors import BadInput
from crdtrack.model.text import one_line
from crdtrack.sources.advisories import parse_advisory
from crdtrack.sources.files import read_given

reason_option = click.option("--reason", required=True, metavar="TEXT")
until_option = click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d"]),
    callback=lambda _context, _option, midnight: midnight and midnight.date(),
    metavar="DATE",
    help="The last day that it holds, as YYYY-MM-DD in UTC.  "
    "[default: 30 days from now; none for a compatibility change or a lost CRD]",
)
author_option = click.option(
    "--author",
    metavar="NAME",
    help="Whose word it is. Not through a server.  [default: your login name]",
)
_EXIT_STATUS = {Readiness.READY: YES, Readiness.BLOCKED: NO, Readiness.UNKNOWN: COULD_NOT_TELL}
_name_argument = click.argument("name")
_find_option = click.option(
    "--find-bugs", is_flag=True, help="Add the release's fixed bugs that are in no advisory."
)
_operator_option = click.option(
    "--operator",
    "operators",
    multiple=True,
    metavar="NAME",
    help="Only this operator's regressions count. Repeatable.",
)
_pin_option = click.option("--build", metavar="NAME", help="Pin the candidate.")


@click.group()
@config_option
def advisory() -> None:
    """Keep errata, and see whether they can ship.

    NAME is any name that an advisory has had, or its id.
    """


@advisory.command()
@config_option
@_name_argument
@click.option("--release", required=True, metavar="X.Y")
@click.option("--bug", "bugs", type=BUG, multiple=True, metavar="BUG", help="Repeatable.")
@_find_option
@_operator_option
@_pin_option
@format_option
def create(output: str, **fields: Any) -> None:
    """Create an advisory for a release."""
    show(call(create_advisory, **fields), output, _say_advisory)


@advisory.command()
@config_option
@click.argument("advisory", metavar="NAME")
@click.option("--name", metavar="NAME", help="Rename it. The old name still finds it.")
@click.option("--release", metavar="X.Y")
@click.option("--add-bug", "add_bugs", type=BUG, multiple=True, metavar="BUG", help="Repeatable.")
@click.option(
    "--remove-bug", "--remove-issue", "remove_bugs", type=ANY_BUG, multiple=True, metavar="BUG"
)
@_find_option
@_operator_option
@click.option("--all-operators", is_flag=True, help="Lift the limit to some operators.")
@_pin_option
@click.option("--unpin", is_flag=True, help="Follow the newest accepted build again.")
@click.option("--drop/--no-drop", "dropped", default=None, help="It will not ship, or now will.")
@click.option("--reopen", is_flag=True, help="For an admin: it was taken for shipped by mistake.")
@format_option
def edit(operators: tuple[str, ...], all_operators: bool, output: str, **changes: Any) -> None:
    """Change an advisory. What is not named stays as it is."""
    if operators and all_operators:
        raise BadInput("--operator and --all-operators contradict each other")
    limit = operators if operators or all_operators else None
    view = call(edit_advisory, operators=limit, **changes)
    show(view, output, _say_advisory)


@advisory.command("import")
@config_option
@click.argument("file", type=click.File("rb"))
@click.option("--release", metavar="X.Y", help="[default: a shipment's, or its bugs' target]")
@click.option("--name", metavar="NAME", help="For a shipment that has no live_id yet.")
@format_option
def import_erratum(file: BinaryIO, release: str | None, name: str | None, output: str) -> None:
    """Create or update an advisory from a file, or from - for standard input.

    FILE is the Errata Tool's reply to /api/v1/erratum/ID, or a Konflux shipment file.
    """
    given = read_given(file)
    view = call(import_advisory, parse_advisory(given.data, given.path), release, given.path, name)
    show(view, output, _say_advisory)


@advisory.command("list")
@config_option
@click.option("--release", metavar="X.Y")
@click.option("--state", type=choice_of(AdvisoryState))
@click.option("--readiness", type=choice_of(Readiness))
@click.option("--bug", type=BUG, metavar="BUG", help="Only those that hold this bug.")
@format_option
def list_all(output: str, **filters: Any) -> None:
    """List advisories, each with its last known readiness."""
    show(call(list_advisories, **filters), output, _say_advisories)


@advisory.command()
@config_option
@_name_argument
@click.option("--build", metavar="NAME", help="Judge this build in place of its candidate.")
@format_option_with("markdown")
def status(name: str, build: str | None, output: str) -> None:
    """Say whether an advisory can ship.

    Exits 0 if it is ready, 1 if it is blocked, and 2 if that is unknown.
    """
    view = call(show_readiness_afresh, name, build)
    render = as_markdown if output == "markdown" else as_text
    show(view, output, lambda report: say(render(report)))
    raise click.exceptions.Exit(_EXIT_STATUS[view.readiness])


@advisory.command()
@config_option
@click.option("--release", required=True, metavar="X.Y")
@format_option
def unattached(release: str, output: str) -> None:
    """List a release's verified bugs that are in no advisory."""
    show(call(list_unattached_afresh, release), output, _say_bugs)


@advisory.command()
@config_option
@_name_argument
@click.argument("bug", type=BUG)
@reason_option
@until_option
@author_option
@format_option
def attest(
    name: str, bug: BugId, reason: str, until: date | None, author: str | None, output: str
) -> None:
    """Vouch for a bug that crdtrack's account may not read."""
    view = call_as(author, waiver_actions.attest, name, bug, reason, until)
    show(view, output, _say_advisory)


@advisory.command()
@config_option
@_name_argument
@click.argument("bug", type=BUG)
@format_option
def unattest(name: str, bug: BugId, output: str) -> None:
    """Withdraw an attestation."""
    view = call(waiver_actions.withdraw_attestation, name, bug)
    show(view, output, _say_advisory)


def _say_advisories(view: Advisories) -> None:
    for each in view.advisories:
        _say_advisory(each)
    if not view.advisories:
        say("No advisories.")


def _say_advisory(view: AdvisoryView) -> None:
    state: str = view.readiness if view.state is AdvisoryState.OPEN else view.state
    if view.shipped_at:
        state += f" since {view.shipped_at:%Y-%m-%d}"
    candidate = f"pinned to {view.pinned}" if view.pinned else f"candidate {view.build or 'none'}"
    say(f"{view.name} (id {view.id}) is {state}: {describe_advisory(view)}, {candidate}")
    for line in describe_shared(view):
        say(f"  {line}")


def _say_bugs(view: UnattachedBugs) -> None:
    for bug in view.bugs:
        say(one_line(f"Bug {bug.id} ({bug.component}) is {bug.status}: {bug.summary}"))
    if not view.bugs:
        say("Every verified bug is in an advisory.")


@click.command()
@config_option
@click.option("--release", required=True, metavar="X.Y")
@click.option("--crd", metavar="GLOB", help="Needed, with --check, unless --cause is given.")
@click.option("--check", metavar="NAME", help="Such as explain.")
@click.option("--cause", metavar="CAUSE", multiple=True, help="Only today's findings of this.")
@click.option("--path", metavar="GLOB", help="Only today's findings at these paths.")
@reason_option
@until_option
@author_option
@format_option
def waive(
    release: str,
    crd: str | None,
    check: str | None,
    cause: tuple[str, ...],
    path: str | None,
    reason: str,
    until: date | None,
    author: str | None,
    output: str,
) -> None:
    """Stop a regression from blocking advisories. It verifies no bug."""
    view = call_as(author, waiver_actions.waive, release, crd, check, reason, until, cause, path)
    show(view, output, _say_waiver)


@click.group()
@config_option
def waiver() -> None:
    """List and revoke waivers. `crdtrack waive` gives one."""


@waiver.command("list")
@config_option
@click.option("--release", metavar="X.Y")
@click.option("--crd", metavar="NAME")
@click.option("--check", metavar="NAME")
@click.option("--active", is_flag=True, help="Leave out expired and revoked ones.")
@format_option
def list_all_waivers(
    release: str | None, crd: str | None, check: str | None, active: bool, output: str
) -> None:
    """List waivers, oldest first."""
    view = call(list_waivers, release=release, crd=crd, check=check, active=active)
    show(view, output, _say_waivers)


@waiver.command()
@config_option
@click.argument("waiver_id", metavar="ID", type=ID)
@format_option
def revoke(waiver_id: int, output: str) -> None:
    """End a waiver now."""
    show(call(waiver_actions.revoke_waiver, waiver_id), output, _say_waiver)


def _say_waivers(view: Waivers) -> None:
    for each in view.waivers:
        _say_waiver(each)
    if not view.waivers:
        say("No waivers.")


def _say_waiver(view: WaiverView) -> None:
    state = f"revoked by {view.revoked_by}" if view.revoked_by else view.state
    say(f"Waiver {view.id} for {view.product}/{view.release} ({state}): {describe_waiver(view)}")
    if view.given_with:
        say(f"With it, for other failures: {', '.join(map(str, view.given_with))}.")
