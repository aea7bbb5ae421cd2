"""Comments: finding ours again, and the moves made with them.

Bugzilla records neither the order of a bug's moves, nor which came with a comment. A comment and
a change share only an author and a time, to the second, and within a second the history is merged
by account and in no reliable order.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from operator import attrgetter

from crdtrack.model.bugs import Move
from crdtrack.trackers.text import postable

COMMENT_LIMIT = 65_535
_DUPLICATE_NOTICE = re.compile(r"marked as a duplicate of bug (\d+) \*\*\*\s*\Z")


@dataclass(frozen=True)
class Comment:
    number: int
    """Its place in the bug. The description is 0."""
    author: str
    at: datetime
    text: str
    private: bool


def first_with_marker(comments: Iterable[Comment], marker: str) -> Comment | None:
    """The first, because replies quote it. The marker `write-1` is not found in `write-12`."""
    whole_marker = re.compile(re.escape(postable(marker)) + r"(?!\w)")
    return next((comment for comment in comments if whole_marker.search(comment.text)), None)


def copies_with_marker(comments: Sequence[Comment], marker: str) -> list[Comment]:
    """The first, and those by the same account that have it as a line. A reply only quotes it."""
    first = first_with_marker(comments, marker)
    if first is None:
        return []
    later = (c for c in comments if c.number > first.number and c.author == first.author)
    return [first, *(c for c in later if postable(marker) in c.text.splitlines())]


def original_named_before(ours: Comment, comments: Iterable[Comment]) -> int | None:
    """The history does not say what a bug was a duplicate of. Only Bugzilla's notice does."""
    notices = (_DUPLICATE_NOTICE.search(c.text) for c in comments if c.number < ours.number)
    named = [int(notice[1]) for notice in notices if notice]
    return named[-1] if named else None


def oldest_first(moves: list[Move]) -> list[Move]:
    ordered: list[Move] = []
    for _second, together in groupby(sorted(moves, key=attrgetter("at")), attrgetter("at")):
        ordered += _in_line(list(together), ordered[-1].new if ordered else None)
    return ordered


def move_made_with(comment: Comment, comments: list[Comment], moves: list[Move]) -> Move | None:
    """Pair the author's comments and moves of that second, from the last backwards.

    With more comments than moves there is no telling which went without, so the spare ones get
    the first move: better to suspect that we overwrote someone than to miss it.
    """
    stamp = (comment.author, comment.at)
    candidates = [move for move in moves if (move.author, move.at) == stamp]
    if not candidates:
        return None
    later = sum((c.author, c.at) == stamp and c.number > comment.number for c in comments)
    return candidates[max(0, len(candidates) - 1 - later)]


def _in_line(moves: list[Move], status: str | None) -> list[Move]:
    """Each starting where the last ended, if they form a line. Otherwise as they were listed."""
    left_for_good = Counter(move.old for move in moves) - Counter(move.new for move in moves)
    start = next(iter(left_for_good), status or moves[0].old)
    unused = list(moves)
    path: list[Move] = []
    line: list[Move] = []
    # Hierholzer's walk: a dead end is the line's end, and round trips are fitted in before it.
    while True:
        here = path[-1].new if path else start
        if onward := next((move for move in unused if move.old == here), None):
            unused.remove(onward)
            path.append(onward)
        elif path:
            line.insert(0, path.pop())
        else:
            return moves if unused or left_for_good.total() > 1 else line
