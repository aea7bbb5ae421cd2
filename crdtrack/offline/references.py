"""The other side of a comparison: what a CRD is compared with, and which CRDs are gone."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

from crdtrack.checks.plan import absent_crds
from crdtrack.model.results import Variant
from crdtrack.model.variants import cover, overlap
from crdtrack.offline.loaded import Loaded, LoadedCrd, Problem, hiding
from crdtrack.schema.crd import Crd


class OtherSide:
    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded
        self._by_name: dict[str, list[LoadedCrd]] = defaultdict(list)
        for each in loaded.crds:
            self._by_name[each.crd.name].append(each)

    def counterparts(self, subject: LoadedCrd) -> list[LoadedCrd]:
        """Every variant of this name.

        A source tree repeats a CRD, in `config`, `bundle` and `dist`, or once for each release.
        Each copy is then compared with the one whose path ends most like its own.
        """
        namesakes = self._by_name.get(subject.crd.name, [])
        if self.loaded.image:
            return namesakes
        likeness = [_likeness(subject.file, each.file) for each in namesakes]
        best: dict[Variant, int] = defaultdict(int)
        for each, score in zip(namesakes, likeness, strict=True):
            best[each.crd.variant] = max(best[each.crd.variant], score)
        return [
            each
            for each, score in zip(namesakes, likeness, strict=True)
            if score == best[each.crd.variant]
        ]

    def obscured_by(self, crd: Crd) -> Problem | None:
        """An unreadable file that could hold a counterpart which the others do not supply."""
        problem = hiding(crd.name, self.loaded.problems)
        variants = [each.crd.variant for each in self._by_name.get(crd.name, [])]
        return problem if problem and not cover(variants, [crd.variant]) else None

    def absent_from(self, present: Sequence[LoadedCrd]) -> list[LoadedCrd]:
        """A placeholder for each CRD or variant that only this side has, in its old file."""
        placeholders = absent_crds(_identities(present), _identities(self.loaded.crds))
        return [self._former(crd)._replace(crd=crd) for crd in placeholders]

    def outgrows(self, targets: Sequence[Loaded]) -> bool:
        """Whether the targets are one file out of many, so that what they lack is not gone.

        A file that gathers the CRDs of several files, as `kustomize build` does, is a whole.
        """
        if len(targets) > 1 or not targets[0].is_one_file:
            return False
        if self.loaded.image:
            return True
        names = {each.crd.name for each in targets[0].crds} & self._by_name.keys()
        files = {each.file for name in names for each in self._by_name[name]}
        is_gathered = len(names) > 1 and len(files) > 1
        return len({each.file for each in self.loaded.crds}) > 1 and not is_gathered

    def _former(self, placeholder: Crd) -> LoadedCrd:
        namesakes = self._by_name[placeholder.name]
        return next(each for each in namesakes if overlap(each.crd.variant, placeholder.variant))


def _identities(crds: Sequence[LoadedCrd]) -> list[tuple[str, Variant]]:
    return [(each.crd.name, each.crd.variant) for each in crds]


def _likeness(path: str, other: str) -> int:
    """How many names the two paths share at their end."""
    backwards = [re.split("[/:]", each)[::-1] for each in (path, other)]
    return len(posixpath.commonprefix(backwards))
