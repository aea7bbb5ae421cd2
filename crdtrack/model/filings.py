"""Bugs that crdtrack files."""

from dataclasses import dataclass, replace
from datetime import datetime

from crdtrack.model.bugs import NewBug
from crdtrack.model.writes import WriteState


@dataclass(frozen=True)
class FilingRequest:
    """What a person asked for. The rest comes from the config, as it is at each attempt."""

    component: str | None = None
    sub_component: str | None = None
    force: bool = False
    """File although an unlinked bug may be about the same fault."""

    def in_place_of(self, earlier: "FilingRequest | None") -> "FilingRequest":
        """Unless it names a component, it only adds to what was asked before."""
        if earlier is None:
            return self
        if self.component:
            return replace(self, force=self.force or earlier.force)
        sub_component = self.sub_component or earlier.sub_component
        return FilingRequest(earlier.component, sub_component, self.force or earlier.force)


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
    request: FilingRequest | None = None
    cancelled_by: str | None = None
