"""`crdtrack advisory` and `crdtrack waive`."""

from dataclasses import replace
from datetime import datetime

import click

from crdtrack.actions import advisories as actions
from crdtrack.cli.context import BUG, local_user, open_service, show
from crdtrack.cli.options import check_option, config_option, crd_option, format_option
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say
from crdtrack.model.advisories import Readiness
from crdtrack.model.text import count, one_line
from crdtrack.reports.advisories import AdvisoryView, ReadinessView, WaiverView

_EXIT_STATUS = {Readiness.READY: YES, Readiness.BLOCKED: NO, Readiness.UNKNOWN: COULD_NOT_TELL}

_release_option = click.option("--release", required=True, metavar="X.Y")


@click.group()
@config_option
def advisory() -> None:
    """Create errata, and see whether they can ship."""


@advisory.command()
@config_option
@click.argument("name")
@_release_option
@click.option("--bug", "bugs", type=BUG, multiple=True, metavar="N", help="Repeatable.")
@format_option
def create(name: str, release: str, bugs: tuple[int, ...], output: str) -> None:
    """Create an advisory for a release."""
    view = actions.create_advisory(open_service(), local_user(), name, release, bugs)
    show(view, output, _say_advisory)


@advisory.command()
@config_option
@click.argument("name")
@click.option("--build", metavar="NAME", help="The candidate.  [default: the newest nightly]")
@format_option
def status(name: str, build: str | None, output: str) -> None:
    """Say whether an advisory can ship. Exits 0 if ready, 1 if blocked, 2 if unknown."""
    view = actions.show_readiness_afresh(open_service(), local_user(), name, build)
    show(view, output, _say_readiness)
    raise click.exceptions.Exit(_EXIT_STATUS[view.readiness])


@click.command()
@config_option
@_release_option
@crd_option
@check_option
@click.option("--reason", required=True, metavar="TEXT")
@click.option(
    "--until",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    help="The last day that it holds, as YYYY-MM-DD in UTC.  [default: 30 days from now]",
)
@click.option("--author", metavar="NAME", help="Who accepts it.  [default: your login name]")
@format_option
def waive(
    release: str,
    crd: str,
    check: str,
    reason: str,
    until: datetime | None,
    author: str | None,
    output: str,
) -> None:
    """Stop a regression from blocking advisories. It verifies no bug."""
    actor = local_user()
    actor = replace(actor, name=one_line(author or "") or actor.name)
    last_day = until.date() if until else None
    view = actions.waive(open_service(), actor, release, crd, check, reason, last_day)
    show(view, output, lambda waiver: say(f"Waived {_waiver(waiver)}"))


def _say_advisory(view: AdvisoryView) -> None:
    say(f"Advisory {view.name} is for {view.product}/{view.release}, with {_bugs(view)}.")


def _say_readiness(view: ReadinessView) -> None:
    advisory = view.advisory
    say(f"{advisory.name} is {view.readiness.upper()}")
    candidate = view.build or "none"
    say(f"{advisory.product}/{advisory.release}, {_bugs(advisory)}, candidate {candidate}")
    for reason in view.reasons:
        say()
        say(f"[{reason.effect}] {one_line(reason.message)}")
        say(f"  Next: {reason.next_step}")
        if reason.reproduce:
            say(f"  Reproduce: {reason.reproduce}")
    if view.waived or view.old_failures:
        say()
    for waiver in view.waived:
        say(f"[waived] {_waiver(waiver)}")
    for failure in view.old_failures:
        say(f"[not a regression] {failure.check} on {one_line(failure.crd)}")


def _bugs(view: AdvisoryView) -> str:
    return count(len(view.bugs), "bug")


def _waiver(waiver: WaiverView) -> str:
    terms = f"by {waiver.author} until {waiver.expires_at:%Y-%m-%d}"
    return one_line(f"{waiver.check} on {waiver.crd}, {terms}: {waiver.reason}")
