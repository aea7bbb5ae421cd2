"""The `Tracker` operations, in terms of Bugzilla's calls."""

from collections.abc import Iterable

from crdtrack.model.bugs import Bug, BugAccess, Receipt
from crdtrack.tracker.bugzilla import comments, history, replies
from crdtrack.tracker.bugzilla.connection import Connection
from crdtrack.tracker.bugzilla.failures import INVALID_BUG, NO_SUCH_BUG, PRIVATE_BUG, Refusal

# The ids travel in the URL, and web servers commonly stop at 8 kB.
BATCH_SIZE = 100


class BugzillaTracker:
    """A `Tracker` over Bugzilla's REST API. It connects on first use."""

    def __init__(
        self,
        url: str,
        api_key: str | None,
        release_field: str = "target_milestone",
        timeout: float = 20,
    ) -> None:
        self._connection = Connection(url, api_key, timeout)
        self._release_field = release_field

    def read_bug(self, bug_id: int, /) -> Bug:
        try:
            return self._connection.call(
                f"read bug {bug_id}",
                lambda client: replies.bug(
                    client.getbug(bug_id, include_fields=self._fields()), self._release_field
                ),
            )
        except Refusal as refusal:
            if refusal.code in (NO_SUCH_BUG, INVALID_BUG):
                return Bug(bug_id, access=BugAccess.MISSING)
            if refusal.code == PRIVATE_BUG:
                return Bug(bug_id, access=BugAccess.PRIVATE, restricted=True)
            raise

    def read_bugs(self, bug_ids: Iterable[int], /) -> list[Bug]:
        wanted = list(bug_ids)
        distinct = list(dict.fromkeys(wanted))
        bugs: dict[int, Bug] = {}
        for start in range(0, len(distinct), BATCH_SIZE):
            bugs |= self._read_batch(distinct[start : start + BATCH_SIZE])
        return [bugs[bug_id] for bug_id in wanted]

    def update(self, bug_id: int, /, *, status: str | None, comment: str) -> Receipt:
        text = comments.postable(comment)
        return self._connection.call(
            f"update bug {bug_id}",
            lambda client: replies.receipt(
                client.update_bugs([bug_id], client.build_update(status=status, comment=text)),
                bug_id,
            ),
        )

    def find_update(self, bug_id: int, /, marker: str) -> Receipt | None:
        posted = self._connection.call(
            f"read the comments of bug {bug_id}",
            lambda client: replies.comments(client.get_comments([bug_id]), bug_id),
        )
        ours = comments.first_with_marker(posted, marker)
        if ours is None:
            return None
        moves = self._connection.call(
            f"read the history of bug {bug_id}",
            lambda client: replies.status_moves(client.bugs_history_raw([bug_id]), bug_id),
        )
        move = history.move_made_with(ours, posted, moves)
        return Receipt(previous_status=move.old if move else None)

    def close(self) -> None:
        self._connection.close()

    def _read_batch(self, bug_ids: list[int]) -> dict[int, Bug]:
        """A search silently drops missing bugs, private bugs and whatever exceeds its cap.

        So ask again for what is left until nothing comes; only then is it worth a request for
        each. A search for one id is no search at all, and fails if that bug cannot be read.
        """
        bugs: dict[int, Bug] = {}
        left = bug_ids
        while len(left) > 1 and (found := self._search(left)):
            bugs |= {bug.id: bug for bug in found}
            left = [bug_id for bug_id in left if bug_id not in bugs]
        return bugs | {bug_id: self.read_bug(bug_id) for bug_id in left}

    def _search(self, bug_ids: list[int]) -> list[Bug]:
        return self._connection.call(
            f"read {len(bug_ids)} bugs",
            lambda client: [
                replies.bug(found, self._release_field)
                for found in client.getbugs(bug_ids, include_fields=self._fields())
            ],
        )

    def _fields(self) -> list[str]:
        """A new list each time, as the library edits the one it is given."""
        return [*replies.BUG_FIELDS, self._release_field]
