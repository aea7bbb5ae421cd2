"""`crdtrack token`."""

import click

from crdtrack.actions.tokens import create_token, revoke_token
from crdtrack.cli.context import local_user, open_service
from crdtrack.cli.options import config_option
from crdtrack.cli.output import say
from crdtrack.model.people import Actor, Role


@click.group()
@config_option
def token() -> None:
    """Create and revoke API tokens."""


@token.command()
@config_option
@click.argument("name")
@click.option("--role", required=True, type=click.Choice([role.value for role in Role]))
@click.option("--see-restricted", is_flag=True, help="Let it read and link restricted bugs.")
def create(name: str, role: str, see_restricted: bool) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    say(create_token(open_service(), local_user(), Actor(name, Role(role), see_restricted)))


@token.command()
@config_option
@click.argument("name")
def revoke(name: str) -> None:
    """Stop a token from working, at once."""
    revoke_token(open_service(), local_user(), name)
    say(f"Revoked {name}.")
