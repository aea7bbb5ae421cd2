"""The other side of a comparison: what a CRD is compared with, and which CRDs are gone."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, combinations, islice, takewhile
from operator import eq

from crdtrack.checks.base import absent_crds, group_of
from crdtrack.model.results import Variant, cover, overlap
from crdtrack.offline.loaded import Loaded, LoadedCrd, Problem, by_name, hiding
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at
from crdtrack.schema.payloads import Conditions

_MOST_GATE_CHOICES = 1024


class OtherSide:
    def __init__(self, loaded: Loaded) -> None:
        self.loaded = loaded
        self._by_name = by_name(loaded.crds)

    def counterparts(self, subject: LoadedCrd) -> list[LoadedCrd]:
        """Every variant of this name.

        A source tree repeats a CRD, in `config`, `bundle` and `dist`, or once for each release.
        Each copy is then compared with the one whose path ends most like its own.
        """
        namesakes = [
            each
            for each in self._by_name.get(subject.crd.name, [])
            if any(old and new for old, new in _cases([each], [subject]))
        ]
        if self.loaded.image or len(set(map(_scope, namesakes))) == len(namesakes):
            return namesakes
        likeness = [_kinship(subject, each) for each in namesakes]
        best: dict[tuple[Variant, Conditions], tuple[int, ...]] = defaultdict(tuple)
        for each, score in zip(namesakes, likeness, strict=True):
            best[_scope(each)] = max(best[_scope(each)], score)
        return [
            each
            for each, score in zip(namesakes, likeness, strict=True)
            if score == best[_scope(each)]
        ]

    def obscured_by(self, crd: Crd) -> Problem | None:
        """An unreadable file that could hold a counterpart which the others do not supply."""
        problem = hiding(crd.name, self.loaded.problems)
        variants = [each.crd.variant for each in self._by_name.get(crd.name, [])]
        return problem if problem and not cover(variants, [crd.variant]) else None

    def absent_from(self, targets: Sequence[Loaded], named: Collection[str]) -> list[LoadedCrd]:
        """A placeholder for each CRD or variant that only this side has, in its old file.

        A cluster has other operators' CRDs too. Those count only if they are `named`.
        """
        present = [each for target in targets for each in target.crds]
        groups = {group_of(each.crd.name) for each in present}
        is_shared = _is_installed(self.loaded) and not any(map(_is_installed, targets))
        new: dict[str, list[LoadedCrd]] = defaultdict(list)
        builds_crds = any(each.kustomizations for each in (*present, *self.loaded.crds))
        for each in present:
            # A file that its kustomization no longer lists is no longer shipped.
            was_unlisted = any(old.is_unlisted for old in self._by_name.get(each.crd.name, ()))
            if was_unlisted or not (each.is_unlisted and builds_crds):
                new[each.crd.name].append(each)
        placeholders = {
            (name, crd.variant): crd
            for name, old in sorted(self._by_name.items())
            if not is_shared or group_of(name) in groups or name in named
            for before, after in _cases(_settled(old, by=new[name]), new[name])
            for crd in absent_crds(_identities(after), _identities(before))
        }
        return [self._former(crd)._replace(crd=crd) for crd in placeholders.values()]

    def outgrows(self, targets: Sequence[Loaded]) -> bool:
        """Whether the targets are one file out of many, so that what they lack is not gone.

        A file that gathers the CRDs of several files, as `kustomize build` does, is a whole.
        """
        targets = [each for each in targets if each.entries or not each.gates] or targets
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


def _is_installed(side: Loaded) -> bool:
    """It is a cluster, or what `kubectl get crd` printed of one."""
    uids = [value_at(each.crd.document, "metadata", "uid") for each in side.crds]
    return side.cluster is not None or (bool(uids) and all(uids))


def _scope(loaded: LoadedCrd) -> tuple[Variant, Conditions]:
    return loaded.crd.variant, loaded.payload.undecided(loaded.crd)


def _settled(old: Sequence[LoadedCrd], by: Sequence[LoadedCrd]) -> list[LoadedCrd]:
    """A side without FeatureGate manifests is taken to have the gates of the other."""
    settled = []
    for each in old:
        gates = each.payload.undecided(each.crd).gates
        variants = by[0].payload.where(gates, each.crd.variant) if gates and by else None
        if variants is None:
            settled.append(each)
        else:
            settled += [each._replace(crd=each.crd.in_variant(variant)) for variant in variants]
    return settled


def _cases(
    old: Sequence[LoadedCrd], new: Sequence[LoadedCrd]
) -> Iterator[tuple[list[LoadedCrd], list[LoadedCrd]]]:
    """The files that each side applies, for each way in which undecided conditions could turn out.

    A folder has no major version, and often no FeatureGate manifests.
    """
    both = [*old, *new]
    undecided = [each.payload.undecided(each.crd) for each in both]
    if not any(each.gates or each.majors for each in undecided):
        yield list(old), list(new)
        return
    gates = sorted({gate.removeprefix("-") for each in undecided for gate in each.gates})
    named = {int(n) for each in undecided for n in re.findall("[0-9]{1,19}", ",".join(each.majors))}
    known = {each.payload.major for each in both if each.payload.major is not None}
    majors = sorted(known or {*named, max(named, default=0) + 1}) if named else [None]
    choices = chain.from_iterable(combinations(gates, size) for size in range(len(gates) + 1))

    def is_applied(loaded: LoadedCrd, enabled: Sequence[str], major: int | None) -> bool:
        asked = Conditions.of(loaded.crd.annotations)
        # Gates that one side has settled must still agree with those that the other has not.
        asked = asked._replace(gates=tuple(g for g in asked.gates if g.removeprefix("-") in gates))
        return asked.allow_gates(enabled) and (major is None or asked.allow_major(major))

    for enabled in islice(choices, _MOST_GATE_CHOICES):
        for major in majors:
            before, after = (
                [c for c in side if is_applied(c, enabled, major)] for side in (old, new)
            )
            yield before, after


def _identities(crds: Sequence[LoadedCrd]) -> list[tuple[str, Variant]]:
    return [(each.crd.name, each.crd.variant) for each in crds]


def _kinship(new: LoadedCrd, old: LoadedCrd) -> tuple[int, ...]:
    """Overlays can make several CRDs of one file."""
    overlays = (_likeness(a, b) for a in new.kustomizations for b in old.kustomizations)
    return _likeness(new.file, old.file), max(overlays, default=0)


def _likeness(path: str, other: str) -> int:
    """How many names the two paths share at their end."""
    backwards = [reversed(each.replace(":", "/").split("/")) for each in (path, other)]
    return sum(takewhile(bool, map(eq, *backwards)))
