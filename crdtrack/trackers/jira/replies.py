"""Jira's replies as plain values.

A reply of the wrong shape raises a built-in error, which the connection reports as `Unreachable`.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from crdtrack.config.trackers import JiraConfig, JiraWorkflowConfig
from crdtrack.model.bugs import (
    KEY_PATTERN,
    NO_RESOLUTION,
    Bug,
    BugAccess,
    BugKey,
    Move,
    pull_request_url,
)
from crdtrack.model.errors import BadInput
from crdtrack.model.text import did_you_mean
from crdtrack.trackers.jira.site import as_plain_text
from crdtrack.trackers.text import WRONG_SHAPE, expect, free_text, tokens_in

PROPERTY = "crdtrack"
"""The key under which our issues, comments and transitions hold their marker."""
BLOCKS, CLONERS = "Blocks", "Cloners"
_BACKPORT_LABEL = re.compile(rf"jlp-[^:]+:({KEY_PATTERN})")
# What OpenShift's release controller and Konflux write on an issue.
_FIX_INCLUDED = re.compile(r"Fix included in (?:accepted )?release ([\w.+-]{0,200}\w)")
_RELEASED = "Fixed in Konflux Advisory "
_SYSTEM_FIELDS = (
    *("summary", "status", "resolution", "components", "versions", "assignee", "labels"),
    *("security", "issuelinks", "created", "updated"),
)


class Fields(NamedTuple):
    """The ids of the fields that the config names. Several fields can have one name."""

    target: tuple[str, ...]
    qa_contact: tuple[str, ...]
    severity: tuple[str, ...]
    whiteboard: tuple[str, ...]

    @classmethod
    def parse(cls, reply: Any, settings: JiraConfig) -> Self:
        """Only the target's must exist, unless the config names another itself."""
        known = {expect(str, each["id"]): expect(str, each["name"]) for each in expect(list, reply)}

        def ids_of(key: str) -> tuple[str, ...]:
            name = getattr(settings, key)
            found = tuple(each for each in known if is_same(name, each, known[each]))
            if not found and (key == "release_field" or key in settings.model_fields_set):
                hint = did_you_mean(name, known.values())
                raise BadInput(f"Jira shows no field {name!r}: check jira.{key}{hint}")
            return found

        keys = ("release_field", "qa_contact_field", "severity_field", "whiteboard_field")
        return cls(*map(ids_of, keys))


@dataclass(frozen=True)
class IssueParser:
    fields: Fields
    workflow: JiraWorkflowConfig
    projects: Collection[str]
    """The configured ones. Who may see any other is not known, so its issues are restricted."""
    version_clauses: tuple[str, ...] = ()
    """What JQL calls the target's fields, if they hold versions."""

    @classmethod
    def of_site(cls, reply: Any, settings: JiraConfig, projects: Collection[str]) -> Self:
        """From the list of all fields."""
        fields = Fields.parse(reply, settings)
        targets = [each for each in reply if each["id"] in fields.target]
        if not all("version" in each.get("schema", {}).values() for each in targets):
            targets = []
        clauses = (name for each in targets for name in each.get("clauseNames", ()))
        plain = tuple(name for name in clauses if re.fullmatch(r"cf\[\d+\]|fixVersion", name))
        return cls(fields, settings.workflow, projects, plain)

    @property
    def wanted(self) -> list[str]:
        return [*dict.fromkeys((*_SYSTEM_FIELDS, *(each for ids in self.fields for each in ids)))]

    def bug(self, issue: Any) -> Bug:
        """Without its pull requests, which are a request of their own."""
        key = key_of(issue)
        try:
            return self._bug(key, issue["fields"])
        except WRONG_SHAPE:
            return Bug(key, BugAccess.UNREADABLE, restricted=True)

    def marks(self, issue: Any) -> str:
        """The text that holds its links: some of its labels, and any whiteboard."""
        fields = issue["fields"]
        labels = (each for each in names(fields.get("labels")) if tokens_in(each))
        return " ".join((*labels, *names(_first(fields, self.fields.whiteboard))))

    def _bug(self, key: BugKey, fields: Any) -> Bug:
        status = spelt(self.workflow, fields["status"]["name"])
        resolution = spelt(self.workflow, _name(fields.get("resolution")))
        component, sub_component = split_component(_name(fields.get("components")))
        labels, links = names(fields.get("labels")), expect(list, fields.get("issuelinks") or [])
        originals = _linked(links, CLONERS, "outward")
        # OpenShift's bot names backports in labels too, which show even a hidden one.
        labelled = (BugKey(m[1]) for m in map(_BACKPORT_LABEL.fullmatch, labels) if m)
        clones = {*_linked(links, CLONERS, "inward"), *(() if originals else labelled)} - {key}
        survivors = _linked(links, "Duplicate", "outward")
        is_duplicate = resolution == self.workflow.duplicate and survivors
        groups = names(fields.get("security"))
        groups += () if key.project in self.projects else (f"project {key.project}",)
        comments = (fields.get("comment") or {}).get("comments") or ()
        said = [each.get("body") or "" for each in comments]
        builds = [match[1] for match in map(_FIX_INCLUDED.match, said) if match]
        return Bug(
            id=key,
            summary=free_text(fields["summary"]),
            status=status,
            resolution=resolution or (NO_RESOLUTION if status in self.workflow.closed else ""),
            product=key.project,
            component=component,
            sub_component=sub_component,
            versions=names(fields.get("versions")),
            targets=_targets(_first(fields, self.fields.target)),
            assignee=_person(fields.get("assignee")),
            qa_contact=_person(_first(fields, self.fields.qa_contact)),
            severity=_name(_first(fields, self.fields.severity)),
            restricted=bool(groups or fields.get("security")),
            groups=groups,
            whiteboard=self.marks({"fields": fields}),
            keywords=tuple(label for label in labels if not tokens_in(label)),
            duplicate_of=survivors[0] if is_duplicate else None,
            depends_on=_either(links, (BLOCKS, "inward"), ("Depend", "outward")),
            blocks=_either(links, (BLOCKS, "outward"), ("Depend", "inward")),
            clone_of=originals[0] if originals else None,
            clones=tuple(sorted(clones)),
            fixed_in=builds[-1] if builds else "",
            is_released=any(each.startswith(_RELEASED) for each in said),
            created_at=_time(fields["created"]),
            changed_at=_time(fields["updated"]),
            abridged=True,
        )


@dataclass(frozen=True)
class Comment:
    author: str
    at: datetime
    lines: list[str]
    marker: str | None
    """This and `status` are what we stored with a comment of ours, if Jira gives that back."""
    status: str | None

    @property
    def may_announce_a_move(self) -> bool:
        return bool(self.status or not self.marker)


@dataclass(frozen=True)
class Transition:
    """One that can be made now."""

    id: str
    to: str
    screen: Mapping[str, Any]


@dataclass(frozen=True)
class ScreenField:
    id: str
    name: str
    is_list: bool
    kind: str
    """The type of its value, or of each item."""
    choices: Mapping[str, str]
    """The ids of its allowed values, by name."""


class Change(NamedTuple):
    """A change of status, in the changelog."""

    order: tuple[datetime, int]
    move: Move
    marker: str | None


def server_info(reply: Any) -> tuple[bool, datetime | None]:
    """Whether it is Cloud, and its time, which it need not tell."""
    time = reply.get("serverTime")
    return reply.get("deploymentType") == "Cloud", _time(time) if time else None


def account(user: Any) -> str:
    return expect(str, user.get("accountId") or user.get("key") or user["name"])


def key_of(issue: Any) -> BugKey:
    return BugKey(expect(str, issue["key"]))


def status(issue: Any) -> str:
    return expect(str, issue["fields"]["status"]["name"])


def description(issue: Any) -> str:
    return as_plain_text(free_text(issue["fields"].get("description") or ""))


def pull_requests(reply: Any) -> tuple[str, ...]:
    addresses = (expect(str, link["object"].get("url") or "") for link in expect(list, reply))
    return tuple(sorted(set(filter(None, map(pull_request_url, addresses)))))


def comment(reply: Any) -> Comment:
    stored = (each["value"] for each in reply.get("properties") or () if each["key"] == PROPERTY)
    ours: Any = next(stored, {})
    return Comment(
        author=_author(reply),
        at=_time(reply["created"]),
        lines=[line.strip() for line in as_plain_text(reply.get("body") or "").splitlines()],
        marker=ours.get("marker"),
        status=ours.get("status"),
    )


def transitions(reply: Any) -> list[Transition]:
    return [
        Transition(str(each["id"]), expect(str, each["to"]["name"]), each.get("fields") or {})
        for each in expect(list, reply["transitions"])
        if each.get("isAvailable", True)
    ]


def change(entry: Any, workflow: JiraWorkflowConfig) -> Change | None:
    """None for an entry that leaves the status as it was."""
    items = {
        item.get("fieldId") or item["field"]: item
        for item in expect(list, entry["items"])
        if item.get("fieldtype") != "custom"
    }
    if "status" not in items:
        return None
    old, new = (spelt(workflow, items["status"][end]) for end in ("fromString", "toString"))
    cleared = spelt(workflow, items.get("resolution", {}).get("fromString") or "")
    move = Move(_author(entry), _time(entry["created"]), old, new, cleared)
    marker = ((entry.get("historyMetadata") or {}).get("extraData") or {}).get(PROPERTY)
    return Change((move.at, int(entry["id"])), move, marker) if old != new else None


def screen_field(reply: Any) -> ScreenField:
    allowed = (e for e in reply.get("allowedValues") or () if isinstance(e, dict) and "id" in e)
    return ScreenField(
        id=expect(str, reply.get("fieldId") or reply["key"]),
        name=expect(str, reply["name"]),
        is_list=reply["schema"]["type"] == "array",
        kind=reply["schema"].get("items") or reply["schema"]["type"],
        choices={_first(each, ("name", "value")) or "": str(each["id"]) for each in allowed},
    )


def edit_screen(reply: Any) -> list[ScreenField]:
    return [screen_field({**each, "fieldId": name}) for name, each in reply["fields"].items()]


def active(reply: Any) -> tuple[str, ...]:
    """The names of a project's components or versions."""
    return names([each for each in expect(list, reply) if not each.get("archived")])


def split_component(name: str) -> tuple[str, str]:
    """`Networking / router` is a component and a sub-component. `CI/CD` is one name."""
    component, _, sub_component = name.partition(" / ")
    return component.strip(), sub_component.strip()


def is_same(name: str, *others: str) -> bool:
    return name.casefold() in map(str.casefold, others)


def spelt(workflow: JiraWorkflowConfig, name: str) -> str:
    """A status or resolution as the config spells it, since Jira ignores case."""
    for _key, given in workflow:
        for each in [given] if isinstance(given, str) else given:
            if is_same(name, each):
                return str(each)
    return expect(str, name)


def _linked(links: Iterable[Any], kind: str, direction: str) -> list[BugKey]:
    """The oldest link first."""
    end = f"{direction}Issue"
    found = (each for each in links if is_same(kind, each["type"]["name"]) and each.get(end))
    return [key_of(each[end]) for each in sorted(found, key=lambda each: int(each["id"]))]


def _either(links: Collection[Any], *kinds: tuple[str, str]) -> tuple[BugKey, ...]:
    return tuple(sorted({key for kind in kinds for key in _linked(links, *kind)}))


def _first(fields: Any, ids: Iterable[str]) -> Any:
    return next(filter(None, map(fields.get, ids)), None)


def _targets(value: Any) -> tuple[str, ...]:
    """Among several, the archived ones do not count."""
    listed = value if isinstance(value, list) else []
    return names([v for v in listed if not (isinstance(v, dict) and v.get("archived"))] or value)


def names(value: Any) -> tuple[str, ...]:
    """Of a text, a named thing, an option, or a list of any of these."""
    listed = filter(None, value if isinstance(value, list) else [value])
    return tuple(
        free_text(each.get("name") or each["value"] if isinstance(each, dict) else each)
        for each in listed
    )


def _name(value: Any) -> str:
    return next(iter(names(value)), "")


def _person(value: Any) -> str:
    """Cloud may hide the address, and has no login name."""
    user = value[0] if value and isinstance(value, list) else value
    if isinstance(user, dict):
        user = _first(user, ("emailAddress", "name", "displayName", "accountId"))
    return free_text(user or "")


def _author(entry: Any) -> str:
    """Nobody is the author of what automation did."""
    return account(entry["author"]) if entry.get("author") else ""


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)
