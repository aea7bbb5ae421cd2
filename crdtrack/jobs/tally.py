"""What a round of jobs did, and what went wrong without stopping it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from crdtrack.model.errors import CrdtrackError
from crdtrack.model.text import one_line

log = logging.getLogger("crdtrack")


class Tally(BaseModel):
    scanned: list[str] = []
    verified: list[int] = []
    sent: list[str] = []
    """The type of each webhook that was delivered."""
    problems: list[str] = []

    def problem(self, about: str, cause: object) -> None:
        self.problems.append(one_line(f"{about}: {cause}"))
        log.error("%s", self.problems[-1])

    @contextmanager
    def isolating(self, about: str) -> Iterator[None]:
        """One broken stream, bug or receiver must not stop the others."""
        try:
            yield
        except CrdtrackError as error:
            self.problem(about, error)
        except Exception as error:
            self.problems.append(f"{about}: a fault in crdtrack ({type(error).__name__})")
            log.exception("%s", self.problems[-1])
