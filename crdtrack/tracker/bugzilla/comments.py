"""Comments: making ours fit to post, and finding them again."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from crdtrack.model.text import printable

COMMENT_LIMIT = 65_535
_CUT_NOTICE = "\n[cut to fit Bugzilla's limit]\n"
_DUPLICATE_NOTICE = re.compile(r"marked as a duplicate of bug (\d+) \*\*\*\s*\Z")
_TERMINAL_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@dataclass(frozen=True)
class Comment:
    number: int
    """Its place in the bug. The description is 0."""
    author: str
    at: datetime
    text: str
    private: bool


def postable(text: str) -> str:
    """Within the limit, last line intact, and free of control characters.

    REST would store those, and then nobody could read the bug's comments over XML-RPC.
    """
    text = printable(without_colours(re.sub(r"\r\n?", "\n", text))).rstrip()
    if len(text) <= COMMENT_LIMIT:
        return text
    body, _, last_line = text.rpartition("\n")
    ending = (_CUT_NOTICE + last_line)[-COMMENT_LIMIT:]
    return body[: COMMENT_LIMIT - len(ending)] + ending


def without_colours(text: str) -> str:
    return _TERMINAL_SEQUENCE.sub("", text)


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
