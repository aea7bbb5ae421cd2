"""`crdtrack audit`."""

import json

import click

from crdtrack.cli.context import BUG, ID, call, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import say
from crdtrack.model.text import one_line
from crdtrack.reports.audit import AuditEntryView, AuditTrail, list_audit


@click.command()
@config_option
@click.option("--bug", type=BUG, metavar="BUG")
@click.option("--action", metavar="NAME", help="Such as bug.link or write.done.")
@click.option("--after", type=ID, metavar="ID", help="Start below this entry.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@format_option
def audit(bug: int | None, action: str | None, after: int | None, limit: int, output: str) -> None:
    """Show who decided and wrote what, newest first. The JSON has the evidence."""
    trail = call(list_audit, bug=bug, action=action, after=after or 0, limit=limit)
    show(trail, output, _say_trail)


def _say_trail(trail: AuditTrail) -> None:
    for entry in trail.entries:
        bug = f" bug {entry.bug}" if entry.bug else ""
        line = f"{entry.at:%Y-%m-%d %H:%M:%S} {entry.actor}: {entry.action}{bug} {_gist(entry)}"
        say(one_line(line))
    if trail.next:
        say(f"For older ones, add --after {trail.next}.")
    if not trail.entries:
        say("Nothing is on record.")


def _gist(entry: AuditEntryView) -> str:
    plain = {key: value for key, value in entry.details.items() if not isinstance(value, dict)}
    if plan := entry.details.get("plan"):
        plain = {"action": plan["action"], **plain}
    return " ".join(f"{key}={json.dumps(value)}" for key, value in plain.items() if value)
