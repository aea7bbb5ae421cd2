"""A product's minor line, and the ways people write one."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache

from crdtrack.model.errors import BadInput, NotFound

DEFAULT_PRODUCT = "openshift"

_LINE = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(?:\d+|[xzXZ]))?", re.ASCII)


@dataclass(frozen=True, order=True)
class Release:
    product: str
    major: int
    minor: int

    @classmethod
    @lru_cache(maxsize=1024)
    def of(cls, product: str, text: str) -> "Release | None":
        """`4.3`, `4.3.0` and `4.3.z` are all 4.3. Anything else names no release."""
        match = _LINE.fullmatch(text.strip())
        return cls(product, int(match[1]), int(match[2])) if match else None

    @classmethod
    def named_by(cls, product: str, build: str) -> "Release | None":
        """The one that a name such as `4.3.0-0.ci-2019-11-15-040751` starts with."""
        match = _LINE.match(build)
        return cls(product, int(match[1]), int(match[2])) if match else None

    @property
    def line(self) -> str:
        return f"{self.major}.{self.minor}"

    def __str__(self) -> str:
        return f"{self.product}/{self.line}"


def find_release(text: str, tracked: Collection[Release]) -> Release:
    """The tracked release that `4.3` or `openshift/4.3` names."""
    product, _, line = text.rpartition("/")
    if Release.of(product, line) is None:
        raise BadInput(f"{text!r} is not a release such as 4.3 or openshift/4.3")
    matches = sorted({r for r in tracked if r == Release.of(product or r.product, line)})
    if not matches:
        known = ", ".join(map(str, sorted(set(tracked)))) or "none"
        raise NotFound(f"no stream tracks release {text} (tracked: {known})")
    if len(matches) > 1:
        raise BadInput(f"release {text} could be {' or '.join(map(str, matches))}: name one")
    return matches[0]


def release_before(release: Release, tracked: Iterable[Release]) -> Release | None:
    return max((r for r in tracked if r.product == release.product and r < release), default=None)


def release_after(release: Release, tracked: Iterable[Release]) -> Release | None:
    return min((r for r in tracked if r.product == release.product and r > release), default=None)
