"""Expected errors. The edges translate library errors into these.

The message is the whole report: one sentence that names the thing and the cause, and holds no
secret. The command line prints it and exits 2; the API sends it as a problem document.
"""

from datetime import timedelta


class CrdtrackError(Exception):
    """Something a user can act on, as opposed to a fault in crdtrack."""


class BadInput(CrdtrackError):
    """The input is wrong, and reading it again will not help."""


class NotFound(CrdtrackError):
    """The thing named does not exist, or no longer does."""


class Conflict(CrdtrackError):
    """The thing named already exists, in another form."""


class MayBeFiled(Conflict):
    """An unlinked bug may be about the same fault. A person can overrule that doubt."""

    def __init__(self, refusal: str, doubt: str) -> None:
        super().__init__(f"{refusal}: {doubt}. Link it if it is, or else file with --force")
        self.doubt = doubt


class Forbidden(CrdtrackError):
    """The person acting lacks the role or grant."""


class Unreachable(CrdtrackError):
    """A server gave no usable answer. A later try may work, and a write may have taken effect."""


class Busy(Unreachable):
    """A server wants to be left alone for a while, which it may have named."""

    def __init__(self, message: str, pause: timedelta | None) -> None:
        super().__init__(message)
        self.pause = pause


class Refused(CrdtrackError):
    """A server understood the request and said no. Nothing took effect."""
