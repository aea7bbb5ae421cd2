"""`crdtrack token`."""

from datetime import datetime
from typing import Any

import click

from crdtrack.actions.tokens import issue_token, revoke_token
from crdtrack.cli.context import call, show
from crdtrack.cli.options import choice_of, config_option, format_option
from crdtrack.cli.output import say
from crdtrack.model.people import Role
from crdtrack.reports.tokens import Tokens, TokenView, list_tokens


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
