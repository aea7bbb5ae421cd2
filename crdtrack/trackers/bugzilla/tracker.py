"""The `Tracker` operations, in terms of Bugzilla's calls."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from crdtrack.model.bugs import BUGZILLA, Bug, BugId, BugQuery, Move, NewBug, ProductValues, Receipt
from crdtrack.model.errors import NotFound
from crdtrack.trackers.base import matches
from crdtrack.trackers.bugzilla import comments, queries, replies
from crdtrack.trackers.bugzilla.comments import COMMENT_LIMIT
from crdtrack.trackers.bugzilla.connection import Client, Connection, Flavour, Params, Protocol
from crdtrack.trackers.bugzilla.reader import Reader
from crdtrack.trackers.text import cut, expect, postable, summary_line


class BugzillaTracker:
    """A `Tracker` over Bugzilla's REST or XML-RPC API. It connects on first use."""

    name = BUGZILLA
    search_lag = timedelta()

    def __init__(
        self,
        url: str,
        api_key: str | None,
        release_field: str = "target_milestone",
        timeout: float = 20,
        *,
        protocol: Protocol = "rest",
        flavour: Flavour = "auto",
        pause: Callable[[float], None] = time.sleep,
    ) -> None:
        self._connection = Connection(url, api_key, timeout, protocol, flavour, pause)
        self._reader = Reader(self._connection, release_field)
        self._release_field = release_field

    def read_bug(self, bug_id: BugId, /) -> Bug:
        return self._reader.one(bug_id)

    def read_bugs(self, bug_ids: Iterable[BugId], /) -> list[Bug]:
        wanted = list(bug_ids)
        bugs = self._reader.each(wanted)
        return [bugs[bug_id] for bug_id in wanted]

    def read_some(self, bug_ids: Collection[BugId], /) -> list[Bug]:
        return self._reader.some(bug_ids)

    def search(self, query: BugQuery, /) -> list[Bug]:
        found = {
            bug.id: bug
            for search in queries.searches(query, self._release_field)
            for bug in self._reader.matching(search)
        }
        return [found[bug_id] for bug_id in sorted(found) if matches(query, found[bug_id])]

    def list_readable(self, products: Collection[str], expected: Sequence[BugId], /) -> set[BugId]:
        return self._reader.listed(queries.all_of(products), int(expected[0]) - 1, expected)

    def sample_bug(self, product: str, /) -> Bug | None:
        self._connection.check_key()
        page = self._reader.page(queries.any_one(product))
        return next((bug for bug in page if matches(BugQuery((product,)), bug)), None)

    def clock(self) -> datetime:
        return self._connection.read(
            "read the time", lambda client: replies.database_time(client.raw_time())
        )

    def descriptions(self, bug_ids: Collection[BugId], /) -> dict[BugId, str]:
        found = {
            bug_id: self._reader.about(
                bug_id, f"read the description of bug {bug_id}", partial(_description, bug_id)
            )
            for bug_id in sorted(set(bug_ids))
        }
        return {
            bug_id: first.text
            for bug_id, first in found.items()
            if isinstance(first, comments.Comment) and not first.private
        }

    def moves(self, bug_id: BugId, /) -> list[Move]:
        listed = self._connection.read(
            f"read the history of bug {bug_id}",
            lambda client: replies.status_moves(client.bugs_history_raw([bug_id]), bug_id),
        )
        return comments.oldest_first(listed)

    def product_values(self, product: str, /) -> ProductValues:
        params = {"names": [product], "type": ["enterable"], "include_fields": replies.VALUE_FIELDS}
        values = self._connection.read(
            f"read the product {product!r}",
            lambda client: replies.product_values(
                client.raw_products(params), product, self._release_field
            ),
        )
        if values is None:
            raise NotFound(
                f"Bugzilla has no product {product!r} in which crdtrack's account may file bugs"
            )
        return values

    def update(
        self,
        bug_id: BugId,
        /,
        *,
        status: str | None,
        comment: str,
        private: bool = False,
        resolution: str = "",
        duplicate_of: BugId | None = None,
        resume: bool = False,
    ) -> Receipt:
        assert not resume, "Bugzilla takes the comment and the status together, or neither"
        text = cut(postable(comment), COMMENT_LIMIT)

        def send(client: Client) -> Receipt:
            change = client.build_update(
                status=status,
                resolution=resolution or None,
                dupe_of=duplicate_of,
                comment=text,
                comment_private=private,
            )
            return replies.receipt(client.update_bugs([bug_id], change), bug_id)

        return self._connection.write(f"update bug {bug_id}", send)

    def find_update(self, bug_id: BugId, /, marker: str) -> Receipt | None:
        return next(iter(self.find_updates(bug_id, marker)), None)

    def find_updates(self, bug_id: BugId, /, marker: str) -> list[Receipt]:
        posted = self._comments(bug_id)
        copies = comments.copies_with_marker(posted, marker)
        moves = self.moves(bug_id) if copies else []
        receipts: list[Receipt] = []
        last = None
        for ours in copies:
            move = comments.move_made_with(ours, posted, moves)
            if move is None or move is last:
                receipts.append(Receipt(previous_status=None))
                continue
            was_duplicate, last = move.old_resolution == replies.DUPLICATE, move
            original = comments.original_named_before(ours, posted) if was_duplicate else None
            receipts.append(Receipt(move.old, move.old_resolution, original, move is not moves[-1]))
        return receipts

    def create(self, bug: NewBug, /) -> int:
        def send(client: Client) -> int:
            params = new_bug_params(bug, self._release_field, red_hat=client.is_red_hat)
            return expect(int, client.createbug(params).id)

        return self._connection.write(f"file a bug in {bug.product!r}", send)

    def complete(self, bug_id: BugId, bug: NewBug, /) -> None:
        """Bugzilla files a bug whole."""

    def find_created(
        self, product: str, /, marker: str, since: datetime | None = None
    ) -> BugId | None:
        return next((bug_id for bug_id, _ in self._described_with(product, marker, since)), None)

    def find_creations(
        self, product: str, /, marker: str, since: datetime | None = None
    ) -> list[BugId]:
        """A clone repeats the description under a header, and so begins otherwise."""
        found = sorted(dict(self._described_with(product, marker, since)).items())
        openings = [(each.author, each.text.partition("\n")[0]) for _, each in found]
        return [each[0] for each, its in zip(found, openings, strict=True) if its == openings[0]]

    def close(self) -> None:
        self._connection.close()

    def _described_with(
        self, product: str, marker: str, since: datetime | None
    ) -> Iterator[tuple[BugId, comments.Comment]]:
        """A bug whose comments cannot be read raises: to pass over it could file it twice."""
        for search in queries.commented(product, marker, since):
            for bug in self._reader.matching(search):
                first = comments.first_with_marker(self._comments(bug.id), marker)
                if first and first.number == 0:
                    yield bug.id, first

    def _comments(self, bug_id: BugId) -> list[comments.Comment]:
        return self._connection.read(
            f"read the comments of bug {bug_id}",
            lambda client: replies.comments(client.get_comments([bug_id]), bug_id),
        )


def _description(bug_id: BugId, client: Client) -> comments.Comment | None:
    return replies.description(client.get_comments([bug_id]), bug_id)


def new_bug_params(bug: NewBug, release_field: str, *, red_hat: bool) -> Params:
    """What is unset is left out, so that the product's defaults apply, its groups above all."""
    further = bug.further_fields
    is_list = red_hat and release_field == "target_release"
    optional = {
        release_field: bug.target and ([bug.target] if is_list else bug.target),
        "sub_components": red_hat and bug.sub_component and {bug.component: [bug.sub_component]},
        "severity": bug.severity,
        **{
            name: _joined(getattr(bug, name), further.get(name, []))
            for name in ("keywords", "groups", "depends_on", "blocks")
        },
    }
    return {
        "product": bug.product,
        "component": bug.component,
        "version": bug.version,
        "summary": summary_line(bug.summary),
        "description": cut(postable(bug.description), COMMENT_LIMIT),
        # Stock Bugzilla demands these two, and has no default for them.
        "op_sys": "All",
        "platform": "All",
        **further,
        **{name: value for name, value in optional.items() if value},
    }


def _joined(ours: tuple[object, ...], configured: object) -> list[object]:
    more = configured if isinstance(configured, list) else [configured]
    return [*ours, *(each for each in more if each not in ours)]
