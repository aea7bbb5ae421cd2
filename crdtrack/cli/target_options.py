"""How `check`, `diff` and `explain` read a TARGET."""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from crdtrack.sources.access import DEFAULT_ARCHITECTURE, RegistryAccess


def target_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command is given `exclude` and `access`."""

    @click.option(
        "--exclude", metavar="GLOB", multiple=True, help="Leave out these files or folders."
    )
    @click.option("--ca-file", metavar="FILE", help="Also trust these certificates for registries.")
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
        ca_file: str | None,
        plain_http: bool,
        mirrors: tuple[str, ...],
        architecture: str,
        **others: Any,
    ) -> None:
        access = replace(
            RegistryAccess.from_environment(),
            ca_file=Path(ca_file) if ca_file else None,
            plain_http=plain_http,
            mirrors=_parse_mirrors(mirrors) if mirrors else (),
            architecture=architecture,
        )
        command(access=access, **others)

    return with_access


def _parse_mirrors(texts: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    from crdtrack.sources.registry.mirrors import parse_mirror

    return tuple(map(parse_mirror, texts))
