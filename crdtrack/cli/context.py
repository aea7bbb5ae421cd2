"""Where a service command does its work: in the config's database, or through a server."""

import getpass
import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import click
from pydantic import BaseModel

from crdtrack import features
from crdtrack.cli.logs import log_to_stderr
from crdtrack.cli.options import CONFIG_PATH, TOKEN_VARIABLE, URL_VARIABLE
from crdtrack.cli.output import say_json, warn
from crdtrack.config.settings import Config
from crdtrack.model.bugs import LARGEST_BUG_ID, BugId, parse_bug_id
from crdtrack.model.errors import BadInput
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import one_line
from crdtrack.service import Service, load_config, sites_of
from crdtrack.trackers.base import parse_bug

if TYPE_CHECKING:
    from crdtrack.cli.remote import Remote

P = ParamSpec("P")
R = TypeVar("R")
V = TypeVar("V", bound=BaseModel)

_REMOTE = "crdtrack.remote"


def call(
    function: Callable[Concatenate[Service, Actor, P], R], /, *args: P.args, **kwargs: P.kwargs
) -> R:
    """Call a feature's action or view, here or on the server."""
    return call_as(None, function, *args, **kwargs)


def call_as(
    author: str | None,
    function: Callable[Concatenate[Service, Actor, P], R],
    /,
    *args: P.args,
    **kwargs: P.kwargs,
) -> R:
    server = remote()
    if server is None:
        return function(open_service(), local_user(author), *args, **kwargs)
    if author is not None:
        raise BadInput("a server records the token's name as the author: leave out --author")
    return server.call(function, *args, **kwargs)


def remote() -> "Remote | None":
    """The server that the environment names, if any."""
    context = click.get_current_context()
    url, token = (os.environ.get(name, "").strip() for name in (URL_VARIABLE, TOKEN_VARIABLE))
    if (url or token) and _REMOTE not in context.meta:
        from crdtrack.cli.remote import Connection, Remote

        connection = context.find_root().with_resource(closing(Connection(url, token)))
        context.meta[_REMOTE] = Remote(connection)
        if CONFIG_PATH in context.meta:
            warn(f"--config is not read, as ${URL_VARIABLE} sends this to {connection.url}")
    return context.meta.get(_REMOTE)


def current_config() -> Config:
    """With a server named, only --config shows that a database on this side is meant."""
    context = click.get_current_context()
    path = context.meta.get(CONFIG_PATH)
    if not path and os.environ.get(URL_VARIABLE, "").strip():
        command = context.command_path.partition(" ")[2]
        raise BadInput(
            f"`{command}` works only beside the database, and not through ${URL_VARIABLE}: "
            "unset that, or give --config FILE"
        )
    return load_config(Path(path) if path else None)


class _Bug(click.ParamType[BugId]):
    """A bug's number, key or URL."""

    name = "bug"

    def __init__(self, *, anywhere: bool = False) -> None:
        """`anywhere` takes a bare number or key even if its tracker is not in the config."""
        self._anywhere = anywhere

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> BugId:
        if self._anywhere:
            with suppress(BadInput):
                return parse_bug_id(str(value))
        server = remote()
        sites = sites_of(server.trackers if server else current_config())
        return parse_bug(sites.values(), str(value))


BUG = _Bug()
ANY_BUG = _Bug(anywhere=True)
ID = click.IntRange(1, LARGEST_BUG_ID)


def open_service() -> Service:
    """Closed when the command ends."""
    log_to_stderr()
    return click.get_current_context().with_resource(
        closing(features.open_service(current_config()))
    )


def local_user(author: str | None = None) -> Actor:
    """Whoever can open the database can already do anything in it."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):
        name = f"uid {os.getuid()}"
    return Actor(one_line(author or "") or name, Role.ADMIN, sees_restricted=True, is_local=True)


def show(view: V, output: str, as_text: Callable[[V], None]) -> None:
    if output == "json":
        say_json(view.model_dump(mode="json"))
    else:
        as_text(view)
