"""What the `world` fixture keeps from one test to the next: its servers, and finished set-ups.

A database holds the addresses of both, so a copy is only good with the same ports and paths.
"""

import atexit
import shutil
import sqlite3
from contextlib import ExitStack, closing, contextmanager
from copy import deepcopy
from datetime import timedelta
from functools import cache, wraps
from http import HTTPStatus
from tempfile import TemporaryDirectory

from tests.support import world as worlds
from tests.support.world import World, new_database, running_servers

_DATABASE = "crdtrack.db"
_lasting = ExitStack()
atexit.register(_lasting.close)


@cache
def _servers():
    return _lasting.enter_context(running_servers())


@contextmanager
def world_on_lasting_servers(folder):
    """It knows `folder` by a link that has the same name in every test."""
    link = folder.parent / "world"
    link.unlink(missing_ok=True)
    link.symlink_to(folder)
    now, bugzilla, proxy, receiver = _servers()
    now.skipped, bugzilla.contents = timedelta(), None
    receiver.messages, receiver.status = [], HTTPStatus.NO_CONTENT
    with (
        new_database() as url,
        proxy.for_one_test(),
        closing(World(link, bugzilla, proxy, receiver, now, url)) as world,
    ):
        world.first_state = _state_of(world)
        yield world


def set_up_once(set_up):
    """For a fixture or helper that starts from a new `world`: later tests get a copy of its work.

    It may change nothing but the world, and its other arguments must be hashable.
    """
    copies = {}

    @wraps(set_up)
    def run(world, *arguments, **options):
        if worlds.ON_POSTGRES or getattr(world, "first_state", None) != _state_of(world):
            return set_up(world, *arguments, **options)
        key = (arguments, *sorted(options.items()))
        if key in copies:
            return copies[key].restore(world)
        result = set_up(world, *arguments, **options)
        copies[key] = _Copy(world, result)
        return result

    return run


def _state_of(world):
    files = {path: path.stat() for path in (*world.folder.iterdir(), world.layout / "index.json")}
    written = {name: (each.st_size, each.st_mtime_ns) for name, each in files.items()}
    return written, world.now.skipped, len(world.bugzilla.contents["bugs"]), world.receiver.status


class _Copy:
    def __init__(self, world, result):
        self._folder = _lasting.enter_context(TemporaryDirectory())
        without_database = shutil.ignore_patterns(f"{_DATABASE}*")
        shutil.copytree(world.folder, self._folder, ignore=without_database, dirs_exist_ok=True)
        with closing(sqlite3.connect(world.folder / _DATABASE)) as database:
            self._database = database.serialize()
        self._is_the_world = result is world
        self._state = deepcopy(
            (
                None if self._is_the_world else result,
                world.settings,
                world.now.skipped,
                world.bugzilla.contents,
                world.proxy.calls,
                world.receiver.messages,
            )
        )

    def restore(self, world):
        result, settings, world.now.skipped, bugs, calls, messages = deepcopy(self._state)
        world.bugzilla.contents, world.proxy.calls, world.receiver.messages = bugs, calls, messages
        world.close()
        shutil.copytree(self._folder, world.folder, dirs_exist_ok=True)
        (world.folder / _DATABASE).write_bytes(self._database)
        if settings != world.settings:
            world.settings = settings
            world.configure()
        return world if self._is_the_world else result
