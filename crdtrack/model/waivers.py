"""What a waiver covers, whether a file holds it or the service does."""

from collections.abc import Iterable
from datetime import date
from fnmatch import fnmatchcase
from typing import NamedTuple

from crdtrack.model.results import Finding, Variant

ANY = "*"


def matches(name: str, globs: Iterable[str]) -> bool:
    """`*` stands for any text, dots included, and `?` for one character. Brackets are literal."""
    return any(
        fnmatchcase(name, glob.replace("[", "[[]")) if is_glob(glob) else name == glob
        for glob in globs
    )


def is_glob(text: str) -> bool:
    return "*" in text or "?" in text


class Scope(NamedTuple):
    """The findings that meet all of these. The CRDs, check, rule and paths are globs."""

    crds: tuple[str, ...] = (ANY,)
    check: str = ANY
    rule: str = ANY
    paths: tuple[str, ...] = (ANY,)
    cause: str = ""
    object: str = ""
    variants: tuple[Variant, ...] = (Variant(),)
    """Of a waiver that the service holds: where the finding was."""

    def concerns(self, crd: str, check: str) -> bool:
        return matches(check, [self.check]) and matches(crd, self.crds)

    def covers(self, crd: str, check: str, finding: Finding) -> bool:
        return (
            self.cause in ("", finding.cause)
            and self.object in ("", finding.object)
            and matches(finding.rule, [self.rule])
            and matches(finding.path, self.paths)
            and self.concerns(crd, check)
        )


class FileWaiver(NamedTuple):
    scope: Scope
    reason: str
    until: date | None
    """The last day on which it holds."""
    file: str
    line: int

    def has_expired(self, today: date) -> bool:
        return self.until is not None and self.until < today
