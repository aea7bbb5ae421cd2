"""What a stream needs from the source of its builds.

The class of an error tells a job what to do. `NotFound`: the build is gone. `Unreachable` and
`Refused`: a later try may work. `BadInput`: this digest will never be readable.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol, runtime_checkable

from crdtrack.model.builds import Commit, Phase
from crdtrack.model.manifests import Manifests


@dataclass(frozen=True)
class Listing:
    name: str
    phase: Phase | None = None
    settled: bool = False
    """If a build of this name is known, there is no need to locate it again."""


@dataclass(frozen=True)
class Location:
    digest: str
    """Of the image, or else of the content. Under a known name, another digest is a new build."""
    target: str
    """What to give `crdtrack check` to read this very build."""
    name: str = field(default="", compare=False)
    """The build's, when it is scanned, for a source whose files state no version."""


class BuildSource(Protocol):
    """Opened for one poll and the scans after it, by one thread. Opening contacts nobody."""

    def listings(self) -> list[Listing]:
        """All that is on offer, in any order. Raises rather than return a part."""

    def locate(self, name: str) -> Location:
        """For a name that `listings` has just given."""

    def created(self, location: Location) -> datetime | None:
        """In UTC. Asked only of a new build whose name holds no time."""

    def read(self, location: Location) -> Manifests:
        """All of the manifests, with `image` set. The location may be from an earlier poll."""

    def close(self) -> None:
        """Release connections."""


@runtime_checkable
class HasChangelogs(Protocol):
    def changelog(self, old_name: str, new_name: str, /) -> tuple[Commit, ...] | None:
        """None when the source cannot say, which is not the same as no commits."""


@runtime_checkable
class Branch(Protocol):
    """A source whose builds follow one another, in an order that their names do not tell."""

    def names_since(self, last: str | None, most: int | None, /) -> list[str]:
        """Oldest first: the build whose digest is `last`, and those after it.

        Only the newest if `last` has left the branch. With no `last`, the newest `most`.
        """
