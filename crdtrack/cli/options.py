"""Options that several commands take."""

import click

CONFIG_PATH = "crdtrack.config"
URL_VARIABLE = "CRDTRACK_URL"
TOKEN_VARIABLE = "CRDTRACK_TOKEN"


def _remember_config(ctx: click.Context, _option: click.Parameter, path: str | None) -> None:
    if path is not None:
        ctx.meta[CONFIG_PATH] = path


# Accepted before the subcommand or after it.
config_option = click.option(
    "--config",
    metavar="FILE",
    expose_value=False,
    is_eager=True,
    callback=_remember_config,
    help="The config file.  [default: $CRDTRACK_CONFIG]",
)
format_option = click.option(
    "--format", "output", type=click.Choice(["text", "json"]), default="text", show_default=True
)
crd_option = click.option("--crd", required=True, metavar="NAME", help="The CRD's full name.")
check_option = click.option("--check", required=True, metavar="NAME", help="Such as explain.")
