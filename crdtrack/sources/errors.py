"""Code in this package raises only the cause; the entry points add what was being read."""

from collections.abc import Iterator
from contextlib import contextmanager

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.model.text import one_line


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
def blaming_no_build() -> Iterator[None]:
    """A catalog or folder that is half written may be mended, and condemns no digest."""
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
