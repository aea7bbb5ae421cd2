"""A folder that is known to hold bundles, by package and version."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crdtrack.sources import files
from crdtrack.sources.olm.bundles import Bundle
from crdtrack.sources.olm.trees import Placed, Tree

UNKNOWN_PACKAGE = "unknown"


class LocatedBundle(NamedTuple):
    bundle: Bundle
    target: str
    declared_package: str | None


def bundles_at(folder: Path) -> list[LocatedBundle]:
    """No two of one package have the same version."""
    tree = Tree(files.read_folder(folder).files, files.prefix_of(folder))
    rivals: dict[tuple[str, str], list[Placed]] = defaultdict(list)
    for placed in tree.every():
        rivals[placed.bundle.package or UNKNOWN_PACKAGE, placed.bundle.version].append(placed)
    located = []
    for (package, version), same in rivals.items():
        placed = same[0]
        bundle = placed.bundle if len(same) == 1 else _one_of([each.bundle for each in same])
        choice = f"#{package}@{version}"
        if len(same) > 1 or bundle.problem:
            target = f"{folder}{choice}"
        else:
            target = f"{folder / placed.home}{'' if tree.is_all_of_its_home(placed) else choice}"
        declared = bundle.package if placed.names_its_package and not bundle.problem else None
        located.append(LocatedBundle(bundle, target, declared))
    return located


def _one_of(bundles: list[Bundle]) -> Bundle:
    """Copies count once. Rivals make the version unreadable: either could be the one that ships."""
    first = bundles[0]
    other = next((each for each in bundles if each.digest != first.digest), None)
    if other is None:
        return first
    if broken := next((each for each in bundles if each.problem), None):
        return broken
    problem = f"another bundle has version {first.version} too: {other.path}"
    return replace(first, owned=(), problem=problem)
