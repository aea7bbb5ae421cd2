"""What all sources share: errors that name what was read, looking into JSON, and progress."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.model.text import one_line
from crdtrack.schema.documents import MAX_VALUES, TOO_MANY_VALUES, value_at


class AbsentPath(NotFound):
    """The revision exists and lacks the path, which in a base only means that the path is new."""


@contextmanager
def reading(subject: str) -> Iterator[None]:
    """Make one sentence of an error's subject and cause. Its class stays: jobs act on that."""
    try:
        yield
    except CrdtrackError as error:
        raise type(error)(one_line(f"cannot read {subject}: {error}")) from error


@contextmanager
def as_temporary() -> Iterator[None]:
    """Make bad input a temporary error: a half-written catalog says nothing about a build."""
    try:
        yield
    except BadInput as error:
        raise Unreachable(str(error)) from error


def reason(error: OSError) -> str:
    """Such as `permission denied`, without the number and the path."""
    return (error.strerror or "input/output error").lower()


def quoted(text: str) -> str:
    """Text that a server or an image chose, cut to a length that fits in a sentence."""
    return repr(text if len(text) <= 160 else f"{text[:160]}...")


def json_object(data: bytes) -> dict[str, Any] | None:
    """None unless it is a JSON object. Raises BadInput for more values than memory holds."""
    if sum(map(data.count, b",[{")) > MAX_VALUES:
        raise BadInput(TOO_MANY_VALUES)
    try:
        document = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def text_at(document: object, *keys: str) -> str | None:
    value = value_at(document, *keys)
    return value if isinstance(value, str) and value else None


class Download(NamedTuple):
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
