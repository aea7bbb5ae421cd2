"""What is stored of a bug, and who may see it. Field names are the API's."""

from dataclasses import dataclass, field
from datetime import datetime

from crdtrack.demo.bugzilla import site
from crdtrack.demo.bugzilla.site import Account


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
    target_release: set[str] = field(default_factory=lambda: {site.NO_MILESTONE})
    sub_component: str = ""
    cf_clone_of: int | None = None
    external_bugs: set[str] = field(default_factory=set)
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
        is_insider = reader is not None and site.INSIDERS in reader.groups
        return [comment for comment in self.comments if is_insider or not comment.is_private]
