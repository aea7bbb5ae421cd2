"""Every change between the CRDs of two targets, with no config and no database."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from crdtrack.checks.compatibility import MAX_WITNESSES, Comparer, Difference, Incomparable, merged
from crdtrack.checks.compatibility.changes import Change, Impact
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.text import one_line
from crdtrack.offline.loaded import Loaded, LoadedCrd, hiding, name_of, suggestion
from crdtrack.offline.loading import Loader
from crdtrack.offline.references import OtherSide
from crdtrack.sources.access import RegistryAccess

_ADDED = Change("crd-added", Impact.COMPATIBLE, "The CRD was added.")


class CrdChange(NamedTuple):
    """One change to a CRD, however many of its files have it."""

    crd: str
    files: tuple[str, ...]
    """The new files; for a CRD that is gone, the old ones."""
    difference: Difference


@dataclass
class Diff:
    entries: list[CrdChange] = field(default_factory=list)
    """Worst first, then by CRD."""
    compared: int = 0
    """How many CRDs, by name."""
    problems: list[str] = field(default_factory=list)
    """What could not be read or compared."""

    @property
    def breaks(self) -> bool:
        return any(entry.difference.is_error for entry in self.entries)

    def witnesses(self) -> Iterator[dict[str, Any] | None]:
        """One for each entry. They are searched for only now."""
        seen: Counter[str] = Counter()
        for entry in self.entries:
            seen[entry.crd] += 1
            wanted = seen[entry.crd] <= MAX_WITNESSES
            yield entry.difference.change.find_witness() if wanted else None

    def as_json(self) -> dict[str, Any]:
        changes = list(map(_as_json, self.entries, self.witnesses()))
        return {"changes": changes, "compared": self.compared, "problems": self.problems}


def diff_targets(
    old: str,
    new: str,
    note: Callable[[str], None],
    *,
    crds: Sequence[str] = (),
    kubernetes: KubernetesVersion | None = None,
    access: RegistryAccess | None = None,
    exclude: Sequence[str] = (),
) -> Diff:
    """Naming no `crds` means all of them. `note` is told what concerns the whole run."""
    if old == new == "-":
        raise BadInput("only one of OLD and NEW can be standard input")
    # One loader parses a file that is the same on both sides only once.
    loader = Loader(kubernetes, access, exclude)
    after = loader.load(new)
    for text in dict.fromkeys(after.notes):
        note(text)
    if not after.entries:
        raise NotFound(f"there is no CustomResourceDefinition in {name_of([new])}")
    before = loader.load_base(old)
    for text in dict.fromkeys(each for each in before.notes if each not in after.notes):
        note(text)
    diff = Diff()
    diff.problems += dict.fromkeys(map(str, before.problems + after.problems))
    base = OtherSide(before)
    subjects = after.crds + _gone(base, after, note)
    by_name: dict[str, list[LoadedCrd]] = {}
    for subject in subjects:
        by_name.setdefault(subject.crd.name, []).append(subject)
    for name in crds:
        if name not in by_name and not hiding(name, after.problems):
            hint = suggestion(name, set(by_name))
            raise NotFound(f"there is no CRD named {name!r} in {name_of([new])}{hint}")
    for name in sorted(by_name.keys() & crds if crds else by_name):
        _compare(name, by_name[name], base, diff, Comparer(by_kubectl=not after.image))
    diff.entries.sort(key=lambda entry: entry.difference.rank)
    return diff


def _gone(base: OtherSide, after: Loaded, note: Callable[[str], None]) -> list[LoadedCrd]:
    gone = [
        each for each in base.absent_from(after.crds) if not hiding(each.crd.name, after.problems)
    ]
    if gone and base.outgrows([after]):
        note("NEW is one file out of several, so the CRDs that it lacks are left out")
        return []
    return gone


def _compare(
    name: str, subjects: list[LoadedCrd], base: OtherSide, diff: Diff, comparer: Comparer
) -> None:
    found: dict[Change, list[tuple[str, Difference]]] = {}
    judged = False
    for subject in subjects:
        references = [each.crd for each in base.counterparts(subject)]
        try:
            differences = comparer.compare(subject.crd, references, subject.kubernetes)
        except Incomparable as error:
            diff.problems.append(one_line(f"{subject.file}: {name}: {error}"))
            continue
        if differences is None:
            if base.obscured_by(subject.crd):
                continue
            differences = [Difference(_ADDED, (subject.crd.variant,), everywhere=True)]
        judged = True
        for difference in differences:
            found.setdefault(difference.change, []).append((subject.file, difference))
    diff.compared += judged
    for parts in found.values():
        whole = replace(
            parts[0][1],
            variants=merged([variant for _, part in parts for variant in part.variants]),
            everywhere=len(parts) == len(subjects) and all(part.everywhere for _, part in parts),
        )
        diff.entries.append(CrdChange(name, tuple(dict.fromkeys(file for file, _ in parts)), whole))


def _as_json(entry: CrdChange, witness: dict[str, Any] | None) -> dict[str, Any]:
    difference, change = entry.difference, entry.difference.change
    return {
        "crd": entry.crd,
        "files": list(entry.files),
        "variants": [
            {"feature_sets": list(each.feature_sets), "profiles": list(each.profiles)}
            for each in difference.variants
        ],
        "impact": change.impact.value,
        "severity": difference.severity,
        "rule": change.rule,
        "message": change.message,
        "path": change.path,
        "field": change.field,
        "witness": witness,
    }
