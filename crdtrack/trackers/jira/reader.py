"""Reading and searching issues, in Cloud's way and in Data Center's.

Searches go by an index that lags, and that can lose an issue for a while. So an issue counts as
hidden only when Jira does not give it by its key.
"""

import re
from bisect import bisect, bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property, partial
from itertools import count
from typing import Any, TypeVar

from crdtrack.config.trackers import JiraConfig
from crdtrack.model.bugs import Bug, BugAccess, BugId, BugKey, BugQuery
from crdtrack.trackers.base import UNSET, matches
from crdtrack.trackers.jira.connection import PAGE_SIZE, Connection, Crash, Json, Refusal
from crdtrack.trackers.jira.replies import IssueParser, is_same, key_of, names
from crdtrack.trackers.text import expect

T = TypeVar("T")
Parse = Callable[[Any], T]

# The most keys that each gives in a page.
_CLOUD_PAGE, _DATA_CENTER_PAGE = 5000, 1000
_MENTIONS_PER_SEARCH = 25
_LONGEST_GAP = 3
"""So many keys in a row that do not answer are taken for the end of a project."""


class Reader:
    def __init__(
        self, connection: Connection, settings: JiraConfig, projects: Collection[str]
    ) -> None:
        self._connection, self._settings, self._projects = connection, settings, projects

    @cached_property
    def parser(self) -> IssueParser:
        """The token is checked first: a proxy can drop the header that tells of a bad one."""
        _ = self._connection.account
        parse = partial(IssueParser.of_site, settings=self._settings, projects=self._projects)
        return self._connection.get("list the fields", "field", parse)

    def one(self, key: BugId, *more_fields: str) -> Bug:
        """A moved issue answers under its new key."""
        fields = ",".join((*self.parser.wanted, *more_fields))
        found = self.about(key, "", self.parser.bug, fields=fields)
        if isinstance(found, BugAccess):
            return Bug(key, found, restricted=True)
        return found if found.id == key else replace(found, id=key, moved_to=found.id)

    def about(self, key: BugId, part: str, parse: Parse[T], **query: object) -> T | BugAccess:
        """A part of one issue, or why it cannot be read. Missing and forbidden look the same."""
        try:
            return self._connection.get(f"read {key}", f"issue/{key}{part}", parse, **query)
        except Refusal as refusal:
            if not refusal.hides:
                raise
            _ = self._connection.account  # Raises if the token is at fault.
            return BugAccess.PRIVATE
        except Crash:
            self._connection.clock()  # Raises if the trouble is not with this issue.
            return BugAccess.UNREADABLE

    def each(self, keys: Iterable[BugId], *, may_lag: bool = False) -> dict[BugId, Bug]:
        """Data Center's batches are searches, which lag, so there issues are read one by one."""
        bugs: dict[BugId, Bug] = {}
        for batch in _batches(sorted(set(keys)), PAGE_SIZE):
            if may_lag or self._connection.is_cloud:
                bugs |= self._batch(batch)
            bugs |= {key: self.one(key) for key in batch if key not in bugs}
        return bugs

    def some(self, keys: Collection[BugId]) -> list[Bug]:
        asked = sorted(set(keys))[:PAGE_SIZE]
        bugs = self._batch(asked)
        left = [key for key in asked if key not in bugs]
        return [*bugs.values(), *map(self.one, left[:2])]

    def fetch(self, keys: Iterable[BugId], fields: list[str], parse: Parse[T]) -> dict[BugKey, T]:
        """Each under its present key. What cannot be read is left out."""
        found: dict[BugKey, T] = {}
        for batch in _batches(sorted(set(keys)), PAGE_SIZE):
            found |= self._fetch(batch, fields, parse)[0]
        return found

    def filed_since(
        self, project: str, since: datetime, fields: list[str], parse: Parse[T]
    ) -> dict[BugKey, T]:
        """Keys are given out in order, so asking for those after an old one beats any lag."""
        old = self.newest(f"{among('project', [project])} AND created < {milliseconds(since)}")
        last = old.number if old else 0
        found: dict[BugKey, T] = {}
        for start in count(last + 1, PAGE_SIZE):
            keys = [BugKey(f"{project}-{number}") for number in range(start, start + PAGE_SIZE)]
            if not (batch := self.fetch(keys, fields, parse)):
                break
            found |= batch
        if self._connection.is_cloud:
            return found
        # Data Center's batches are searches too, so the last few are read one by one.
        number = last = max([last, *(key.number for key in found if key.project == project)])
        while (number := number + 1) <= last + _LONGEST_GAP:
            key = BugKey(f"{project}-{number}")
            issue = self.about(key, "", lambda i: {key_of(i): parse(i)}, fields=",".join(fields))
            if not isinstance(issue, BugAccess):
                last, found = number, found | issue
        return found

    def search(self, query: BugQuery) -> list[Bug]:
        parser = self.parser  # Raises if the token is at fault.
        found: dict[BugId, Bug] = {}
        for jql in self._searches(query):
            if query.whiteboard:
                found |= self.each(self._marked(jql, query.whiteboard), may_lag=True)
            elif self._connection.is_cloud:
                # Read by key, since what the index holds may be older than what we know.
                found |= self.each(self.keys(jql))
            else:
                found.update(self.matching(jql, parser.wanted, parser.bug, PAGE_SIZE).items())
        present = (replace(b, id=b.moved_to or b.id, moved_to=None) for b in found.values())
        bugs = {bug.id: bug for bug in present if matches(query, bug)}
        return [bugs[key] for key in sorted(bugs)]

    def keys(self, jql: str) -> list[BugKey]:
        return list(self.matching(jql, ["key"], key_of))

    def newest(self, jql: str) -> BugKey | None:
        body = {"jql": f"{jql} ORDER BY key DESC", "fields": ["key"], "maxResults": 1}
        return next((key for page in self._pages(body, key_of) for key in page), None)

    def matching(
        self, jql: str, fields: list[str], parse: Parse[T], size: int | None = None
    ) -> dict[BugKey, T]:
        size = size or (_CLOUD_PAGE if self._connection.is_cloud else _DATA_CENTER_PAGE)
        body = {"jql": f"{jql} ORDER BY key ASC", "fields": fields, "maxResults": size}
        return {key: each for page in self._pages(body, parse) for key, each in page.items()}

    def listed(self, project: str, expected: Sequence[BugId]) -> list[BugId]:
        """The project's readable issues. Cloud must list them, while Data Center can count."""
        jql = among("project", [project])
        if self._connection.is_cloud:
            return [*self.keys(jql)]
        body = {"jql": f"{jql} ORDER BY key ASC", "fields": ["key"]}

        def page(start: int, size: int) -> tuple[dict[BugKey, BugKey], int]:
            return self._page(body | {"startAt": start, "maxResults": size}, key_of)

        def between(start: int, end: int, known: Sequence[BugId]) -> list[BugId]:
            """Those at these positions. Where the count is right, none has gone."""
            if end - start == len(known):
                return list(known)
            middle = (start + end) // 2
            if known and end - start > _DATA_CENTER_PAGE:
                for key in page(middle, 1)[0]:
                    lower, upper = known[: bisect_left(known, key)], known[bisect(known, key) :]
                    return [*between(start, middle, lower), key, *between(middle + 1, end, upper)]
            found: list[BugId] = []
            while (left := end - start - len(found)) > 0:
                keys, _ = page(start + len(found), min(left, _DATA_CENTER_PAGE))
                if not keys:
                    break
                found += keys
            return found

        return between(0, page(0, 1)[1], expected)

    def _searches(self, query: BugQuery) -> Iterator[str]:
        """Together they find at least what the query asks for.

        One value that Jira does not know would fail a search, so such values are left out. If no
        status is known it does fail, since the config is wrong and the queue is not empty.
        """
        if not query.products:
            return
        clauses = [among("project", query.products)]
        if statuses := query.statuses:
            known = self._known(statuses, ["status"]) if len(statuses) > 1 else ()
            clauses.append(among("status", known or statuses))
        if query.targets and UNSET not in query.targets and self.parser.version_clauses:
            paths = (f"project/{each}/versions" for each in query.products)
            if not (targets := self._known(query.targets, paths)):
                return
            clauses.append(_any_of(among(each, targets) for each in self.parser.version_clauses))
        if query.changed_since:
            clauses.append(f"updated >= {milliseconds(query.changed_since)}")
        if not query.mentions:
            yield " AND ".join(clauses)
        phrases = list(filter(None, map(phrase, query.mentions)))
        for some in _batches(phrases, _MENTIONS_PER_SEARCH):
            yield " AND ".join([*clauses, _any_of(f"text ~ {each}" for each in some)])

    def _known(self, values: Iterable[str], paths: Iterable[str]) -> list[str]:
        lists = (self._connection.get(f"read {path}", path, names) for path in paths)
        known = [name for each in lists for name in each]
        return [each for each in values if is_same(each, *known)]

    def _marked(self, jql: str, text: str) -> list[BugKey]:
        """JQL cannot match a part of a label, so all labels are listed."""
        whiteboards = self.parser.fields.whiteboard
        fields = ("labels", *(re.sub(r"customfield_(\d+)", r"cf[\1]", f) for f in whiteboards))
        jql += f" AND {_any_of(f'{name} is not EMPTY' for name in fields)}"
        marks = self.matching(jql, ["labels", *whiteboards], self.parser.marks)
        return [key for key in marks if text.casefold() in marks[key].casefold()]

    def _batch(self, keys: Sequence[BugId]) -> dict[BugId, Bug]:
        """Those whose fate is clear without a request each."""
        if len(keys) == 1:
            return {keys[0]: self.one(keys[0])}
        try:
            found, _ = self._fetch(keys, self.parser.wanted, self.parser.bug)
        except Crash:
            return {}  # One issue may have spoilt the batch.
        bugs: dict[BugId, Bug] = {key: bug for key, bug in found.items() if key in keys}
        absent = [key for key in keys if key not in bugs]
        # If none of them answers under any key, none has moved.
        if absent and self._connection.is_cloud and self._fetch(absent, ["key"], key_of) == ({}, 0):
            bugs |= {key: Bug(key, BugAccess.PRIVATE, restricted=True) for key in absent}
        return bugs

    def _fetch(
        self, keys: Sequence[BugId], fields: list[str], parse: Parse[T]
    ) -> tuple[dict[BugKey, T], int]:
        """Also how many of them Jira failed on."""
        if self._connection.is_cloud:
            return self._connection.ask(
                f"read {len(keys)} issues",
                "issue/bulkfetch",
                lambda reply: (_by_key(reply, parse), len(reply.get("issueErrors") or ())),
                {"issueIdsOrKeys": list(keys), "fields": fields},
            )
        jql = f"{among('key', map(str, keys))} ORDER BY key ASC"
        # Validated, one key that we cannot read would fail the query.
        body = {"jql": jql, "fields": fields, "maxResults": len(keys), "validateQuery": "false"}
        return {key: each for page in self._pages(body, parse) for key, each in page.items()}, 0

    def _pages(self, body: Json, parse: Parse[T]) -> Iterator[dict[BugKey, T]]:
        """Any page may be short."""
        by = self._pages_by_token if self._connection.is_cloud else self._pages_by_position
        return by(body, parse)

    def _pages_by_token(self, body: Json, parse: Parse[T]) -> Iterator[dict[BugKey, T]]:
        tokens: list[str] = []
        while True:
            page, token = self._connection.ask(
                "search for issues",
                "search/jql",
                lambda reply: (_by_key(reply, parse), reply.get("nextPageToken")),
                body | {"nextPageToken": tokens[-1]} if tokens else body,
            )
            yield page
            if not token:
                return
            if token in tokens:
                raise self._connection.unusable("search for issues", "gave the same page again")
            tokens.append(token)

    def _pages_by_position(self, body: Json, parse: Parse[T]) -> Iterator[dict[BugKey, T]]:
        start, before = 0, 0
        while True:
            page, total = self._page(body | {"startAt": start}, parse)
            yield page
            if total < before:  # Issues left the list, and moved others up to a page already read.
                start = max(0, start - (before - total))
            elif start + len(page) >= total:
                return
            elif page:
                start += len(page)
            else:
                raise self._connection.unusable("search for issues", "stopped before the last page")
            before = total

    def _page(self, body: Json, parse: Parse[T]) -> tuple[dict[BugKey, T], int]:
        return self._connection.ask(
            "search for issues",
            "search",
            lambda reply: (_by_key(reply, parse), expect(int, reply["total"])),
            body,
        )


def among(field: str, values: Iterable[str]) -> str:
    return f"{field} in ({', '.join(map(_quoted, values))})"


def milliseconds(moment: datetime) -> int:
    """A quoted time would lose its seconds, and be read in the account's zone."""
    return int(moment.timestamp() * 1000)


def phrase(text: str) -> str:
    """For `~`, which gives most punctuation a meaning of its own. Empty if it has no word."""
    words = " ".join(re.findall(r"\w+(?:[.-]\w+)*", text))
    return words and _quoted(f'"{words}"')


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", " ".join(text.split())) + '"'


def _any_of(clauses: Iterable[str]) -> str:
    return f"({' OR '.join(clauses)})"


def _by_key(reply: Any, parse: Parse[T]) -> dict[BugKey, T]:
    return {key_of(issue): parse(issue) for issue in expect(list, reply["issues"])}


def _batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
