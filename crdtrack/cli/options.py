"""Options that several commands take."""

from collections.abc import Callable
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from crdtrack.cli.output import say_json, warn
from crdtrack.model.errors import CrdtrackError
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import one_line
from crdtrack.sources.access import DEFAULT_ARCHITECTURE, ChartOptions, RegistryAccess

E = TypeVar("E", bound=StrEnum)
F = TypeVar("F", bound=Callable[..., Any])
CONFIG_PATH = "crdtrack.config"
URL_VARIABLE = "CRDTRACK_URL"
TOKEN_VARIABLE = "CRDTRACK_TOKEN"
crd_option = click.option("--crd", required=True, metavar="NAME", help="The CRD's full name.")
check_option = click.option("--check", required=True, metavar="NAME", help="Such as explain.")
force_option = click.option(
    "--force", is_flag=True, help="File although an unlinked bug may be about the same fault."
)
approve_option = click.option(
    "--approve", is_flag=True, help="Write this one although writing is off."
)
Command = Callable[..., None]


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


class Notes:
    """Remarks on a whole run. Each goes to stderr at once, and is kept for JSON and JUnit."""

    def __init__(self) -> None:
        self.said: list[str] = []

    def say(self, text: str) -> None:
        self.said.append(one_line(text))
        warn(self.said[-1])


def json_even_on_error(
    no_answer: Callable[[CrdtrackError], dict[str, Any]],
) -> Callable[[Command], Command]:
    """The command is given `notes`. If it stops early, its JSON is `no_answer` and the reason."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_notes(**options: Any) -> None:
            notes = Notes()
            try:
                command(notes=notes, **options)
            except CrdtrackError as error:
                if options["output"] == "json":
                    reason = one_line(str(error))
                    say_json({**no_answer(error), "notes": notes.said, "error": reason})
                raise

        return with_notes

    return decorate


def target_options(command: Command) -> Command:
    """The command is given `kubernetes`, `exclude` and `access`."""

    @click.option(
        "--kubernetes",
        metavar="X.Y[.Z[-PRE]]",
        help="Judge as this version.  [default: the target's, or the newest that serves the CRD]",
    )
    @click.option(
        "--exclude",
        metavar="GLOB",
        multiple=True,
        help="Leave out these files or folders, on every side: vendor, '*_patch.yaml'.",
    )
    @click.option("--values", metavar="FILE", multiple=True, help="Values for Helm charts.")
    @click.option(
        "--set", "settings", metavar="KEY=VALUE", multiple=True, help="A value for Helm charts."
    )
    @click.option("--ca-file", metavar="FILE", help="Also trust these certificates.")
    @click.option("--plain-http", is_flag=True, help="Allow registries without TLS.")
    @click.option(
        "--mirror",
        "mirrors",
        metavar="FROM=TO",
        multiple=True,
        help="Pull this prefix from elsewhere.",
    )
    @click.option(
        "--architecture",
        metavar="NAME",
        default=DEFAULT_ARCHITECTURE,
        show_default=True,
        help="Which image of a manifest list to read.",
    )
    @wraps(command)
    def with_access(
        kubernetes: str | None,
        values: tuple[str, ...],
        settings: tuple[str, ...],
        ca_file: str | None,
        plain_http: bool,
        mirrors: tuple[str, ...],
        architecture: str,
        **others: Any,
    ) -> None:
        version = None if kubernetes is None else KubernetesVersion.parse(kubernetes)
        access = RegistryAccess.from_environment()._replace(
            ca_file=Path(ca_file) if ca_file else None,
            plain_http=plain_http,
            mirrors=_parse_mirrors(mirrors) if mirrors else (),
            architecture=architecture,
            chart=ChartOptions(values, settings, str(version) if version else None),
        )
        others = {name: _without_secrets(value) for name, value in others.items()}
        command(kubernetes=version, access=access, **others)

    return with_access


def _without_secrets(value: Any) -> Any:
    """Many options take a target, and any target can be a URL."""
    if type(value) is tuple:
        return tuple(map(_without_secrets, value))
    if not (isinstance(value, str) and "://" in value):
        return value
    from crdtrack.model.network import hide_secrets

    return hide_secrets(value)


def _parse_mirrors(texts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    from crdtrack.sources.images.names import parse_mirror

    return tuple(map(parse_mirror, texts))
