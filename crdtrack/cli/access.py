"""`crdtrack token` and `crdtrack audit`."""

import json
from datetime import datetime
from typing import Any

import click

from crdtrack.access.actions import issue_token, revoke_token
from crdtrack.access.views import (
    AuditEntryView,
    AuditTrail,
    Tokens,
    TokenView,
    list_audit,
    list_tokens,
)
from crdtrack.cli.context import BUG, ID, call, show
from crdtrack.cli.options import choice_of, config_option, format_option
from crdtrack.cli.output import say
from crdtrack.model.bugs import BugId
from crdtrack.model.people import Role
from crdtrack.model.text import one_line


@click.group()
@config_option
def token() -> None:
    """Create, list and revoke API tokens."""


@token.command()
@config_option
@click.argument("name")
@click.option("--role", required=True, type=choice_of(Role))
@click.option("--sees-restricted", is_flag=True, help="Let it read and link restricted bugs.")
@click.option("--expires-in", metavar="TIME", help="Such as 12h or 90d. By default, never.")
@format_option
def create(output: str, **fields: Any) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    new = call(issue_token, **fields)
    show(new, output, lambda view: say(view.token))


@token.command("list")
@config_option
@format_option
def list_all(output: str) -> None:
    """List the tokens, with their roles and when they expire."""
    show(call(list_tokens), output, _say_tokens)


@token.command()
@config_option
@click.argument("name")
@format_option
def revoke(name: str, output: str) -> None:
    """Stop a token from working at once, and sign out whoever signed in with it."""
    revoked = call(revoke_token, name=name)
    show(revoked, output, lambda view: say(f"Revoked {view.name}."))


def _say_tokens(found: Tokens) -> None:
    if not found.tokens:
        say("No tokens. Make one with: crdtrack token create NAME --role viewer")
        return
    rows = [("NAME", "ROLE", "RESTRICTED BUGS", "CREATED", "BY", "EXPIRES")]
    rows += map(_row, found.tokens)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def _row(each: TokenView) -> tuple[str, str, str, str, str, str]:
    expiry = _minute(each.expires_at) if each.expires_at else "never"
    return (
        each.name,
        each.role,
        "yes" if each.sees_restricted else "no",
        _minute(each.created_at),
        each.created_by,
        f"{expiry} (expired)" if each.expired else expiry,
    )


def _minute(instant: datetime) -> str:
    return f"{instant:%Y-%m-%d %H:%M} UTC"


@click.command()
@config_option
@click.option("--bug", type=BUG, metavar="BUG")
@click.option("--action", metavar="NAME", help="Such as bug.link or write.done.")
@click.option("--after", type=ID, metavar="ID", help="Start below this entry.")
@click.option("--limit", type=click.IntRange(1, 100_000), default=50, show_default=True)
@format_option
def audit(
    bug: BugId | None, action: str | None, after: int | None, limit: int, output: str
) -> None:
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
