"""`crdtrack backports` and `crdtrack backport`."""

from typing import Any

import click

from crdtrack.backports.actions import (
    create_clone,
    decline_backport,
    reconsider_backport,
    show_family_afresh,
)
from crdtrack.backports.policy import BackportState
from crdtrack.backports.views import (
    FamilyView,
    Gaps,
    ReleaseStateView,
    family_as_csv,
    gaps_as_csv,
    list_gaps,
)
from crdtrack.bugs.views import BugOutline
from crdtrack.cli.bugs import show_filing
from crdtrack.cli.context import BUG, call, show
from crdtrack.cli.options import (
    approve_option,
    choice_of,
    config_option,
    force_option,
    format_option,
    format_option_with,
)
from crdtrack.cli.output import COULD_NOT_TELL, say, warn
from crdtrack.model.bugs import BugId
from crdtrack.model.text import count, one_line

_release_option = click.option("--release", required=True, metavar="X.Y")


@click.command()
@config_option
@click.argument("bug", type=BUG, required=False)
@click.option("--release", metavar="X.Y")
@click.option("--operator", metavar="NAME")
@click.option("--assignee", metavar="LOGIN")
@click.option("--state", type=choice_of(BackportState))
@format_option_with("csv")
def backports(bug: BugId | None, output: str, **filters: Any) -> None:
    """List the releases that still lack a fix, or show one BUG's fix in every release."""
    if bug is not None:
        if any(filters.values()):
            raise click.UsageError("the filters are for the list of gaps: leave out BUG")
        _show_family(call(show_family_afresh, bug), output)
        return
    gaps = call(list_gaps, **filters)
    if output == "csv":
        click.echo(gaps_as_csv(gaps.gaps), nl=False)
    else:
        show(gaps, output, _say_gaps)


@click.group()
@config_option
def backport() -> None:
    """Make a missing backport, or decline it."""


@backport.command()
@config_option
@click.argument("bug", type=BUG)
@_release_option
@force_option
@approve_option
@format_option
def clone(bug: BugId, release: str, force: bool, approve: bool, output: str) -> None:
    """File the clone of BUG that a release lacks.

    With writing off, it prints the clone instead and exits 1.
    """
    show_filing(call(create_clone, bug, release, approve=approve, force=force), output)


@backport.command()
@config_option
@click.argument("bug", type=BUG)
@_release_option
@click.option("--reason", required=True, metavar="TEXT")
@format_option
def decline(bug: BugId, release: str, reason: str, output: str) -> None:
    """Record that a release will not get BUG's fix. Nothing is filed."""
    _show_family(call(decline_backport, bug, release, reason), output)


@backport.command()
@config_option
@click.argument("bug", type=BUG)
@_release_option
@format_option
def reconsider(bug: BugId, release: str, output: str) -> None:
    """Take a decline back."""
    _show_family(call(reconsider_backport, bug, release), output)


def _show_family(family: FamilyView, output: str) -> None:
    if output == "csv":
        click.echo(family_as_csv(family), nl=False)
    else:
        show(family, output, _say_family)
    if family.note:
        warn(family.note)
        raise click.exceptions.Exit(COULD_NOT_TELL)


def _say_family(family: FamilyView) -> None:
    say(f"Bug {family.bug}: {one_line(family.summary) or 'it cannot be read'}")
    for link in family.links:
        say(f"  linked to {one_line(str(link))}")
    say()
    for name, release in family.releases.items():
        say(f"{name}  {release.state}")
        _say_details(release)
    say("\nFamily:")
    for member in family.members:
        say(f"  {member.id}  {one_line(_describe(member))}")
    members = {member.id for member in family.members}
    for unreadable in family.unreadable:
        if unreadable not in members:
            say(f"  {unreadable}  cannot be read, and may belong to it")


def _describe(member: BugOutline) -> str:
    if not member.readable:
        return "cannot be read"
    of = f" of {member.duplicate_of}" if member.duplicate_of else ""
    return f"{', '.join(member.targets) or 'no target'}, {member.status}{of}, {member.assignee}"


def _say_gaps(found: Gaps) -> None:
    for gap in sorted(found.gaps, key=lambda gap: gap.since):
        say(f"{gap.product}/{gap.release}  {gap.state}  bug {gap.bug}: {one_line(gap.summary)}")
        about = [f"{count(gap.age_days, 'day')} old", *gap.operators, *gap.assignees]
        say(f"  {one_line(', '.join(about))}")
        _say_details(gap)
        say()
    say(f"{count(len(found.gaps), 'gap')}.")


def _say_details(release: ReleaseStateView) -> None:
    say(f"  {one_line(release.message)}")
    for evidence in release.evidence:
        if evidence.message not in release.message:
            say(f"  {one_line(evidence.message)}")
    if release.fixed_in_older:
        say(f"  UPGRADE HAZARD: fixed in {', '.join(release.fixed_in_older)}, and not here.")
    if release.next_step:
        say(f"  Next: {release.next_step}")
