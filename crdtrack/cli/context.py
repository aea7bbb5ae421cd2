"""What the commands that use the database start from."""

import getpass
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import BaseModel

from crdtrack.cli.logs import log_to_stderr as log_to_stderr
from crdtrack.cli.options import CONFIG_PATH
from crdtrack.cli.output import say_json
from crdtrack.config.load import load_config
from crdtrack.config.settings import Config
from crdtrack.model.people import Actor, Role
from crdtrack.service import Service

V = TypeVar("V", bound=BaseModel)


def current_config() -> Config:
    path = click.get_current_context().meta.get(CONFIG_PATH)
    return load_config(Path(path) if path else None)


class _Bug(click.ParamType[int]):
    """A bug's number or its URL."""

    name = "bug"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return current_config().require_bugzilla().bug_number(str(value))


BUG = _Bug()


def open_service() -> Service:
    """Closed when the command ends."""
    log_to_stderr()
    return click.get_current_context().with_resource(closing(Service.open(current_config())))


def local_user() -> Actor:
    """Whoever can open the database can already do anything in it."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return Actor(name, Role.ADMIN, sees_restricted=True, is_local=True)


def show(view: V, output: str, as_text: Callable[[V], None]) -> None:
    if output == "json":
        say_json(view.model_dump(mode="json"))
    else:
        as_text(view)
