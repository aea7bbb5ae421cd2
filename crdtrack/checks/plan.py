"""Which checks judge which CRDs, for the command line and the service alike."""

from collections import defaultdict
from collections.abc import Iterable

from crdtrack.checks.base import Check
from crdtrack.model.results import Variant
from crdtrack.model.variants import uncovered
from crdtrack.schema.crd import Crd


def applies(check: Check, crd_name: str, *, absent: bool) -> bool:
    return check.only_crd in (None, crd_name) and (check.judges_absence or not absent)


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
