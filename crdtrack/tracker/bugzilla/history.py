"""Which status change came with a comment.

Bugzilla does not record that. A comment and a change share only an author and a time, to the
second, and within a second the history is merged by account and in no reliable order.
"""

from dataclasses import dataclass
from datetime import datetime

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
    candidates = _in_order([move for move in moves if (move.author, move.at) == stamp])
    if not candidates:
        return None
    later = sum((c.author, c.at) == stamp and c.number > comment.number for c in comments)
    return candidates[max(0, len(candidates) - 1 - later)]


def _in_order(moves: list[Move]) -> list[Move]:
    """Each starting where the last ended, if they form a line. Otherwise as they were listed."""
    entered = {move.new for move in moves}
    leaving = {move.old: move for move in moves}
    line = [move for move in moves if move.old not in entered][:1]
    while line and len(line) < len(moves) and line[-1].new in leaving:
        line.append(leaving[line[-1].new])
    return line if len(set(line)) == len(moves) else moves
