"""Reading bugs, so that one that is hidden, missing or garbled stops no other."""

from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from crdtrack.model.bugs import Bug, BugAccess, BugId
from crdtrack.trackers.bugzilla import queries, replies
from crdtrack.trackers.bugzilla.connection import (
    INVALID_BUG,
    NO_SUCH_BUG,
    PRIVATE_BUG,
    Client,
    CodedError,
    Connection,
)
from crdtrack.trackers.bugzilla.queries import Search

T = TypeVar("T")

# The ids travel in the URL, and web servers commonly stop at 8 kB.
BATCH_SIZE = 100

_ACCESS = {
    INVALID_BUG: BugAccess.MISSING,
    NO_SUCH_BUG: BugAccess.MISSING,
    PRIVATE_BUG: BugAccess.PRIVATE,
}


class Reader:
    def __init__(self, connection: Connection, release_field: str) -> None:
        self._connection = connection
        self._release_field = release_field
        self._fields = [*replies.BUG_FIELDS, release_field]

    def one(self, bug_id: BugId) -> Bug:
        found = self.about(
            bug_id,
            f"read bug {bug_id}",
            lambda client: replies.only_bug(
                client.raw_bug(bug_id, self._fields), bug_id, self._release_field
            ),
        )
        return replies.unseen(bug_id, found) if isinstance(found, BugAccess) else found

    def about(self, bug_id: BugId, purpose: str, operation: Callable[[Client], T]) -> T | BugAccess:
        """What `operation` reads of one bug, or why that bug cannot be read."""
        try:
            return self._connection.read(purpose, operation)
        except CodedError as error:
            if error.code in _ACCESS:
                return _ACCESS[error.code]
        # If Bugzilla turns this down too, the trouble is not with the bug.
        self._numbers(queries.by_number([bug_id]), purpose)
        return BugAccess.UNREADABLE

    def each(self, bug_ids: Iterable[BugId]) -> dict[BugId, Bug]:
        """A search silently drops missing bugs, private bugs and whatever exceeds its cap.

        So ask again for what is left until nothing comes; only then is it worth a request each.
        """
        wanted = sorted(set(bug_ids))
        bugs: dict[BugId, Bug] = {}
        for start in range(0, len(wanted), BATCH_SIZE):
            left = wanted[start : start + BATCH_SIZE]
            while len(left) > 1 and (found := self._among(left)):
                bugs |= found
                left = [bug_id for bug_id in left if bug_id > max(found)]
        return {bug_id: bugs.get(bug_id) or self.one(bug_id) for bug_id in wanted}

    def some(self, bug_ids: Collection[BugId]) -> list[Bug]:
        """Read as many of these bugs as three requests allow: two pages, and one single bug.

        Numbers are given out in order, so one that is absent below a bug that exists is taken to be
        private. Telling it from a deleted bug would cost a request each.
        """
        asked = left = sorted(set(bug_ids))[:BATCH_SIZE]
        bugs: dict[BugId, Bug] = {}
        for _page in range(2):
            found = self._among(left) if len(left) > 1 else {}
            if not found:
                bugs |= {bug_id: self.one(bug_id) for bug_id in left[-1:]}
                break
            bugs |= found
            left = [bug_id for bug_id in left if bug_id > max(found)]
        highest = max((n for n in bugs if bugs[n].access is not BugAccess.MISSING), default=0)
        return [
            bugs.get(bug_id) or replies.unseen(bug_id, BugAccess.PRIVATE)
            for bug_id in asked
            if bug_id in bugs or bug_id < highest
        ]

    def listed(self, search: Search, after: BugId, expected: Sequence[BugId]) -> set[BugId]:
        """The numbers that the search finds above `after`, up to the last one expected.

        If that one is at its expected position, none before it has gone. If not, list them.
        Where pages are small, halving the rest finds the few that went in fewer requests.
        """
        purpose, last = "list the bugs", expected[-1]
        if self._numbers(search.only(len(expected) - 1), purpose, after) == [last]:
            return set(expected)
        found: set[BugId] = set()
        while after < last and (page := self._numbers(search, purpose, after)):
            found.update(bug_id for bug_id in page if bug_id <= last)
            after = page[-1]
            rest = expected[bisect(expected, after) :]
            # Beside bugs that we did not expect, a position could be right by chance.
            if len(rest) > 4 * len(page) and found <= set(expected):
                lower, upper = rest[: len(rest) // 2], rest[len(rest) // 2 :]
                found |= self.listed(search, after, lower)
                return found | self.listed(search, lower[-1], upper)
        return found

    def matching(self, search: Search) -> Iterator[Bug]:
        """Nothing tells that a page was cut, so only an empty one is the last."""
        last: BugId = 0
        while page := self.page(search, last):
            yield from page
            last = page[-1].id

    def page(self, search: Search, after: BugId = 0, purpose: str = "search for bugs") -> list[Bug]:
        params = search.after(after).asking_for(self._fields)
        with suppress(CodedError):
            page = self._connection.read(
                purpose,
                lambda client: replies.page(client.raw_search(params), after, self._release_field),
            )
            if page is not None:
                return page
        # One bug may have spoilt the page.
        return [self.one(bug_id) for bug_id in self._numbers(search, purpose, after)]

    def _among(self, bug_ids: list[BugId]) -> dict[BugId, Bug]:
        page = self.page(queries.by_number(bug_ids), purpose=f"read {len(bug_ids)} bugs")
        if not {bug.id for bug in page} <= set(bug_ids):
            raise self._connection.unusable("read bugs", "sent others than those asked for")
        return {bug.id: bug for bug in page}

    def _numbers(self, search: Search, purpose: str, after: BugId = 0) -> list[BugId]:
        params = search.after(after).asking_for(["id"])
        return self._connection.read(
            purpose, lambda client: replies.numbers(client.raw_search(params), after)
        )
