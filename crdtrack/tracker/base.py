"""What crdtrack needs from a bug tracker."""

from collections.abc import Iterable
from typing import Protocol

from crdtrack.model.bugs import Bug, Receipt


class Tracker(Protocol):
    """One instance serves one thread.

    Every call may raise `Refused` (the tracker said no, and nothing took effect) or `Unreachable`
    (no usable answer, so a write may have taken effect). Nothing is retried. No message holds a
    secret, or anything of a bug but its number.
    """

    def read_bug(self, bug_id: int, /) -> Bug:
        """The bug as it is now. Missing and private are states of a bug, not errors."""

    def read_bugs(self, bug_ids: Iterable[int], /) -> list[Bug]:
        """One bug for every id, in the order given."""

    def update(self, bug_id: int, /, *, status: str | None, comment: str) -> Receipt:
        """Comment and set the status, both or neither. The comment's last line always survives."""

    def find_update(self, bug_id: int, /, marker: str) -> Receipt | None:
        """The receipt of the update whose comment holds `marker`; None if it never arrived."""

    def close(self) -> None:
        """Release connections."""
