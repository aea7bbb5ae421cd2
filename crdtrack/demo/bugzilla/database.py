"""The bugs in memory, who may see them, and edits that apply entirely or not at all."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime

from crdtrack.demo.bugzilla import site, values
from crdtrack.demo.bugzilla.site import Site
from crdtrack.demo.bugzilla.values import Code, Fault
from crdtrack.demo.standins import INSIDERS, Account, Clock

_BOOKKEEPING = ("last_change_time", "comments", "history")


@dataclass(frozen=True)
class Comment:
    id: int
    count: int
    creator: str
    time: datetime
    text: str
    is_private: bool


@dataclass(frozen=True)
class Flag:
    id: int
    status: str
    setter: str
    requestee: str
    creation_date: datetime
    modification_date: datetime

    def __str__(self) -> str:
        return site.FLAG + self.status + (f"({self.requestee})" if self.requestee else "")


@dataclass(frozen=True)
class Change:
    who: str
    when: datetime
    field_name: str
    removed: str
    added: str


@dataclass
class Bug:
    id: int
    creator: str
    creation_time: datetime
    last_change_time: datetime
    summary: str = ""
    product: str = site.PRODUCT
    component: str = ""
    version: str = ""
    target_milestone: str = site.NO_MILESTONE
    status: str = ""
    resolution: str = ""
    dupe_of: int | None = None
    assigned_to: str = site.DEFAULT_ASSIGNEE
    qa_contact: str = site.DEFAULT_QA_CONTACT
    priority: str = "unspecified"
    severity: str = "unspecified"
    op_sys: str = "All"
    platform: str = "All"
    url: str = ""
    whiteboard: str = ""
    cf_fixed_in: str = ""
    cc: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    keywords: set[str] = field(default_factory=set)
    see_also: set[str] = field(default_factory=set)
    depends_on: set[int] = field(default_factory=set)
    blocks: set[int] = field(default_factory=set)
    flags: list[Flag] = field(default_factory=list)
    comments: list[Comment] = field(default_factory=list)
    history: list[Change] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return not self.resolution

    def is_visible_to(self, reader: Account | None) -> bool:
        """Groups do not hide a bug from the people named on it."""
        if reader is None:
            return not self.groups
        named = {self.creator, self.assigned_to, self.qa_contact, *self.cc}
        return reader.login in named or self.groups <= set(reader.groups)

    def comments_for(self, reader: Account | None) -> list[Comment]:
        is_insider = reader is not None and INSIDERS in reader.groups
        return [comment for comment in self.comments if is_insider or not comment.is_private]


@dataclass
class Database:
    clock: Clock
    site: Site
    bugs: dict[int, Bug] = field(default_factory=dict)
    last_comment_id: int = 0
    last_flag_id: int = 0

    def now(self) -> datetime:
        return self.clock().astimezone(UTC).replace(microsecond=0)

    def read(self, bug_id: object, reader: Account | None) -> Bug:
        bug = self.bugs.get(values.bug_number(bug_id))
        if bug is None:
            raise Fault(Code.NO_SUCH_BUG, f"There is no bug {bug_id}.")
        if not bug.is_visible_to(reader):
            raise Fault(Code.PRIVATE_BUG, f"Bug {bug_id} is private.")
        return bug

    def visible_to(self, reader: Account | None) -> list[Bug]:
        return [bug for bug in self.bugs.values() if bug.is_visible_to(reader)]


class Edit:
    """One account's work on copies of bugs. Nothing counts until `commit`."""

    def __init__(self, database: Database, author: Account | None) -> None:
        if author is None:
            raise Fault(Code.LOGIN_REQUIRED, "Writing needs an API key.")
        self.author = author
        self.now = database.now()
        self.site = database.site
        self._database = database
        self._drafts: dict[int, Bug] = {}
        self._last_comment_id = database.last_comment_id
        self._last_flag_id = database.last_flag_id

    def new_bug(self) -> Bug:
        bug = Bug(len(self._database.bugs) + 1, self.author.login, self.now, self.now)
        bug.status = self.site.statuses[0]
        self._drafts[bug.id] = bug
        return bug

    def open(self, bug_id: object) -> Bug:
        """The draft of a bug that the author may see."""
        return self.draft(self._database.read(bug_id, self.author).id)

    def draft(self, bug_id: int) -> Bug:
        if bug_id not in self._drafts:
            self._drafts[bug_id] = deepcopy(self._database.bugs[bug_id])
        return self._drafts[bug_id]

    def stored(self, bug: Bug) -> Bug:
        """The bug as it was before this edit."""
        return self._database.bugs.get(bug.id, bug)

    def comment(self, bug: Bug, text: str, *, private: bool = False) -> Comment:
        if private and INSIDERS not in self.author.groups:
            raise Fault(Code.NOT_AN_INSIDER, "Only insiders may write private comments.")
        self._last_comment_id += 1
        comment = Comment(
            self._last_comment_id, len(bug.comments), self.author.login, self.now, text, private
        )
        bug.comments.append(comment)
        return comment

    def next_flag_id(self) -> int:
        self._last_flag_id += 1
        return self._last_flag_id

    def changes(self, bug: Bug) -> list[Change]:
        return [
            Change(self.author.login, self.now, *difference)
            for difference in _differences(self.stored(bug), bug)
        ]

    def commit(self) -> None:
        for bug in self._drafts.values():
            changes = self.changes(bug)
            if changes or bug.comments != self.stored(bug).comments:
                bug.last_change_time = self.now
            # A duplicate is told in comments, not in the history.
            bug.history += [change for change in changes if change.field_name != "dupe_of"]
        self._database.bugs |= self._drafts
        self._database.last_comment_id = self._last_comment_id
        self._database.last_flag_id = self._last_flag_id


def _differences(before: Bug, after: Bug) -> Iterator[tuple[str, str, str]]:
    """(field, removed, added), spelled as the history spells them."""
    for name in (each.name for each in fields(after) if each.name not in _BOOKKEEPING):
        old, new = getattr(before, name), getattr(after, name)
        if name == "flags":
            name, old, new = "flagtypes.name", set(map(str, old)), set(map(str, new))
        if old == new:
            continue
        if isinstance(old, set):
            yield (
                name,
                ", ".join(map(str, sorted(old - new))),
                ", ".join(map(str, sorted(new - old))),
            )
        else:
            yield name, values.text(old), values.text(new)
