"""What a round of jobs did, and what went wrong without stopping it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from crdtrack.model.bugs import BugId
from crdtrack.model.errors import CrdtrackError
from crdtrack.model.text import one_line
from crdtrack.model.writes import Action

log = logging.getLogger("crdtrack")


def describe_error(error: Exception) -> str:
    """An unexpected error's own text could hold anything, so only its type is told."""
    if isinstance(error, CrdtrackError):
        return one_line(str(error))
    return f"a fault in crdtrack ({type(error).__name__})"


class Tally(BaseModel):
    scanned: list[str] = []
    verified: list[BugId] = []
    notified: list[BugId] = []
    sent_back: list[BugId] = []
    taken_back: list[BugId] = []
    filed: list[BugId] = []
    held_back: int = 0
    """Writes beyond a tracker's `max_writes`, left for a later run."""
    planned: int = 0
    """Writes that are due, and wait because `write` is off or a restore is unconfirmed."""
    sent: list[str] = []
    """The type of each webhook that was delivered."""
    problems: list[str] = []

    def wrote(self, action: Action, bug: BugId) -> None:
        {
            Action.VERIFY: self.verified,
            Action.NOTIFY: self.notified,
            Action.SEND_BACK: self.sent_back,
            Action.WARN: self.notified,
            Action.TAKE_BACK: self.taken_back,
            Action.FILE: self.filed,
        }[action].append(bug)

    def problem(self, about: str, cause: object) -> None:
        self.problems.append(one_line(f"{about}: {cause}"))
        log.error("%s", self.problems[-1])

    @contextmanager
    def isolating(self, about: str, unless: type[Exception] | tuple[()] = ()) -> Iterator[None]:
        """One broken stream, bug or receiver must not stop the others."""
        try:
            yield
        except unless:
            raise
        except CrdtrackError as error:
            self.problem(about, error)
        except Exception as error:
            self.problems.append(f"{about}: {describe_error(error)}")
            log.exception("%s", self.problems[-1])
