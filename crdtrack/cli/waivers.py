"""`crdtrack waive` and `crdtrack waiver`."""

from datetime import date

import click

from crdtrack.actions import waivers as actions
from crdtrack.cli.context import ID, call, call_as, show
from crdtrack.cli.options import check_option, config_option, crd_option, format_option
from crdtrack.cli.output import say
from crdtrack.reports.advisories import list_waivers
from crdtrack.reports.advisory_text import describe_waiver
from crdtrack.reports.advisory_views import Waivers, WaiverView

reason_option = click.option("--reason", required=True, metavar="TEXT")
until_option = click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d"]),
    callback=lambda _context, _option, midnight: midnight and midnight.date(),
    metavar="DATE",
    help="The last day that it holds, as YYYY-MM-DD in UTC.  "
    "[default: 30 days from now, and no end for the waiver of a lost CRD]",
)
author_option = click.option(
    "--author",
    metavar="NAME",
    help="Whose word it is. Not through a server.  [default: your login name]",
)


@click.command()
@config_option
@click.option("--release", required=True, metavar="X.Y")
@crd_option
@check_option
@reason_option
@until_option
@author_option
@format_option
def waive(
    release: str,
    crd: str,
    check: str,
    reason: str,
    until: date | None,
    author: str | None,
    output: str,
) -> None:
    """Stop a regression from blocking advisories. It verifies no bug."""
    view = call_as(author, actions.waive, release, crd, check, reason, until)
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
def list_all(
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
    show(call(actions.revoke_waiver, waiver_id), output, _say_waiver)


def _say_waivers(view: Waivers) -> None:
    for each in view.waivers:
        _say_waiver(each)
    if not view.waivers:
        say("No waivers.")


def _say_waiver(view: WaiverView) -> None:
    state = f"revoked by {view.revoked_by}" if view.revoked_by else view.state
    say(f"Waiver {view.id} for {view.product}/{view.release} ({state}): {describe_waiver(view)}")
