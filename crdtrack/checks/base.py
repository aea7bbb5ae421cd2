"""What a check is, which CRDs it judges, and how checks share their work on one CRD."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from enum import StrEnum
from functools import lru_cache, wraps
from typing import Any, NamedTuple, TypeVar, cast

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Judgement, Variant, uncovered
from crdtrack.schema.crd import Crd
from crdtrack.schema.payloads import Payload

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Reference(StrEnum):
    """The other side of a check that compares, named as the option that gives it."""

    AGAINST = "against"
    DECLARED = "declared"


class CheckInput(NamedTuple):
    crd: Crd
    kubernetes: KubernetesVersion
    kubernetes_assumed: bool = False
    """Nobody stated the version: it is the default for a plain file. Never true of a build."""
    references: tuple[Crd, ...] = ()
    """Every variant of the CRD of this name on the other side."""
    is_plain_file: bool = True
    """People install it with kubectl. The installer of an image or bundle replaces a whole CRD."""
    neighbours: tuple[Crd, ...] = ()
    """The CRDs that are installed with it and claim one of its names."""
    payload: Payload = Payload()
    """Which feature gates the CRD's build turns on, as far as it says."""


class Check(NamedTuple):
    name: str
    version: int
    """Raise it when any CRD would be judged otherwise, so that stored results are redone."""
    summary: str
    behaviour: Callable[[KubernetesVersion], str]
    """A short key. Kubernetes versions that share it give identical judgements of every CRD."""
    judge: Callable[[CheckInput], Judgement]
    """Pure, and never raises, whatever the CRD holds."""
    reference: Reference | None = None
    judges_absence: bool = False
    """It is also given a placeholder for each CRD that only the reference has."""
    needs_neighbours: bool = False
    """Its judgement also depends on the other CRDs of the target or build."""
    only_crd: str | None = None
    settings: str = ""
    """A key for whatever else configures it, such as an expectation's text."""


def applies(check: Check, crd_name: str, *, absent: bool) -> bool:
    return check.only_crd in (None, crd_name) and (check.judges_absence or not absent)


def group_of(crd_name: str) -> str:
    return crd_name.partition(".")[2]


def absent_crds(
    present: Iterable[tuple[str, Variant]], expected: Iterable[tuple[str, Variant]]
) -> list[Crd]:
    """A placeholder for each CRD, or variant of one, that only the reference has."""
    have, want = _by_name(present), _by_name(expected)
    return [
        Crd.absent(name, variant)
        for name in sorted(want)
        for variant in uncovered(have[name], want[name])
    ]


def _by_name(crds: Iterable[tuple[str, Variant]]) -> dict[str, list[Variant]]:
    variants = defaultdict(list)
    for name, variant in crds:
        variants[name].append(variant)
    return variants


class _Same:
    """A key that stands for one very object. Holding that keeps its id from being reused."""

    def __init__(self, subject: object) -> None:
        self.subject = subject

    def __hash__(self) -> int:
        return id(self.subject)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.subject is self.subject


def remember_last(number: int) -> Callable[[_Function], _Function]:
    """Cache a pure function of an unhashable first argument. Nobody may change it or the answer."""

    def decorate(function: _Function) -> _Function:
        @lru_cache(maxsize=number)
        def cached(same: _Same, *rest: Hashable) -> Any:
            return function(same.subject, *rest)

        @wraps(function)
        def recall(subject: object, *rest: Hashable) -> Any:
            return cached(_Same(subject), *rest)

        return cast("_Function", recall)

    return decorate
