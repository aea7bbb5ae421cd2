"""The `crdtrack` command. Subcommands load on use, so that `check` starts quickly."""

import sys
from importlib import import_module
from typing import Any

import click

from crdtrack import __version__
from crdtrack.cli.options import config_option
from crdtrack.cli.output import COULD_NOT_TELL, warn
from crdtrack.model.errors import CrdtrackError
from crdtrack.model.text import is_text

# Each is the attribute of that name in the module beside it.
_COMMANDS = {
    "advisory": "advisories",
    "audit": "access",
    "backport": "backports",
    "backports": "backports",
    "bug": "bugs",
    "build": "history",
    "check": "check",
    "db": "operations",
    "demo": "running",
    "diff": "diff",
    "doctor": "operations",
    "expectation": "history",
    "explain": "explain",
    "failures": "history",
    "job": "operations",
    "plan": "bugs",
    "queue": "triage",
    "rules": "rules",
    "serve": "running",
    "suggest": "triage",
    "sync": "running",
    "token": "access",
    "waive": "advisories",
    "waiver": "advisories",
    "webhook": "webhooks",
    "worker": "running",
}
_TAKE_ANY_FILE_NAME = ("check", "diff", "explain")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = import_module(f"crdtrack.cli.{_COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Python turns bytes that are not UTF-8 into lone surrogates, which no database takes.
        if not all(map(is_text, args)) and args[0] not in _TAKE_ANY_FILE_NAME:
            warn("an argument is not UTF-8 text")
            raise click.exceptions.Exit(COULD_NOT_TELL)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except (CrdtrackError, OSError) as error:
            from crdtrack.cli.logs import report_fatal

            report_fatal(str(error))
        except (KeyboardInterrupt, click.Abort):
            warn("interrupted")
        except Exception:
            # Python would exit 1, which scripts read as "no".
            sys.excepthook(*sys.exc_info())
        raise click.exceptions.Exit(COULD_NOT_TELL)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="crdtrack")
@config_option
def main() -> None:
    """Check CRDs, verify their bugs and report errata readiness.

    With $CRDTRACK_URL and $CRDTRACK_TOKEN set, commands go through that server's API, and need no
    config.

    Exit status: 0 yes, 1 no, 2 could not tell.
    """
