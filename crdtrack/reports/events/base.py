"""What every event can do."""

from abc import abstractmethod
from collections.abc import Callable, Collection
from typing import Any, ClassVar, Self

from crdtrack.model.messages import MessageType
from crdtrack.model.releases import Release
from crdtrack.reports.views import View

Interest = Callable[[Release, str | None], bool]
"""Whether a destination wants to hear of this release and operator. None is no one operator."""


class Event(View):
    """The `data` of a message. Fields are only ever added; any other change is a new version."""

    TYPE: ClassVar[MessageType]
    VERSION: ClassVar[int] = 1

    @abstractmethod
    def narrowed(self, wanted: Interest) -> Self | None:
        """The part that a destination wants, with its lists cut to their limits, if any is left."""

    @abstractmethod
    def as_text(self) -> tuple[str, list[str]]:
        """A headline and lines of detail for chat, as plain text that is yet to be escaped."""

    def is_cut(self) -> bool:
        """Whether a list holds less than its count says."""
        return False

    def bugs_described(self) -> Collection[int]:
        """The bugs of which it says more than the number."""
        return ()

    def discreet(self, restricted: Collection[int]) -> "Event":
        """Without more than the number of these bugs. It is applied at each sending and reading."""
        return self

    @classmethod
    def shapes(cls) -> Any:
        """The type of all that `discreet` can return."""
        return cls
