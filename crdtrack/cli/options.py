"""Options that several commands take."""

from collections.abc import Callable
from enum import StrEnum
from typing import Any, TypeVar

import click

E = TypeVar("E", bound=StrEnum)
F = TypeVar("F", bound=Callable[..., Any])

CONFIG_PATH = "crdtrack.config"
URL_VARIABLE = "CRDTRACK_URL"
TOKEN_VARIABLE = "CRDTRACK_TOKEN"


def _remember_config(ctx: click.Context, _option: click.Parameter, path: str | None) -> None:
    if path is not None:
        ctx.meta[CONFIG_PATH] = path


def format_option_with(*others: str) -> Callable[[F], F]:
    """`--format`, with these beside text and json."""
    formats = click.Choice(["text", "json", *others])
    return click.option("--format", "output", type=formats, default="text", show_default=True)


def choice_of(members: type[E]) -> "click.Choice[E]":
    """Typed in lower case, as the API spells them."""
    return click.Choice(members, case_sensitive=False)


# Accepted before the subcommand or after it.
config_option = click.option(
    "--config",
    metavar="FILE",
    expose_value=False,
    is_eager=True,
    callback=_remember_config,
    help="The config file.  [default: $CRDTRACK_CONFIG]",
)
format_option = format_option_with()
crd_option = click.option("--crd", required=True, metavar="NAME", help="The CRD's full name.")
check_option = click.option("--check", required=True, metavar="NAME", help="Such as explain.")
force_option = click.option(
    "--force", is_flag=True, help="File although an unlinked bug may be about the same fault."
)
approve_option = click.option(
    "--approve", is_flag=True, help="Write this one although bugzilla.write is off."
)
