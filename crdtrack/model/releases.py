"""A product's minor line, the ways people write one, and which line follows which."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from crdtrack.model.errors import BadInput, NotFound

DEFAULT_PRODUCT = "openshift"

_LINE = re.compile(r"v?(\d{1,6})\.(\d{1,6})(?:\.(?:\d+|[xzXZ]))?", re.ASCII)


@dataclass(frozen=True, order=True)
class Release:
    """Releases sort by number. Only a `Succession` can tell which of two is the newer."""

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


OPENSHIFT_SUCCESSORS = {
    Release(DEFAULT_PRODUCT, 4, 22): Release(DEFAULT_PRODUCT, 5, 0),
    # 4.23 is built beside 5.0 and takes its fixes from there, as 4.24 does from 5.1.
    **{Release(DEFAULT_PRODUCT, 4, 23 + n): Release(DEFAULT_PRODUCT, 5, n) for n in range(77)},
}


class Succession:
    """Which release follows which: the next by number, unless another is stated.

    A fix goes into a release's successor first. 5.0 follows both 4.22 and 4.23, so neither of
    those two is newer than the other.
    """

    def __init__(self, stated: Mapping[Release, Release] = OPENSHIFT_SUCCESSORS) -> None:
        """Raises ValueError if a release would come to follow itself."""
        self._stated, self._turns = stated, sorted(stated)
        self._ordered = lru_cache(maxsize=256)(self._order)
        for start in self._turns:
            passed = [start]
            while turn := self._next_turn(stated[passed[-1]]):
                if turn in passed:
                    ring = (f"{stated[r].line} follows {r}" for r in passed[passed.index(turn) :])
                    raise ValueError(f"{turn} would come after itself, as {' and '.join(ring)}")
                passed.append(turn)

    def successor(self, release: Release) -> Release:
        """Tracked or not."""
        return self._stated.get(release) or replace(release, minor=release.minor + 1)

    def is_older(self, release: Release, other: Release) -> bool:
        if release.product != other.product:
            return False
        start = self.successor(release)
        while turn := self._next_turn(start):
            if start <= other <= turn:
                return True
            start = self._stated[turn]
        return start <= other

    def in_order(self, releases: Iterable[Release]) -> list[Release]:
        """Each before all that follow it, and otherwise by number."""
        return list(self._ordered(frozenset(releases)))

    def newer(self, release: Release, among: Iterable[Release]) -> list[Release]:
        """The nearest first."""
        return self.in_order(each for each in among if self.is_older(release, each))

    def previous(self, release: Release, tracked: Iterable[Release]) -> Release | None:
        """The one to compare its builds with. For both 5.0 and 4.23, that is 4.22."""
        own = self.in_order(each for each in tracked if each.product == release.product)
        older = [each for each in own if self.is_older(each, release)]
        lower = [each for each in own if each < release and not self.is_older(release, each)]
        on_the_way = [each for each in older if not self._is_bypassed(each)]
        return next(reversed(on_the_way or older or lower), None)

    def _order(self, releases: frozenset[Release]) -> list[Release]:
        left, ordered = sorted(releases), []
        while left:
            ordered.append(next(r for r in left if not any(self.is_older(o, r) for o in left)))
            left.remove(ordered[-1])
        return ordered

    def _next_turn(self, release: Release) -> Release | None:
        """Counting up from this release, the first whose successor is stated."""
        index = bisect_left(self._turns, release)
        found = self._turns[index : index + 1]
        return found[0] if found and found[0].product == release.product else None

    def _is_bypassed(self, release: Release) -> bool:
        """It follows no release, since the one numbered before it goes on to another."""
        before = replace(release, minor=release.minor - 1)
        return before in self._stated and release not in self._stated.values()
