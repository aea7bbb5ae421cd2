"""What the sources of custom resources and the check `objects` tell each other."""

from typing import Any, NamedTuple

Object = dict[str, Any]

UNREADABLE = "objects-unreadable"
NO_OBJECTS = "no-objects"
"""The rules of the findings that are about a source, and not about a CRD."""
OBJECT_GONE = "object-gone"


class ObjectKind(NamedTuple):
    """The custom resources that one CRD defines."""

    group: str
    kind: str
    plural: str
    versions: tuple[str, ...]
    """Those that it serves."""

    @property
    def resource(self) -> str:
        return f"{self.plural}.{self.group}"


class UnreadObjects(NamedTuple):
    """A gap in what a source gave."""

    message: str
    """Names the file or cluster and the cause, and quotes neither."""
    resource: str | None = None
    """The one resource that it concerns, if that is known."""
