"""How this Jira is set up: what an administrator would have entered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import cached_property
from typing import NamedTuple

from crdtrack.demo import standins
from crdtrack.demo.standins import ACCOUNTS, EDIT_BUGS, EMBARGOED, Account

PROJECT = "OCPBUGS"
STATUSES = ("New", "ASSIGNED", "POST", "MODIFIED", "ON_QA", "Verified", "Release Pending", "Closed")
RESOLUTIONS = (
    *("Done", "Done-Errata", "Errata", "Current Release", "Fixed"),
    *("Duplicate", "Not a Bug", "Won't Do", "Obsolete"),
)
PRIORITIES = ("Blocker", "Critical", "Major", "Normal", "Minor", "Undefined")
ISSUE_TYPES = ("Bug", "Task", "Vulnerability")
CATEGORIES = {"new": (2, "To Do"), "indeterminate": (4, "In Progress"), "done": (3, "Done")}

EMPLOYEES = "Red Hat Employee"
"""A security level, and the group that every account is in."""
EMBARGO = "Embargoed Security Issue"
LEVELS = {EMPLOYEES: EMPLOYEES, EMBARGO: EMBARGOED}
"""The group that sees each level. So do the people named on an issue."""
ROLES = {"Users": EMPLOYEES, "Developers": EDIT_BUGS}


def groups(account: Account | None) -> tuple[str, ...]:
    return (EMPLOYEES, *account.groups) if account else ()


def account_id(account: Account) -> str:
    return f"712020:00000000-0000-4000-8000-{account.id:012}"


def user_key(account: Account) -> str:
    return f"JIRAUSER{account.id}"


USERS = {
    spelling.casefold(): account
    for account in ACCOUNTS
    for spelling in (account.name, account.login, account_id(account), user_key(account))
}


class LinkType(NamedTuple):
    id: str
    name: str
    inward: str
    outward: str


LINK_TYPES = (
    LinkType("10000", "Blocks", "is blocked by", "blocks"),
    LinkType("10001", "Cloners", "is cloned by", "clones"),
    LinkType("10002", "Depend", "is depended on by", "depends on"),
    LinkType("10003", "Duplicate", "is duplicated by", "duplicates"),
    LinkType("10004", "Related", "is related to", "relates to"),
)


@dataclass(frozen=True)
class Field:
    id: str
    name: str
    type: str
    jql: tuple[str, ...] = ()
    """A system field's names in a query."""
    many: bool = False
    editable: bool = True
    widget: str = ""
    """A custom field's type."""
    options: tuple[str, ...] = ()

    @property
    def custom_id(self) -> str:
        return self.id.removeprefix("customfield_") if self.widget else ""

    @property
    def clause_names(self) -> tuple[str, ...]:
        return (f"cf[{self.custom_id}]", self.name) if self.widget else self.jql


TARGET_VERSION = "Target Version"
QA_CONTACT = "QA Contact"
_SEVERITIES = ("Critical", "Important", "Moderate", "Low", "Informational")
_BLOCKER_STATES = ("Proposed", "Approved", "Rejected")
FIELDS = (
    Field("project", "Project", "project", ("project",), editable=False),
    Field("issuetype", "Issue Type", "issuetype", ("issuetype", "type")),
    Field("summary", "Summary", "string", ("summary",)),
    Field("description", "Description", "string", ("description",)),
    Field("environment", "Environment", "string", ("environment",)),
    Field("status", "Status", "status", ("status",), editable=False),
    Field("resolution", "Resolution", "resolution", ("resolution",), editable=False),
    Field("priority", "Priority", "priority", ("priority",)),
    Field("security", "Security Level", "securitylevel", ("level",)),
    Field("labels", "Labels", "string", ("labels",), many=True),
    Field("components", "Component/s", "component", ("component",), many=True),
    Field("versions", "Affects Version/s", "version", ("affectedVersion",), many=True),
    Field("fixVersions", "Fix Version/s", "version", ("fixVersion",), many=True),
    Field("assignee", "Assignee", "user", ("assignee",)),
    Field("reporter", "Reporter", "user", ("reporter",)),
    Field("creator", "Creator", "user", ("creator",), editable=False),
    Field("created", "Created", "datetime", ("created", "createdDate"), editable=False),
    Field("updated", "Updated", "datetime", ("updated", "updatedDate"), editable=False),
    Field("resolutiondate", "Resolved", "datetime", ("resolutiondate", "resolved"), editable=False),
    Field("issuelinks", "Linked Issues", "issuelinks", many=True, editable=False),
    Field("comment", "Comment", "comments-page", ("comment",), editable=False),
    Field("customfield_12319940", TARGET_VERSION, "version", many=True, widget="multiversion"),
    Field("customfield_12315948", QA_CONTACT, "user", widget="userpicker"),
    Field("customfield_12316142", "Severity", "option", widget="select", options=_SEVERITIES),
    Field(
        "customfield_12319743",
        "Release Blocker",
        "option",
        widget="select",
        options=_BLOCKER_STATES,
    ),
    Field("customfield_12316843", "Whiteboard", "string", widget="textfield"),
)

Choices = Mapping[str, str]
"""The id of each name."""


def _numbered(names: Iterable[str], first: int = 10000) -> Choices:
    return {name: str(number) for number, name in enumerate(dict.fromkeys(names), first)}


class Project(NamedTuple):
    id: str
    components: Choices
    versions: Choices


def projects(
    versions: Mapping[str, Sequence[str]], components: Sequence[str] = ()
) -> dict[str, Project]:
    """Each project with its versions. All have the usual components, and these."""
    return {
        key: Project(
            str(number),
            _numbered((*standins.COMPONENTS, *components), number * 10000),
            _numbered(names, number * 10000),
        )
        for number, (key, names) in enumerate(versions.items(), 10)
    }


@dataclass(frozen=True)
class Site:
    projects: Mapping[str, Project]
    statuses: tuple[str, ...] = STATUSES
    """An issue starts in the first. Only the last has a resolution."""
    resolutions: tuple[str, ...] = RESOLUTIONS
    """The first is the default."""
    fields: tuple[Field, ...] = FIELDS
    zone: tzinfo = UTC
    """Every account's time zone."""

    def field(self, name: str) -> Field:
        """By its id or name."""
        return next(each for each in self.fields if name in (each.id, each.name))

    def choices(self, field: Field, project: str) -> Choices | None:
        """What a field may hold in a project. None for text, times and users."""
        if field.type == "version":
            return self.projects[project].versions
        if field.type == "component":
            return self.projects[project].components
        if field.options:
            return _numbered(field.options, int(field.custom_id) * 10)
        return self._choices.get(field.type)

    def category(self, status: str) -> str:
        return {self.statuses[0]: "new", self.statuses[-1]: "done"}.get(status, "indeterminate")

    @cached_property
    def _choices(self) -> dict[str, Choices]:
        return {
            "project": {key: project.id for key, project in self.projects.items()},
            "issuetype": _numbered(ISSUE_TYPES, 1),
            "status": _numbered(self.statuses),
            "resolution": _numbered(self.resolutions),
            "priority": _numbered(PRIORITIES, 1),
            "securitylevel": _numbered(LEVELS),
        }


def usual(components: Sequence[str] = ()) -> Site:
    return Site(projects({PROJECT: (*standins.EVERY_RELEASE, *standins.VERSIONS)}, components))
