"""Lets a command watch downloads, without a callback passed through every source."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    """Reported when it is asked for, as it grows, and once when it ends, well or badly."""

    repository: str
    digest: str
    received: int = 0
    size: int | None = None
    """None until the server has answered, and if it does not say."""
    ended: bool = False


_watcher: ContextVar[Callable[[Download], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def reporting(callback: Callable[[Download], None]) -> Iterator[None]:
    """Within the block, this thread's downloads are reported to `callback`."""
    token = _watcher.set(callback)
    try:
        yield
    finally:
        _watcher.reset(token)


def report(download: Download) -> None:
    if callback := _watcher.get():
        callback(download)
