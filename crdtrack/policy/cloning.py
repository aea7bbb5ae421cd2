"""Whether a release needs a clone, and where that goes in its family."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crdtrack.model.bugs import Bug, BugAccess
from crdtrack.model.families import BackportState
from crdtrack.model.releases import Release
from crdtrack.model.text import one_line
from crdtrack.policy.backports import Standing
from crdtrack.policy.clones import clone_header
from crdtrack.policy.families import Family

REOPENED = "Reopened"
"""A keyword that tells of one bug's past, and so is not copied."""
_LONGEST_COPY = 30_000


class Neighbours(NamedTuple):
    original: Bug
    depends_on: tuple[int, ...]
    blocks: tuple[int, ...]


def objection_to_cloning(
    family: Family, strangers: Sequence[int], standing: Standing
) -> str | None:
    if standing.state is not BackportState.MISSING:
        return f"it is {standing.state}. {standing.message}"
    if strangers:
        return f"bug {strangers[0]} cannot be read, and may be that clone. Look in Bugzilla."
    if standing.dependents:
        doubt = f"bug {standing.dependents[0].id} depends on this fix, and may be that clone."
        return f"{doubt} Link it if it is, or else clone in Bugzilla."
    for bug in family.members:
        if bug.access is BugAccess.READABLE and not (bug.targets or bug.resolution):
            return f"bug {bug.id} has no target release, and may be that clone. Set its target."
    return None


def neighbours(release: Release, placed: Iterable[tuple[Release, Bug]], lead: Bug) -> Neighbours:
    """A backport depends on the bug of the next newer release, and blocks that of the next older.

    `placed` holds the family's bugs by their target. `lead` is cloned if none has one.
    """
    own = [(at, b) for at, b in placed if b.access is BugAccess.READABLE and not b.duplicate_of]
    own.sort(key=lambda each: (each[0], each[1].id))
    newer = next((bug for at, bug in own if at > release), None)
    older = next((bug for at, bug in reversed(own) if at < release), None)
    # Bugzilla refuses a ring, as when an older release's bug was cloned for the newer one.
    may_block = older and not older.resolution and not (newer and newer.id not in older.depends_on)
    return Neighbours(
        original=newer or older or lead,
        depends_on=(newer.id,) if newer else (),
        blocks=(older.id,) if older and may_block else (),
    )


def describe(
    original: Bug, description: str, release: Release, evidence: Sequence[tuple[str, str]]
) -> str:
    """`evidence` is each failure's sentence with the command that reproduces it."""
    lines = [f"{one_line(message)}\n  $ {one_line(command)}" for message, command in evidence]
    ours = "\n".join([f"Cloned by crdtrack for {release.line}, which has the same fault:", *lines])
    return "\n\n".join(filter(None, (clone_header(original.id), description[:_LONGEST_COPY], ours)))
