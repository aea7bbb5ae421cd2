"""The issues in memory, and who may see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from itertools import count
from typing import Any, NamedTuple, TypeVar

from crdtrack.demo.jira import site
from crdtrack.demo.jira.site import Field, LinkType, Site
from crdtrack.demo.standins import EDIT_BUGS, Account, Clock

Json = dict[str, Any]
T = TypeVar("T")
_KINDS: dict[type, str] = {dict: "an object", list: "an array", str: "a string"}


class Fault(Exception):
    """Jira's refusal: a message, or one for each field."""

    def __init__(self, reason: str | Mapping[str, str], status: int = HTTPStatus.BAD_REQUEST):
        super().__init__(reason)
        self.status = status
        self.body = {
            "errorMessages": [reason] if isinstance(reason, str) else [],
            "errors": {} if isinstance(reason, str) else dict(reason),
        }


def expect(kind: type[T], value: object, name: str) -> T:
    """A part of a request. One that is left out is empty."""
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise Fault(f"'{name}' must be {_KINDS[kind]}.")
    return value


@dataclass(frozen=True)
class Comment:
    id: int
    author: str
    editor: str
    created: datetime
    updated: datetime
    body: str
    visibility: Json | None
    properties: Json

    def is_visible_to(self, reader: Account | None) -> bool:
        return self.visibility is None or audience(self.visibility) in site.groups(reader)


class Link(NamedTuple):
    id: int
    type: LinkType
    inward: int
    outward: int


class Change(NamedTuple):
    """One entry of the changelog."""

    id: int
    author: str
    created: datetime
    items: list[Json]
    metadata: Json


@dataclass(frozen=True)
class Issue:
    id: int
    key: str
    values: Json
    """By field id: a text, a time, the name of a choice or account, or a tuple of names."""
    properties: Json
    comments: tuple[Comment, ...] = ()
    links: tuple[Link, ...] = ()
    remote_links: tuple[Json, ...] = ()
    changes: tuple[Change, ...] = ()

    @property
    def project(self) -> str:
        return str(self.values["project"])

    def all_of(self, field: Field) -> tuple[Any, ...]:
        value = self.values.get(field.id)
        return (value if field.many else (value,)) if value else ()

    def comments_for(self, reader: Account | None) -> list[Comment]:
        return [comment for comment in self.comments if comment.is_visible_to(reader)]


class Transition(NamedTuple):
    id: str
    status: str
    screen: tuple[Field, ...] | None
    """Without a screen, a transition drops its comment."""


class Database:
    """An edit replaces an issue instead of changing it."""

    def __init__(self, clock: Clock, setup: Site) -> None:
        self.site = setup
        self.issues: dict[int, Issue] = {}
        self.ids: dict[str, int] = {}
        """By key. A moved issue keeps its old key too."""
        self.serials = count(10001)
        self._clock = clock
        self._numbers = {key: count(1) for key in setup.projects}

    def now(self) -> datetime:
        time = self._clock()
        return time.replace(microsecond=time.microsecond // 1000 * 1000)

    def next_key(self, project: str) -> str:
        return f"{project}-{next(self._numbers[project])}"

    def store(self, issue: Issue) -> Issue:
        self.issues[issue.id] = issue
        self.ids[issue.key] = issue.id
        return issue

    def find(self, name: object, reader: Account | None) -> Issue | None:
        """By id or key."""
        text = str(name).upper()
        issue = self.issues.get(int(text) if text.isdecimal() else self.ids.get(text, 0))
        return issue if issue and self.is_visible(issue, reader) else None

    def read(self, name: object, reader: Account | None) -> Issue:
        if issue := self.find(name, reader):
            return issue
        raise Fault("Issue Does Not Exist", HTTPStatus.NOT_FOUND)

    def is_visible(self, issue: Issue, reader: Account | None) -> bool:
        level = issue.values.get("security")
        if not level or site.LEVELS[level] in site.groups(reader):
            return True
        named = (issue.values.get(each.id) for each in self.site.fields if each.type == "user")
        return reader is not None and reader.name in named

    def searchable(self, reader: Account | None, _reconciled: Sequence[int] = ()) -> list[Issue]:
        """This index never lags, so no issue needs reconciling."""
        return [issue for issue in self.issues.values() if self.is_visible(issue, reader)]

    def edit_screen(self) -> list[Field]:
        return [field for field in self.site.fields if field.editable]

    def create_screen(self) -> list[Field]:
        return [self.site.field("project"), *self.edit_screen()]

    def required(self) -> set[str]:
        return {"project", "issuetype", "summary"}

    def transitions(self, _issue: Issue, caller: Account | None) -> list[Transition]:
        """Every status can be reached from every other."""
        if EDIT_BUGS not in site.groups(caller):
            return []
        screens = {self.site.statuses[-1]: (self.site.field("resolution"),)}
        return [
            Transition(f"{number}1", status, screens.get(status, ()))
            for number, status in enumerate(self.site.statuses, 1)
        ]


def audience(visibility: Json) -> str | None:
    """The group that may read a restricted comment."""
    name = str(visibility.get("value") or visibility.get("identifier"))
    return {"group": name, "role": site.ROLES.get(name)}.get(str(visibility.get("type")))
