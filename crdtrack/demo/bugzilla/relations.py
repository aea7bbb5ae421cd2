"""Ties between bugs: dependencies and duplicates. Each changes the bugs at both ends."""

from crdtrack.demo.bugzilla.database import Edit
from crdtrack.demo.bugzilla.faults import Code, Fault
from crdtrack.demo.bugzilla.records import Bug

_OPPOSITE = {"depends_on": "blocks", "blocks": "depends_on"}


def set_dependencies(edit: Edit, bug: Bug, direction: str, others: set[int]) -> None:
    current: set[int] = getattr(bug, direction)
    for added in sorted(others - current):
        getattr(edit.open(added), _OPPOSITE[direction]).add(bug.id)
    for removed in current - others:
        getattr(edit.draft(removed), _OPPOSITE[direction]).discard(bug.id)
    setattr(bug, direction, others)
    if _depends_on_itself(edit, bug):
        raise Fault(Code.DEPENDENCY_LOOP, f"Bug {bug.id} would come to depend on itself.")


def mark_duplicate(edit: Edit, bug: Bug, original: Bug, comment: str, *, private: bool) -> None:
    ancestor: int | None = original.id
    while ancestor is not None:
        if ancestor == bug.id:
            raise Fault(Code.DUPLICATE_LOOP, f"Bug {bug.id} would become its own duplicate.")
        ancestor = edit.draft(ancestor).dupe_of
    bug.dupe_of = original.id
    # Bugzilla's own wording, because scripts match on it.
    notice = f"*** This bug has been marked as a duplicate of bug {original.id} ***"
    edit.comment(bug, f"{comment}\n\n{notice}", private=private)
    edit.comment(original, f"*** Bug {bug.id} has been marked as a duplicate of this bug. ***")


def _depends_on_itself(edit: Edit, bug: Bug) -> bool:
    reached: set[int] = set()
    frontier = set(bug.depends_on)
    while frontier:
        reached |= frontier
        frontier = {each for other in frontier for each in edit.draft(other).depends_on} - reached
    return bug.id in reached
