"""Sorting bugs into families.

Bug 100 is fixed in 4.3, and bug 101 is its clone for 4.2: they are one family. A family holds the
clones within one component, and the bugs that their duplicates were closed for.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from crdtrack.model.bugs import Bug, BugAccess, BugId
from crdtrack.model.releases import Release, Succession

MOST_DEPENDENCIES = 100
"""A bug with more gathers the work of others, and its lists are not followed."""
_RELEASE_TAG = re.compile(r"[\[(][^\[\]()]*\d\.\d[^\[\]()]*[\])]|^v?\d+\.\d[\w.]*:")


@dataclass(frozen=True)
class BugLocation:
    """Where a bug was filed. It is remembered, so that a bug that turns private leaves no hole."""

    product: str
    component: str
    sub_component: str
    targets: tuple[str, ...]


def component_of(bug: Bug) -> str:
    """In full. Empty for a bug that we never could read."""
    return " / ".join(filter(None, (bug.product, bug.component, bug.sub_component)))


def dependencies(bug: Bug) -> tuple[BugId, ...]:
    """In both directions."""
    listed = (*bug.depends_on, *bug.blocks)
    return listed if len(listed) <= MOST_DEPENDENCIES else ()


def parents(bug: Bug, ancestors: Iterable[BugId]) -> list[BugId]:
    """Those that it says it was cloned from, nearest first."""
    return [each for each in dict.fromkeys((bug.clone_of, *ancestors)) if each and each != bug.id]


def namesakes(bug: Bug, bugs: Mapping[BugId, Bug]) -> list[BugId]:
    """Its dependencies with the same component and summary, tags such as [4.1.z] aside."""
    others = (bugs[each] for each in dependencies(bug) if each in bugs)
    alike = (o for o in others if o.summary == bug.summary or _title(o) == _title(bug))
    return [other.id for other in alike if component_of(other) == component_of(bug)]


def _title(bug: Bug) -> list[str]:
    return (_RELEASE_TAG.sub(" ", bug.summary).strip() or bug.summary).casefold().split()


@dataclass(frozen=True)
class Family:
    members: tuple[Bug, ...]
    """By number."""

    @cached_property
    def ids(self) -> list[BugId]:
        return [bug.id for bug in self.members]

    @property
    def first(self) -> BugId:
        return self.members[0].id


class RelatedBugs:
    """Whole families, and the bugs that their members name.

    A bug that can no longer be read has the product, component and targets that it last had.
    """

    def __init__(
        self,
        bugs: Mapping[BugId, Bug],
        ancestors: Mapping[BugId, Sequence[BugId]],
        releases: Mapping[BugId, Collection[Release]],
        succession: Succession,
    ) -> None:
        self.succession = succession
        self.bugs, self._ancestors, self._releases = bugs, ancestors, releases
        self._components = {bug.id: component_of(bug) for bug in bugs.values()}
        # Clones of a common ancestor belong together even if that one is in another component.
        clans = _groups(bugs, self._clone_ties())
        first_of: dict[tuple[BugId, str], BugId] = {}
        copies = [
            (bug_id, first_of.setdefault((clans[bug_id][0], component), bug_id))
            for bug_id, component in self._components.items()
            if component
        ]
        duplicates = [(b.id, b.duplicate_of) for b in bugs.values() if b.duplicate_of in bugs]
        self._clones = _groups(bugs, copies)
        self._families = _groups(bugs, [*copies, *((a, b) for a, b in duplicates if b)])

    def family(self, bug_id: BugId) -> Family:
        return Family(tuple(self.bugs[each] for each in self._families[bug_id]))

    def families(self, bug_ids: Iterable[BugId]) -> list[Family]:
        firsts = {self._families[each][0] for each in bug_ids if each in self.bugs}
        return [self.family(first) for first in sorted(firsts)]

    def releases(self, bug: Bug) -> Collection[Release]:
        """Those that it targets, tracked or not."""
        return self._releases.get(bug.id, ())

    def backports(self, bug: Bug) -> list[Bug]:
        """Its copies for other releases, whichever was cloned from which.

        A clone within one release and component splits the work, so the search ends there.
        Bugs with no target, in other components, or never read, are only passed through.
        """
        own = self._releases_beside(bug, bug.id)
        reached, new = set(), {(bug.id, own)}
        while new:
            reached |= new
            steps = ((other, last) for each, last in new for other in self._neighbours[each])
            new = {
                (other, place or last)
                for other, last in steps
                if not (place := self._releases_beside(bug, other)) or place not in (own, last)
            } - reached
        found = {each for each, _ in reached if each != bug.id and self._releases_beside(bug, each)}
        return [self.bugs[each] for each in sorted(found)]

    def may_be_backport(self, bug: Bug, other: Bug) -> bool:
        """Whether a bug that cannot be read may hide a tie between the two."""
        if not component_of(bug):
            return True
        if self._releases_beside(bug, other.id) in (
            frozenset(),
            self._releases_beside(bug, bug.id),
        ):
            return False
        is_hidden = any(each.access is not BugAccess.READABLE for each in (bug, other))
        return is_hidden or all(self.unreadable_bugs(self.family(each.id)) for each in (bug, other))

    def split_off(self, linked: Collection[Bug]) -> set[BugId]:
        """The clones of these bugs that split off other work, and so are not their backports."""
        clones = {each for bug in linked for each in self._clones[bug.id]}
        others = {each for each in clones if self._releases.get(each)} - {bug.id for bug in linked}
        return others and others - {each.id for bug in linked for each in self.backports(bug)}

    def targeting(self, family: Family, release: Release) -> list[Bug]:
        """The members that target `release`, leaving out duplicates."""
        return [b for b in family.members if release in self.releases(b) and not b.duplicate_of]

    def dependents(self, family: Family, release: Release) -> list[Bug]:
        """Bugs for `release` that are no members, but depend on one of their own component."""
        found = {
            other.id: other
            for bug in family.members
            for other in self._dependents.get(bug.id, ())
            if other.id not in family.ids and release in self.releases(other)
        }
        return [found[each] for each in sorted(found)]

    def looks_like_backport(self, family: Family, dependent: Bug) -> bool:
        """Whether it depends on a member for a newer release, and on nothing outside the family.

        It must not be a clone of another bug either.
        """
        needs = set(dependent.depends_on)
        shared = {each for bug in family.members for each in (bug.id, *bug.depends_on)}
        newer = (r for bug in family.members if bug.id in needs for r in self.releases(bug))
        own = self.releases(dependent)
        is_older = any(all(self.succession.is_older(each, r) for each in own) for r in newer)
        return is_older and needs <= shared and not self.parents(dependent)

    def unreadable_bugs(self, family: Family) -> list[BugId]:
        """The bugs that members name, and that could be members if we could read them."""
        return sorted({other for _, other in self._unreadable_pairs(family)})

    def unreadable_bugs_for(self, family: Family, release: Release) -> list[BugId]:
        pairs = self._unreadable_pairs(family)
        return sorted({other for bug, other in pairs if self._may_be_for(release, bug, other)})

    def named_by(self, bug: Bug) -> list[BugId]:
        """The bugs that must be read to tell which of them are its relatives."""
        named = (*dependencies(bug), *bug.clones, *self.parents(bug), bug.duplicate_of)
        return [each for each in named if each]

    def parents(self, bug: Bug) -> list[BugId]:
        return parents(bug, self._ancestors.get(bug.id, ()))

    def _releases_beside(self, bug: Bug, other: BugId) -> frozenset[Release]:
        """The releases of `other`, if it is in the component of `bug`."""
        is_alike = self._components.get(other) == self._components[bug.id]
        return frozenset(self._releases.get(other, ()) if is_alike else ())

    @cached_property
    def _neighbours(self) -> dict[BugId, set[BugId]]:
        """Each bug's nearest parent and its own clones. In a stack, each is a clone of the next."""
        stated = [
            tie for bug in self.bugs.values() for tie in pairwise((bug.id, *self.parents(bug)))
        ]
        # A clone copies its parent's dependencies, so these only tell what the headers do not.
        clans = _groups(self.bugs, stated)
        guessed = (
            (bug.id, other)
            for bug in self.bugs.values()
            for other in namesakes(bug, self.bugs)
            if clans[other][0] != clans[bug.id][0]
        )
        return _both_ways([*stated, *guessed])

    @cached_property
    def _dependents(self) -> dict[BugId, list[Bug]]:
        """For each bug, the readable ones of its component that depend on it, duplicates aside."""
        found = defaultdict(list)
        for bug in self.bugs.values():
            for other in (self.bugs[each] for each in dependencies(bug) if each in self.bugs):
                depends = other.id in bug.blocks or bug.id in other.depends_on
                is_live = other.access is BugAccess.READABLE and not other.duplicate_of
                if depends and is_live and self._releases_beside(bug, other.id):
                    found[bug.id].append(other)
        return found

    @cached_property
    def _unseen(self) -> dict[BugId, list[BugId]]:
        """For each bug, the unreadable bugs that it names and that may be in its component."""
        found = defaultdict(list)
        for bug in self.bugs.values():
            named = (*dependencies(bug), *bug.clones, *self.parents(bug)[:1], bug.duplicate_of)
            for other_id in set(filter(None, named)):
                other = self.bugs.get(other_id)
                hidden = not other or other.access in (BugAccess.PRIVATE, BugAccess.UNREADABLE)
                component = self._components.get(other_id, "")
                if hidden and component in ("", self._components[bug.id]):
                    found[bug.id].append(other_id)
        return found

    def _clone_ties(self) -> Iterator[tuple[BugId, BugId]]:
        for bug in self.bugs.values():
            for other in (*self.parents(bug), *namesakes(bug, self.bugs)):
                yield bug.id, other

    def _unreadable_pairs(self, family: Family) -> Iterator[tuple[Bug, BugId]]:
        return ((bug, other) for bug in family.members for other in self._unseen.get(bug.id, ()))

    def _may_be_for(self, release: Release, bug: Bug, other: BugId) -> bool:
        """Whether `other`, which cannot be read, may target `release`.

        A backport depends on the newer release's bug, and is usually cloned from it.
        """
        if last_known := self._releases.get(other):
            return release in last_known
        own = self.releases(bug)
        if not own:
            return True
        if other == bug.duplicate_of:
            return release in own
        if other in (*bug.blocks, *bug.clones):
            return any(self.succession.is_older(release, each) for each in own)
        return any(self.succession.is_older(each, release) for each in own)


def _both_ways(ties: Iterable[tuple[BugId, BugId]]) -> dict[BugId, set[BugId]]:
    tied: dict[BugId, set[BugId]] = defaultdict(set)
    for one, other in ties:
        tied[one].add(other)
        tied[other].add(one)
    return tied


def _groups(ids: Iterable[BugId], ties: Iterable[tuple[BugId, BugId]]) -> dict[BugId, list[BugId]]:
    """For each of `ids`, all that it is tied to through any chain, and itself, in order."""
    tied = _both_ways(ties)
    groups: dict[BugId, list[BugId]] = {}
    for start in ids:
        if start not in groups:
            group, new = {start}, {start}
            while new := {other for each in new for other in tied[each]} - group:
                group |= new
            groups |= dict.fromkeys(group, sorted(group))
    return groups
