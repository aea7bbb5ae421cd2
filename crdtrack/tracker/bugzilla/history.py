"""The order of a bug's moves, and which of them came with a comment.

Bugzilla records neither. A comment and a change share only an author and a time, to the second,
and within a second the history is merged by account and in no reliable order.
"""

from collections import Counter
from itertools import groupby
from operator import attrgetter

from crdtrack.model.bugs import Move
from crdtrack.tracker.bugzilla.comments import Comment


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
