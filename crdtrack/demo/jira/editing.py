"""Changing issues. An edit applies entirely or not at all."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from crdtrack.demo.jira import site
from crdtrack.demo.jira.issues import (
    Change,
    Comment,
    Database,
    Fault,
    Issue,
    Json,
    Link,
    audience,
    expect,
)
from crdtrack.demo.jira.site import Field, LinkType
from crdtrack.demo.standins import EDIT_BUGS, Account

_LONGEST_LINE = 255
_LONGEST_TEXT = 32767
_LONGEST_PROPERTY = 32768
_LONG_TEXTS = ("description", "environment")
_NAME_KEYS = {"project": "key", "option": "value"}


class Edit:
    """What one account does in one request."""

    def __init__(self, database: Database, author: Account) -> None:
        self._database = database
        self._site = database.site
        self._author = author
        self._now = database.now()

    def create(self, body: Json) -> Issue:
        fields = expect(dict, body.get("fields"), "fields")
        try:
            project = self._one(self._site.field("project"), "", fields.get("project"))
        except ValueError:
            raise Fault({"project": "valid project is required"}) from None
        me = self._author.name
        qa_contacts = {each.id: "qa" for each in self._site.fields if each.widget == "userpicker"}
        defaults = {"project": project, "status": self._site.statuses[0], "priority": "Undefined"}
        defaults |= {"creator": me, "reporter": me, "assignee": "dev", **qa_contacts}
        screen = self._database.create_screen()
        values = self._values(defaults, body, screen, self._database.required())
        values |= {"created": self._now, "updated": self._now}
        properties, links = _properties(body), self._requested_links(body)
        key = self._database.next_key(project)
        issue = self._database.store(Issue(next(self._database.serials), key, values, properties))
        self._add_links(issue, links)
        return issue

    def edit(self, issue: Issue, body: Json) -> None:
        self._need_rights("edit")
        values = self._values(issue.values, body, self._database.edit_screen())
        links = self._requested_links(body)
        self._apply(issue, body, values, self._requested_comments(body))
        self._add_links(issue, links)

    def transition(self, issue: Issue, body: Json) -> None:
        wanted = expect(dict, body.get("transition"), "transition").get("id")
        if wanted is None:
            raise Fault("Missing 'transition' identifier")
        offered = {each.id: each for each in self._database.transitions(issue, self._author)}
        if (chosen := offered.get(str(wanted))) is None:
            raise Fault(f"Transition id '{wanted}' is not valid for this issue.")
        values = self._values(issue.values, body, chosen.screen or ())
        outcome: Json = {"status": chosen.status, "resolution": None, "resolutiondate": None}
        if chosen.status == self._site.statuses[-1]:
            resolution = values.get("resolution") or self._site.resolutions[0]
            outcome |= {"resolution": resolution, "resolutiondate": self._now}
        comments = [] if chosen.screen is None else self._requested_comments(body)
        self._apply(issue, body, values | outcome, comments)

    def comment(self, issue: Issue, body: Json) -> Comment:
        comment = self._new_comment(body)
        self.save(replace(issue, comments=(*issue.comments, comment)))
        return comment

    def change_comment(self, issue: Issue, old: Comment, body: Json | None) -> None:
        """None deletes it."""
        if old.author != self._author.name:
            self._need_rights("change the comments of")
        changed = []
        if body is not None:
            new = self._new_comment(body)
            kept = old.properties | new.properties
            changed = [
                replace(new, id=old.id, author=old.author, created=old.created, properties=kept)
            ]
        comments = [each for each in issue.comments if each is not old] + changed
        self.save(replace(issue, comments=tuple(sorted(comments, key=lambda each: each.id))))

    def link(self, body: Json) -> Link:
        self._need_rights("link", HTTPStatus.UNAUTHORIZED)
        inward, outward = (self._named_issue(body, end) for end in ("inwardIssue", "outwardIssue"))
        comments = [self._new_comment(body["comment"])] if body.get("comment") else []
        link = self._link(_link_type(body), inward.id, outward.id)
        if comments:
            inward = self._database.issues[inward.id]
            self.save(replace(inward, comments=(*inward.comments, *comments)))
        return link

    def unlink(self, link: Link) -> None:
        self._need_rights("link", HTTPStatus.UNAUTHORIZED)
        for issue, other, sentence in self._ends(link):
            links = tuple(each for each in issue.links if each != link)
            self.save(replace(issue, links=links), [item("Link", (other, sentence), None)])

    def remote_link(self, issue: Issue, body: Json) -> tuple[int, bool]:
        """Its id, and whether it is new. Only a `globalId` keeps it from being repeated."""
        self._need_rights("link")
        target = expect(dict, body.get("object"), "object")
        for name in ("url", "title"):
            if not expect(str, target.get(name), name):
                raise Fault({name: f"'{name}' is required."})
        global_id = body.get("globalId")
        same = [each for each in issue.remote_links if global_id == each.get("globalId", object())]
        link: Json = {
            "id": same[0]["id"] if same else next(self._database.serials),
            "application": {},
        }
        link |= {k: body[k] for k in ("globalId", "application", "relationship") if body.get(k)}
        links = (
            *(each for each in issue.remote_links if each not in same),
            link | {"object": target},
        )
        added = (str(link["id"]), f'This issue links to "{target["title"]} (Web Link)"')
        self.save(replace(issue, remote_links=links), [item("RemoteIssueLink", None, added)])
        return link["id"], not same

    def set_property(self, issue: Issue, comment: Comment | None, key: str, value: Any) -> None:
        """Jira does not count this as an update of the issue."""
        if comment is None or comment.author != self._author.name:
            self._need_rights("edit")
        added = _properties({"properties": [{"key": key, "value": value}]})
        if comment is None:
            self._database.store(replace(issue, properties=issue.properties | added))
            return
        new = replace(comment, properties=comment.properties | added)
        comments = tuple(new if each is comment else each for each in issue.comments)
        self._database.store(replace(issue, comments=comments))

    def save(self, issue: Issue, items: Sequence[Json] = (), metadata: Json | None = None) -> None:
        changes = issue.changes
        if items:
            serial = next(self._database.serials)
            changes += (Change(serial, self._author.name, self._now, [*items], metadata or {}),)
        values = issue.values | {"updated": self._now}
        self._database.store(replace(issue, values=values, changes=changes))

    def _need_rights(self, verb: str, status: int = HTTPStatus.FORBIDDEN) -> None:
        if EDIT_BUGS not in self._author.groups:
            raise Fault(f"You do not have permission to {verb} issues in this project.", status)

    def _apply(self, issue: Issue, body: Json, values: Json, comments: list[Comment]) -> None:
        metadata = expect(dict, body.get("historyMetadata"), "historyMetadata")
        properties = issue.properties | _properties(body)
        new = replace(issue, values=values, properties=properties)
        items = list(self._differences(issue, new))
        if items or comments:
            self.save(replace(new, comments=(*issue.comments, *comments)), items, metadata)
        else:
            self._database.store(new)

    def _values(
        self, before: Json, body: Json, screen: Sequence[Field], required: set[str] | None = None
    ) -> Json:
        values, errors = dict(before), {}
        on_screen = {field.id: field for field in screen}
        for name, verb, value in _operations(body):
            try:
                if name not in on_screen:
                    raise ValueError(
                        f"Field '{name}' cannot be set. "
                        "It is not on the appropriate screen, or unknown."
                    )
                values[name] = self._operated(on_screen[name], values, verb, value)
            except ValueError as error:
                errors[name] = str(error)
        for name in required or ("summary", "issuetype"):
            if not values.get(name):
                errors.setdefault(name, f"{self._site.field(name).name} is required.")
        if errors:
            raise Fault(errors)
        return values

    def _operated(self, field: Field, values: Json, verb: str, value: Any) -> Any:
        project, held = values["project"], values.get(field.id) or ()
        if verb not in (("set", "add", "remove") if field.many else ("set",)):
            raise ValueError(f"Field '{field.id}' does not support operation '{verb}'.")
        if verb == "remove":
            removed = self._one(field, project, value)
            return tuple(each for each in held if each != removed)
        if verb == "add":
            return tuple(dict.fromkeys((*held, self._one(field, project, value))))
        if value is None:
            return None
        if not field.many:
            return self._one(field, project, value) or None
        if not isinstance(value, list):
            raise ValueError("data was not an array")
        return tuple(dict.fromkeys(self._one(field, project, each) for each in value))

    def _one(self, field: Field, project: str, value: Any) -> str:
        """A value as it is stored. Raises ValueError with Jira's reason."""
        if field.type == "string":
            return _text(field, value)
        if not isinstance(value, dict):
            raise ValueError(f"The {field.name} must be an object, with an id or a name.")
        if field.type == "user":
            name = next((value[k] for k in ("accountId", "id", "name", "key") if k in value), "")
            if name is None:
                return ""
            if account := site.USERS.get(str(name).casefold()):
                return account.name
            raise ValueError(f"User '{name}' does not exist.")
        choices = self._site.choices(field, project) or {}
        key = "id" if value.get("id") else _NAME_KEYS.get(field.type, "name")
        wanted = str(value.get(key))
        for name, choice_id in choices.items():
            if wanted == (choice_id if key == "id" else name):
                return name
        raise ValueError(f"{field.type.title()} {key} '{wanted}' is not valid")

    def _differences(self, before: Issue, after: Issue) -> Iterator[Json]:
        for field in self._site.fields:
            old, new = before.all_of(field), after.all_of(field)
            if old != new and field.type != "datetime":
                name = field.name if field.widget else field.id
                sides = (self._spelled(field, after.project, each) for each in (old, new))
                kind = "custom" if field.widget else "jira"
                yield item(name, *sides) | {"fieldId": field.id, "fieldtype": kind}

    def _spelled(
        self, field: Field, project: str, names: Sequence[str]
    ) -> tuple[str | None, str] | None:
        if not names:
            return None
        choices = self._site.choices(field, project)
        ids = ", ".join(choices[name] for name in names) if choices else None
        return ids, (" " if field.id == "labels" else ", ").join(names)

    def _new_comment(self, request: object) -> Comment:
        body = expect(dict, request, "comment")
        text = body.get("body")
        if not isinstance(text, str) or not text.strip():
            raise Fault({"comment": "Comment body can not be empty!"})
        if len(text) > _LONGEST_TEXT:
            raise Fault({"comment": _too_long(_LONGEST_TEXT)})
        visibility = expect(dict, body.get("visibility"), "visibility") or None
        if visibility and audience(visibility) not in site.groups(self._author):
            reason = f"You are currently not a member of: {visibility.get('value')}."
            raise Fault({"commentLevel": reason})
        me, serial = self._author.name, next(self._database.serials)
        return Comment(serial, me, me, self._now, self._now, text, visibility, _properties(body))

    def _requested_comments(self, body: Json) -> list[Comment]:
        return [self._new_comment(each) for each in _additions(body, "comment")]

    def _requested_links(self, body: Json) -> list[tuple[LinkType, str, int]]:
        links = []
        for request in _additions(body, "issuelinks"):
            self._need_rights("link")
            end = "inwardIssue" if "inwardIssue" in request else "outwardIssue"
            links.append((_link_type(request), end, self._named_issue(request, end).id))
        return links

    def _add_links(self, issue: Issue, links: list[tuple[LinkType, str, int]]) -> None:
        for kind, end, other in links:
            self._link(kind, *((other, issue.id) if end == "inwardIssue" else (issue.id, other)))

    def _named_issue(self, body: Json, end: str) -> Issue:
        named = expect(dict, body.get(end), end)
        return self._database.read(named.get("id") or named.get("key"), self._author)

    def _link(self, kind: LinkType, inward: int, outward: int) -> Link:
        if inward == outward:
            raise Fault("You cannot link an issue to itself.")
        for link in self._database.issues[inward].links:
            if link[1:] == (kind, inward, outward):
                return link
        link = Link(next(self._database.serials), kind, inward, outward)
        for issue, other, sentence in self._ends(link):
            links = (*issue.links, link)
            self.save(replace(issue, links=links), [item("Link", None, (other, sentence))])
        return link

    def _ends(self, link: Link) -> list[tuple[Issue, str, str]]:
        """Each issue, with the other's key and what its changelog says."""
        inward, outward = self._database.issues[link.inward], self._database.issues[link.outward]
        return [
            (inward, outward.key, f"This issue {link.type.outward} {outward.key}"),
            (outward, inward.key, f"This issue {link.type.inward} {inward.key}"),
        ]


def item(name: str, *sides: tuple[str | None, str] | None) -> Json:
    """A line of the changelog, from the id and text before and after."""
    before, after = (side or (None, None) for side in sides)
    keys = ("field", "fieldtype", "from", "fromString", "to", "toString")
    return dict(zip(keys, (name, "jira", *before, *after), strict=True))


def _operations(body: Json) -> Iterator[tuple[str, str, Any]]:
    """(field, verb, value), from both `fields` and `update`."""
    fields = expect(dict, body.get("fields"), "fields")
    for name, value in fields.items():
        yield name, "set", value
    for name, operations in expect(dict, body.get("update"), "update").items():
        if name in fields:
            raise Fault(f"Field '{name}' cannot appear in both 'fields' and 'update'")
        if name not in ("comment", "issuelinks"):
            for operation in expect(list, operations, name):
                yield from ((name, *each) for each in expect(dict, operation, name).items())


def _additions(body: Json, name: str) -> list[Json]:
    operations = expect(list, expect(dict, body.get("update"), "update").get(name), name)
    return [expect(dict, expect(dict, each, name).get("add"), name) for each in operations]


def _text(field: Field, value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("Operation value must be a string")
    longest = _LONGEST_TEXT if field.id in _LONG_TEXTS else _LONGEST_LINE
    if len(value) > longest:
        raise ValueError(_too_long(longest))
    if field.id == "summary" and ("\n" in value or "\r" in value):
        raise ValueError("The summary is invalid because it contains newline characters.")
    if field.id == "labels" and value.split() != [value]:
        raise ValueError(f"The label '{value}' contains spaces which is invalid.")
    return value if value.strip() else ""


def _too_long(longest: int) -> str:
    return f"The entered text is too long. It exceeds the allowed limit of {longest:,} characters."


def _properties(body: Json) -> Json:
    properties: Json = {}
    for each in expect(list, body.get("properties"), "properties"):
        key, value = expect(dict, each, "properties").get("key"), each.get("value")
        if not 0 < len(expect(str, key, "key")) <= _LONGEST_LINE or value is None:
            raise Fault("A property needs a key of up to 255 characters, and a value.")
        if len(json.dumps(value)) > _LONGEST_PROPERTY:
            raise Fault(_too_long(_LONGEST_PROPERTY))
        properties[str(key)] = value
    return properties


def _link_type(body: Json) -> LinkType:
    wanted = expect(dict, body.get("type"), "type")
    for kind in site.LINK_TYPES:
        if str(wanted.get("id")) == kind.id or str(wanted.get("name")).title() == kind.name:
            return kind
    name = wanted.get("name") or wanted.get("id")
    raise Fault(f"No issue link type with name '{name}' found.", HTTPStatus.NOT_FOUND)
