"""Who is reading or acting."""

from dataclasses import dataclass
from enum import StrEnum

from crdtrack.model.bugs import Bug
from crdtrack.model.errors import Forbidden


class Role(StrEnum):
    """Each may do all that the one before it may."""

    VIEWER = "viewer"
    QE = "qe"
    ADMIN = "admin"


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role
    sees_restricted: bool = False
    is_local: bool = False
    """On the service's own machine, and so free to name its files and any host."""

    def require(self, role: Role, doing: str) -> None:
        ranks = list(Role)
        if ranks.index(self.role) < ranks.index(role):
            raise Forbidden(f"{doing} needs the {role} role, and {self.name} is {self.role}")

    def may_see(self, bug: Bug) -> bool:
        return self.sees_restricted or not bug.restricted


ANONYMOUS = Actor("anonymous", Role.VIEWER)
SERVICE = Actor("crdtrack", Role.ADMIN, sees_restricted=True)

RESERVED_NAMES = frozenset({ANONYMOUS.name, SERVICE.name})
"""Nobody may take these, so that the audit trail tells people from the service."""
