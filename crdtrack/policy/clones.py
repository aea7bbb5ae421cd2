"""The signs that one bug is a clone of another."""

import re
from collections.abc import Iterable, Mapping

from crdtrack.model.bugs import LARGEST_BUG_ID, Bug

CLONE_PHRASE = "initially created as a clone of Bug #"
MOST_ANCESTORS = 50
MOST_DEPENDENCIES = 100
"""A bug with more gathers the work of others, and its lists are not followed."""

_HEADER = re.compile(
    rf"^[ \t]*\+\+\+ This bug was {CLONE_PHRASE}(\d{{1,10}}) \+\+\+",
    re.ASCII | re.IGNORECASE | re.MULTILINE,
)
_RELEASE_TAG = re.compile(r"[\[(][^\[\]()]*\d\.\d[^\[\]()]*[\])]|^v?\d+\.\d[\w.]*:")


def clone_header(parent: int) -> str:
    return f"+++ This bug was {CLONE_PHRASE}{parent} +++"


def ancestors_in(description: str) -> tuple[int, ...]:
    """Nearest first. A header that is quoted, or part of a sentence, is none."""
    numbers = dict.fromkeys(map(int, _HEADER.findall(description)))
    return tuple(number for number in numbers if 1 <= number <= LARGEST_BUG_ID)[:MOST_ANCESTORS]


def component_of(bug: Bug) -> str:
    """In full. Empty for a bug that we never could read."""
    return " / ".join(filter(None, (bug.product, bug.component, bug.sub_component)))


def dependencies(bug: Bug) -> tuple[int, ...]:
    """In both directions."""
    listed = (*bug.depends_on, *bug.blocks)
    return listed if len(listed) <= MOST_DEPENDENCIES else ()


def parents(bug: Bug, ancestors: Iterable[int]) -> list[int]:
    """Those that it says it was cloned from, nearest first."""
    return [each for each in dict.fromkeys((bug.clone_of, *ancestors)) if each and each != bug.id]


def namesakes(bug: Bug, bugs: Mapping[int, Bug]) -> list[int]:
    """A dependency shows a clone only if the summaries agree, tags such as [4.1.z] aside."""
    others = (bugs[each] for each in dependencies(bug) if each in bugs)
    alike = (o for o in others if o.summary == bug.summary or _title(o) == _title(bug))
    return [other.id for other in alike if component_of(other) == component_of(bug)]


def _title(bug: Bug) -> list[str]:
    return (_RELEASE_TAG.sub(" ", bug.summary).strip() or bug.summary).casefold().split()
