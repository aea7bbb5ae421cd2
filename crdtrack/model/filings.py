"""Bugs that crdtrack files."""

from dataclasses import dataclass
from datetime import datetime

from crdtrack.model.bugs import NewBug
from crdtrack.model.writes import WriteState


@dataclass(frozen=True)
class Filing:
    id: int
    failure: int
    first_bad: str
    """Tells one appearance of the failure from its return."""
    new_bug: NewBug
    state: WriteState
    marker: str
    """Ends the description, so that a bug whose reply was lost can be found."""
    decided_at: datetime
    asked_by: str | None = None
    """None if the schedule decided on it."""
    approved: bool = False
    """It may be written although writing is off."""
    bug: int | None = None
