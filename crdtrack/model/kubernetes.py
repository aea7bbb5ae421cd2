"""Kubernetes versions, ordered as semantic versions."""

import re
from dataclasses import dataclass
from functools import cached_property, total_ordering

from crdtrack.model.errors import BadInput

_VERSION = re.compile(
    r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4})(?:-([0-9A-Za-z.-]+))?)?(?:\+[0-9A-Za-z.-]+)?", re.ASCII
)
_PRERELEASE = re.compile(r"(alpha|beta|rc)(?:\.?(\d{1,4}))?", re.ASCII)
_STAGES = ("alpha", "beta", "rc", "final")


@total_ordering
@dataclass(frozen=True)
class KubernetesVersion:
    """A version without a patch number stands for the last patch of its minor."""

    major: int
    minor: int
    patch: int | None = None
    prerelease: str = ""

    @classmethod
    def parse(cls, text: str) -> "KubernetesVersion":
        match = _VERSION.fullmatch(text.strip())
        if not match:
            raise BadInput(f"{text!r} is not a Kubernetes version such as 1.16 or 1.16.0-beta.2")
        major, minor, patch, prerelease = match.groups()
        return cls(int(major), int(minor), int(patch) if patch else None, prerelease or "")

    def __str__(self) -> str:
        patch = "" if self.patch is None else f".{self.patch}"
        prerelease = f"-{self.prerelease}" if self.prerelease else ""
        return f"{self.major}.{self.minor}{patch}{prerelease}"

    def __lt__(self, other: "KubernetesVersion") -> bool:
        return self._order < other._order

    @cached_property
    def _order(self) -> tuple[int, int, float, int, int, str]:
        # Any other suffix is a vendor's (1.29.0-eks-1), on a final release.
        match = _PRERELEASE.match(self.prerelease)
        stage, number = (match[1], int(match[2] or 0)) if match else ("final", 0)
        patch = float("inf") if self.patch is None else self.patch
        return self.major, self.minor, patch, _STAGES.index(stage), number, self.prerelease
