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


Claim = FieldClaim | ExampleClaim


class Miss(NamedTuple):
    """A claim that is false in one version of the CRD or, with `in_doubt`, not shown to be true."""

    rule: str
    message: str
    path: str = ""
    field: str = ""
    """From the root schema."""
    in_doubt: bool = False


def claims_a_presence(claim: Claim) -> bool:
    """Whether a missing version or schema makes the claim false, rather than empty."""
    if isinstance(claim, FieldClaim):
        return claim.exists
    return claim.fate is not Fate.REJECTED
