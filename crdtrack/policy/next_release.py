"""What a backport waits for, so that an upgrade does not bring its fault back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from crdtrack.model.bugs import Bug, BugAccess, Link
from crdtrack.model.releases import Release, release_after
from crdtrack.policy.families import Family, Kinship
from crdtrack.policy.inheritance import survivor


class NextRelease(NamedTuple):
    bugs: list[int]
    """Never a duplicate, but its survivor. One that cannot be read only may be what it awaits."""
    skipped: list[Release]
    """Newer releases that the fix passed over: only their builds can answer for them."""


def next_release(
    kinship: Kinship, bug: Bug, tracked: Collection[Release], links: Mapping[int, Sequence[Link]]
) -> NextRelease:
    """The fix's bugs in the nearest newer release that has any, and all blockers up to there."""
    if bug.access is not BugAccess.READABLE or not kinship.releases(bug):
        return NextRelease([], [])
    own = max(kinship.releases(bug))
    family = Family((*kinship.family(bug.id).members, *_filed_by_hand(kinship, bug, links)))
    strangers = kinship.strangers(family)
    known = [*family.members, *(kinship.bugs[i] for i in strangers if i in kinship.bugs)]
    targeted = {release for each in known for release in kinship.releases(each)}

    newer = sorted(r for r in {*tracked, *targeted} if r.product == own.product and r > own)
    skipped = []
    for release in newer or [Release(own.product, own.major, own.minor + 1)]:
        if found := _bugs_for(kinship, family, bug, release):
            break
        if release in targeted or release_after(release, targeted):
            skipped.append(release)
        if not release_after(release, targeted):
            break
    return NextRelease(sorted({*found, *_blockers(kinship, bug, own, release)}), skipped)


def _bugs_for(kinship: Kinship, family: Family, bug: Bug, release: Release) -> list[int]:
    found = kinship.targeting(family, release)
    guesses = kinship.strangers_for(family, release)
    if found:
        # A clone copies its parent's dependencies, so only those that it added are in doubt.
        added = set(bug.depends_on).difference(*(each.depends_on for each in found))
        placed = {i for i in guesses if i in kinship.bugs and kinship.releases(kinship.bugs[i])}
        guesses = [each for each in guesses if each in added or each in placed]
    return [*(each.id for each in found), *guesses]


def _blockers(kinship: Kinship, bug: Bug, own: Release, last: Release) -> Iterator[int]:
    """Whatever it depends on in those releases counts, be it a clone or not."""

    def is_between(other: Bug) -> bool:
        return any(own < release <= last for release in kinship.releases(other))

    for blocker in (kinship.bugs[each] for each in bug.depends_on if each in kinship.bugs):
        if not is_between(blocker):
            continue
        end = survivor(blocker, kinship.bugs)
        if end.duplicate_of or is_between(end) or end.access is not BugAccess.READABLE:
            yield end.duplicate_of or end.id


def _filed_by_hand(kinship: Kinship, bug: Bug, links: Mapping[int, Sequence[Link]]) -> list[Bug]:
    """What it depends on and shares a link with is the same fix, even if nothing was cloned."""

    def faults(bug_id: int) -> set[tuple[str, str, str]]:
        return {(link.crd, link.check, link.path) for link in links.get(bug_id, ())}

    shared = (each for each in bug.depends_on if faults(each) & faults(bug.id))
    return [member for family in kinship.families(shared) for member in family.members]
