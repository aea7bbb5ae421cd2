"""Which status change came with a comment.

Bugzilla does not record that. A comment and a change share only an author and a time, to the
second, and within a second the history is merged by account and in no reliable order.
"""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

from crdtrack.tracker.bugzilla.comments import Comment


@dataclass(frozen=True)
class Move:
    """One change of status."""

    author: str
    at: datetime
    old: str
    new: str


def move_made_with(comment: Comment, comments: list[Comment], moves: list[Move]) -> Move | None:
    """Pair the author's comments and moves of that second, from the last backwards.

    With more comments than moves there is no telling which went without, so the spare ones get
    the first move: better to suspect that we overwrote someone than to miss it.
    """
    stamp = (comment.author, comment.at)
    candidates = [move for move in _in_order(moves) if (move.author, move.at) == stamp]
    if not candidates:
        return None
    later = sum((c.author, c.at) == stamp and c.number > comment.number for c in comments)
    return candidates[max(0, len(candidates) - 1 - later)]


def _in_order(moves: list[Move]) -> list[Move]:
    ordered: list[Move] = []
    by_time = sorted(moves, key=lambda move: move.at)
    for _, group in groupby(by_time, key=lambda move: move.at):
        same_second = list(group)
        status = ordered[-1].new if ordered else _first_status(same_second)
        ordered += _chain(same_second, status)
    return ordered


def _first_status(moves: list[Move]) -> str:
    left_more_than_entered = Counter(m.old for m in moves) - Counter(m.new for m in moves)
    return next(iter(left_more_than_entered), moves[0].old)


def _chain(moves: list[Move], status: str) -> list[Move]:
    """Order moves so that each starts where the last one ended: an Eulerian path from `status`."""
    unused = list(moves)
    trail: list[Move] = []
    backwards: list[Move] = []
    while True:
        here = trail[-1].new if trail else status
        if onward := next((move for move in unused if move.old == here), None):
            unused.remove(onward)
            trail.append(onward)
        elif trail:
            backwards.append(trail.pop())
        else:
            # Moves are left over if a status has been renamed since; trust the listed order then.
            return moves if unused else backwards[::-1]
