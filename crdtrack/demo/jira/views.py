"""Issues and settings as Jira's JSON, for one reader."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from crdtrack.demo.jira import site
from crdtrack.demo.jira.issues import Change, Comment, Database, Issue, Json, Link, Transition
from crdtrack.demo.jira.site import Field, LinkType
from crdtrack.demo.standins import BY_API_KEY, Account

_LINKED_FIELDS = ("summary", "status", "priority", "issuetype")
_WIDGETS = "com.atlassian.jira.plugin.system.customfieldtypes"


class Selection(NamedTuple):
    """What a request wants of each issue."""

    fields: Sequence[str]
    expand: Collection[str] = ()
    properties: Collection[str] = ()

    def has(self, field: Field) -> bool:
        if f"-{field.id}" in self.fields:
            return False
        if field.id in self.fields or "*all" in self.fields:
            return True
        only_exclusions = all(each.startswith("-") for each in self.fields)
        return field.id != "comment" and (only_exclusions or "*navigable" in self.fields)


class Views:
    def __init__(self, database: Database, reader: Account | None, url: str) -> None:
        self.url = url
        """Of the API, without a slash at the end."""
        self._database, self._site, self._reader = database, database.site, reader

    def time(self, time: datetime) -> str:
        local = time.astimezone(self._site.zone)
        return f"{local:%Y-%m-%dT%H:%M:%S}.{local.microsecond // 1000:03}{local:%z}"

    def user(self, name: str) -> Json:
        """With Cloud's `accountId`, and Data Center's `name` and `key`."""
        account = BY_API_KEY[name]
        return {
            "self": f"{self.url}/user?accountId={site.account_id(account)}",
            "accountId": site.account_id(account),
            "accountType": "atlassian",
            "name": account.name,
            "key": site.user_key(account),
            "emailAddress": account.login,
            "displayName": account.real_name,
            "active": True,
            "timeZone": str(self._site.zone),
        }

    def choices(self, name: str, project: str) -> list[Json]:
        field = self._site.field(name)
        names = self._site.choices(field, project) or ()
        return [self.value(field, project, each) for each in names]

    def value(self, field: Field, project: str, value: Any) -> Any:
        if field.type == "user":
            return self.user(value)
        if field.type == "datetime":
            return self.time(value)
        if (choices := self._site.choices(field, project)) is None:
            return value
        is_option = field.type == "option"
        resource = "customFieldOption" if is_option else field.type
        view: Json = {
            "self": f"{self.url}/{resource}/{choices[value]}",
            "id": choices[value],
            "value" if is_option else "name": value,
        }
        if field.type == "status":
            key = self._site.category(value)
            number, name = site.CATEGORIES[key]
            view["statusCategory"] = {"id": number, "key": key, "name": name}
        elif field.type == "version":
            view |= {"archived": False, "released": False}
        elif field.type == "project":
            view |= {"key": value, "projectTypeKey": "software"}
        elif field.type == "issuetype":
            view["subtask"] = False
        return view

    def field(self, field: Field) -> Json:
        flags = {"orderable": field.editable, "navigable": field.id != "comment"}
        return {
            **self._described(field),
            **flags,
            "id": field.id,
            "custom": bool(field.widget),
            "searchable": bool(field.clause_names),
            "clauseNames": field.clause_names,
        }

    def screen(self, fields: Sequence[Field], project: str) -> dict[str, Json]:
        screen = {}
        for field in fields:
            view = screen[field.id] = self._described(field)
            view["required"] = field.id in self._database.required()
            view["hasDefaultValue"] = field.id in ("priority", "reporter", "resolution")
            view["operations"] = ["add", "set", "remove"] if field.many else ["set"]
            if allowed := self.choices(field.id, project):
                view["allowedValues"] = allowed
        return screen

    def _described(self, field: Field) -> Json:
        schema: Json = (
            {"type": "array", "items": field.type} if field.many else {"type": field.type}
        )
        if field.widget:
            schema |= {"custom": f"{_WIDGETS}:{field.widget}", "customId": int(field.custom_id)}
        else:
            schema["system"] = field.id
        return {"key": field.id, "name": field.name, "schema": schema}

    def reference(self, issue: Issue) -> Json:
        return {"id": str(issue.id), "key": issue.key, "self": f"{self.url}/issue/{issue.id}"}

    def issue(self, issue: Issue, wanted: Selection) -> Json:
        view = self.reference(issue)
        fields = [field for field in self._site.fields if wanted.has(field)]
        if fields:
            view["fields"] = {field.id: self._field_value(issue, field) for field in fields}
        if wanted.properties:
            view["properties"] = {
                key: value
                for key, value in issue.properties.items()
                if key in wanted.properties or "*all" in wanted.properties
            }
        if "names" in wanted.expand:
            view["names"] = {field.id: field.name for field in fields}
        if "changelog" in wanted.expand:
            view["changelog"] = _whole("histories", [self.change(each) for each in issue.changes])
        if "transitions" in wanted.expand:
            offered = self._database.transitions(issue, self._reader)
            view["transitions"] = [self.transition(issue, each) for each in offered]
        return view

    def _field_value(self, issue: Issue, field: Field) -> Any:
        if field.id == "comment":
            comments = issue.comments_for(self._reader)
            return _whole("comments", [self.comment(issue, each) for each in comments])
        if field.id == "issuelinks":
            return [view for link in issue.links if (view := self.link(link, issue))]
        values = [self.value(field, issue.project, each) for each in issue.all_of(field)]
        if field.many:
            return values or (None if field.widget else [])
        return values[0] if values else None

    def link(self, link: Link, seen_from: Issue | None = None) -> Json | None:
        """An issue shows only the other end. A link to a hidden issue is hidden too."""
        view = {
            "id": str(link.id),
            "self": f"{self.url}/issueLink/{link.id}",
            "type": self.link_type(link.type),
        }
        for name, end in (("inwardIssue", link.inward), ("outwardIssue", link.outward)):
            if seen_from is None or end != seen_from.id:
                if (other := self._database.find(end, self._reader)) is None:
                    return None
                view[name] = self.issue(other, Selection(_LINKED_FIELDS))
        return view

    def link_type(self, kind: LinkType) -> Json:
        return kind._asdict() | {"self": f"{self.url}/issueLinkType/{kind.id}"}

    def comment(self, issue: Issue, comment: Comment, expand: Collection[str] = ()) -> Json:
        view: Json = {
            "self": f"{self.url}/issue/{issue.id}/comment/{comment.id}",
            "id": str(comment.id),
            "author": self.user(comment.author),
            "updateAuthor": self.user(comment.editor),
            "body": comment.body,
            "created": self.time(comment.created),
            "updated": self.time(comment.updated),
        }
        if comment.visibility:
            view["visibility"] = comment.visibility
        if "properties" in expand:
            view["properties"] = [{"key": k, "value": v} for k, v in comment.properties.items()]
        return view

    def change(self, change: Change) -> Json:
        view = {
            "id": str(change.id),
            "author": self.user(change.author),
            "created": self.time(change.created),
            "items": change.items,
        }
        return view | ({"historyMetadata": change.metadata} if change.metadata else {})

    def transition(self, issue: Issue, transition: Transition) -> Json:
        return {
            "id": transition.id,
            "name": transition.status,
            "to": self.value(self._site.field("status"), issue.project, transition.status),
            "hasScreen": transition.screen is not None,
        }


def _whole(name: str, entries: list[Json]) -> Json:
    return {"startAt": 0, "maxResults": len(entries), "total": len(entries), name: entries}
