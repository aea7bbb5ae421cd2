"""`.indexignore` files: git's patterns, except that `!` also works inside an ignored folder."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from crdtrack.sources.olm.bundles import searchable

IGNORE_FILE = ".indexignore"


class _Pattern(NamedTuple):
    folder: str
    """Where its file is, with a closing slash unless that is the top."""
    steps: Sequence[str]
    folders_only: bool
    ignores: bool

    def matches(self, path: str) -> bool:
        """The file itself, or a folder above it."""
        if not path.startswith(self.folder):
            return False
        parts = path.removeprefix(self.folder).split("/")
        ends = {0}
        for step in self.steps:
            if step == "**":
                ends = set(range(min(ends), len(parts) + 1)) if ends else ends
            else:
                ends = {at + 1 for at in ends if at < len(parts) and fnmatchcase(parts[at], step)}
        return any(end < len(parts) or not self.folders_only for end in ends)


class Ignores:
    def __init__(self) -> None:
        self._patterns: list[_Pattern] = []

    def add(self, path: str, data: bytes) -> None:
        """An ignore file, by its path in the catalog, after those of the folders above it."""
        self._patterns += (
            _parse(path.removesuffix(IGNORE_FILE), line.rstrip())
            for line in searchable(data).decode("utf-8-sig", errors="replace").splitlines()
            if line.strip() and not line.startswith("#")
        )

    def __contains__(self, path: str) -> bool:
        """The last pattern that matches decides."""
        if posixpath.basename(path) == IGNORE_FILE:
            return True
        return next((p.ignores for p in reversed(self._patterns) if p.matches(path)), False)


def _parse(folder: str, line: str) -> _Pattern:
    text = re.sub(r"\\(.)", _literal, line.removeprefix("!").replace("[^", "[!"))
    steps = text.strip("/").split("/")
    if "/" not in text.rstrip("/"):
        steps.insert(0, "**")
    if steps[-1] == "**":
        steps.append("*")
    return _Pattern(folder, steps, text.endswith("/"), not line.startswith("!"))


def _literal(escape: re.Match[str]) -> str:
    return f"[{escape[1]}]" if escape[1] in "*?[" else escape[1]
