"""What an expectation can claim, and what a claim that does not hold looks like."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

ELEMENTS = "[]"
"""After a field's name: the items of that array, or the values of that map."""


@dataclass(frozen=True)
class FieldClaim:
    path: str
    """As `explain` spells it; empty for the resource itself."""
    exists: bool = True
    required: bool | None = None
    keywords: tuple[str, ...] = ()
    values: dict[str, Any] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()
    enum_includes: tuple[Any, ...] = ()
    enum_excludes: tuple[Any, ...] = ()
    description_matches: str = ""
    rule_matches: str = ""


class Fate(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    PRESERVED = "preserved"


@dataclass(frozen=True)
class ExampleClaim:
    fate: Fate
    example: dict[str, Any]
    at: str = ""
    """Where a rejected example must be found wrong."""
    message: str = ""
    """What the server's reply to a rejected example must contain."""
    old: dict[str, Any] | None = None
    """The object that the example updates."""
    old_is_stored: bool = False
    """It is there from before, whether or not it could be created now."""

    @property
    def version(self) -> str:
        """Empty unless an object names one."""
        stated = self.example.get("apiVersion") or (self.old or {}).get("apiVersion", "")
        return str(stated.partition("/")[2])


class Part(StrEnum):
    SERVED_VERSIONS = "served_versions"
    STORAGE_VERSION = "storage_version"
    SHORT_NAMES = "short_names"
    CATEGORIES = "categories"
    PRINTER_COLUMNS = "printer_columns"
    SUBRESOURCES = "subresources"
    SELECTABLE_FIELDS = "selectable_fields"


@dataclass(frozen=True)
class DefinitionClaim:
    part: Part
    includes: tuple[Any, ...] = ()
    excludes: tuple[Any, ...] = ()
    exactly: tuple[Any, ...] | None = None


Claim = FieldClaim | ExampleClaim | DefinitionClaim


class Miss(NamedTuple):
    """A claim that is false in one version of the CRD or, with `in_doubt`, not shown to be true."""

    rule: str
    message: str
    path: str = ""
    field: str = ""
    in_doubt: bool = False


def claims_a_presence(claim: Claim) -> bool:
    """Whether a missing version or schema makes the claim false, rather than empty."""
    if isinstance(claim, FieldClaim):
        return claim.exists
    if isinstance(claim, DefinitionClaim):
        return bool(claim.includes or claim.exactly)
    return claim.fate is not Fate.REJECTED
