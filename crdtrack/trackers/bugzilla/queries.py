"""Searches: how to ask. Bugzilla drops what it does not know, so answers are checked again."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime

from crdtrack.model.bugs import BugId, BugQuery
from crdtrack.model.text import printable
from crdtrack.trackers.bugzilla.connection import Params

# Servers may give fewer. A page of their own size, up to 10,000 bugs, could outlast the timeout.
PAGE_SIZE = 200
# Each costs the database a join, and the URL some length.
_MENTIONS_PER_SEARCH = 10

Row = dict[str, str]
"""A line of Bugzilla's custom search: `f`ield, `o`perator and `v`alue, or a bracket."""


@dataclass(frozen=True)
class Search:
    params: Params
    rows: list[Row] = field(default_factory=list)
    limit: int = PAGE_SIZE

    def after(self, bug_id: BugId) -> "Search":
        return replace(self, rows=[*self.rows, _row("bug_id", "greaterthan", str(bug_id))])

    def only(self, position: int) -> "Search":
        """The same search, for just the bug at this position, counted from 0."""
        return replace(self, params={**self.params, "offset": position}, limit=1)

    def asking_for(self, fields: list[str]) -> Params:
        # Numbered without gaps: Bugzilla counts the rows to find a free number for its own.
        rows = {
            f"{part}{number}": value
            for number, row in enumerate(self.rows, 1)
            for part, value in row.items()
        }
        paging = {"order": "bug_id", "limit": self.limit}
        return {**self.params, **rows, **paging, "include_fields": fields}


def by_number(bug_ids: list[BugId]) -> Search:
    return Search({"id": bug_ids})


def all_of(products: Iterable[str]) -> Search:
    """Every bug of these products. Only numbers are read, so pages may be of any size."""
    return Search({"product": list(products)}, limit=0)


def any_one(product: str) -> Search:
    return Search({"product": [product]}, limit=1)


def commented(product: str, text: str, since: datetime | None) -> Iterator[Search]:
    """Among recent bugs of any product, and then all of this one. A whole site would be slow."""
    rows = [_row("longdesc", "substring", text)]
    if since:
        yield Search({"last_change_time": since}, rows)
    yield Search({"product": [product]}, rows)


def searches(query: BugQuery, release_field: str) -> Iterator[Search]:
    """Together they find what `query` asks for. No product, or only blank mentions, is no bug."""
    if not query.products:
        return
    params: Params = {"product": list(query.products)}
    if query.targets:
        params[release_field] = list(query.targets)
    if query.changed_since:
        params["last_change_time"] = query.changed_since
    rows = [
        _row(name, operator, value)
        for name, operator, value in (
            # As a plain parameter, an unknown status would fetch the whole product.
            ("bug_status", "anyexact", ",".join(query.statuses)),
            ("qa_contact", "equals", query.qa_contact),
            ("status_whiteboard", "substring", query.whiteboard),
        )
        if value
    ]
    if not query.mentions:
        yield Search(params, rows)
    mentions = [text for text in query.mentions if printable(text).strip()]
    for start in range(0, len(mentions), _MENTIONS_PER_SEARCH):
        either = [
            _row(name, "substring", text)
            for text in mentions[start : start + _MENTIONS_PER_SEARCH]
            for name in ("short_desc", "longdesc")
        ]
        yield Search(params, [*rows, {"f": "OP", "j": "OR"}, *either, {"f": "CP"}])


def _row(name: str, operator: str, value: str) -> Row:
    return {"f": name, "o": operator, "v": printable(value)}
