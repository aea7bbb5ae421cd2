"""Someone who uses the stand-in by hand, as people do in the demo's story."""

from functools import cached_property
from typing import Any

import requests

from crdtrack.demo.jira import site
from crdtrack.demo.jira.issues import Json
from crdtrack.demo.standins import COMPONENTS
from crdtrack.model.bugs import BugKey
from crdtrack.model.errors import Refused

_TIMEOUT_SECONDS = 10
_WIDGETS = {"target": "multiversion", "qa_contact": "userpicker", "whiteboard": "textfield"}
_SYSTEM_FIELDS = {"component": "components", "version": "versions", "type": "issuetype"}
_CLONED_FIELDS = ("summary", "project", "component", "version", "target", "labels", "security")


class Person:
    """Values are plain names. What the server turns down raises `Refused`.

    A field goes by its id or its name in lower case, or is `component`, `version` or `target`.
    """

    def __init__(self, url: str, token: str = "human") -> None:
        self._url = f"{url}/rest/api/2"
        self._token = token

    def file(self, summary: str, **fields: Any) -> BugKey:
        """No issue starts as ON_QA or the like, so a `status` is set in a second step."""
        progress = {name: fields.pop(name) for name in ("status", "resolution") if name in fields}
        usual: Json = {"project": site.PROJECT, "type": "Bug", "component": COMPONENTS[0]}
        is_usual = fields.get("project", site.PROJECT) == site.PROJECT
        version = "4.3.0" if is_usual else fields.get("version") or fields.get("target")
        usual |= {"summary": summary, "description": summary, "version": version, "target": version}
        key = BugKey(self.send("POST", "issue", {"fields": self._encoded(usual | fields)})["key"])
        self.update(key, **progress)
        return key

    def update(self, key: str, /, **fields: Any) -> None:
        status, resolution, comment = (
            fields.pop(name, None) for name in ("status", "resolution", "comment")
        )
        if fields:
            self.send("PUT", f"issue/{key}", {"fields": self._encoded(fields)})
        if comment:
            self.comment(key, comment)
        if status:
            offered = self.send("GET", f"issue/{key}/transitions")["transitions"]
            ids = {each["to"]["name"].casefold(): each["id"] for each in offered}
            body: Json = {"transition": {"id": ids.get(status.casefold(), status)}}
            body["fields"] = {"resolution": {"name": resolution}} if resolution else {}
            self.send("POST", f"issue/{key}/transitions", body)

    def comment(self, key: str, text: str, group: str | None = None) -> None:
        visibility = {"visibility": {"type": "group", "value": group}} if group else {}
        self.send("POST", f"issue/{key}/comment", {"body": text, **visibility})

    def link(self, kind: str, inward: str, outward: str) -> None:
        ends = {"inwardIssue": {"key": inward}, "outwardIssue": {"key": outward}}
        self.send("POST", "issueLink", {"type": {"name": kind}, **ends})

    def remote_link(self, key: str, url: str) -> None:
        self.send("POST", f"issue/{key}/remotelink", {"object": {"url": url, "title": url}})

    def copy(self, key: str, /, **fields: Any) -> BugKey:
        """The first step of a clone. It has no links yet, and the target of its original."""
        original = self.bug(key)
        # The wording of OpenShift's bot, because scripts match on it.
        notice = f"This is a clone of issue {original['key']}."
        copied = {name: original[name] for name in _CLONED_FIELDS}
        copied["description"] = f"{notice}\n\n{original['description'] or ''}"
        return self.file(**copied | fields)

    def clone(self, key: str, /, *, target: str | None = None, **fields: Any) -> BugKey:
        """A backport, in the steps that OpenShift's bot takes."""
        clone = self.copy(key, **fields)
        self.link("Cloners", clone, key)
        self.link("Blocks", key, clone)
        self.update(clone, target=target)
        return clone

    def bug(self, key: str, /) -> Json:
        """`component`, `version` and `target` are the first of their lists.

        Each of `links` is (type, "inwardIssue" or "outwardIssue", the other's key).
        """
        issue = self.send("GET", f"issue/{key}?fields=*navigable")
        fields = issue["fields"]
        links = [
            (link["type"]["name"], end, link[end]["key"])
            for link in fields.pop("issuelinks")
            for end in ("inwardIssue", "outwardIssue")
            if end in link
        ]
        bug = {name: _plain(fields.get(each["id"])) for name, each in self._fields.items()}
        firsts = {name: (bug[name] or [None])[0] for name in ("component", "version", "target")}
        return bug | firsts | {"id": issue["id"], "key": issue["key"], "links": links}

    def description(self, key: str, /) -> str:
        return str(self.bug(key)["description"])

    def comments(self, key: str, /) -> list[str]:
        return [each["body"] for each in self.all_comments(key)]

    def all_comments(self, key: str, /) -> list[Json]:
        """As Jira gives them, each with its `author` and any `visibility`."""
        return list(
            self.send("GET", f"issue/{key}?fields=comment")["fields"]["comment"]["comments"]
        )

    def search(self, jql: str) -> list[str]:
        keys: list[str] = []
        while True:
            page = self.send(
                "POST", "search", {"jql": jql, "fields": ["key"], "startAt": len(keys)}
            )
            keys += [issue["key"] for issue in page["issues"]]
            if len(keys) >= page["total"]:
                return keys

    def send(self, method: str, path: str, body: object = None) -> Any:
        with requests.Session() as session:
            session.trust_env = False  # The stand-in is on loopback: no proxy, no ~/.netrc.
            session.headers["Authorization"] = f"Bearer {self._token}"
            url = f"{self._url}/{path}"
            reply = session.request(method, url, json=body, timeout=_TIMEOUT_SECONDS)
        if not reply.ok:
            raise Refused(f"Jira answered {reply.status_code}: {reply.text}")
        return reply.json() if reply.content else None

    @cached_property
    def _fields(self) -> dict[str, Json]:
        listed = self.send("GET", "field")
        known = {each["name"].lower().replace(" ", "_"): each for each in listed if each["custom"]}
        known |= {each["id"]: each for each in listed}
        widgets = {each["schema"].get("custom", "").rpartition(":")[2]: each for each in listed}
        known |= {name: widgets[widget] for name, widget in _WIDGETS.items()}
        return known | {name: known[field] for name, field in _SYSTEM_FIELDS.items()}

    def _encoded(self, fields: Json) -> Json:
        return {
            self._fields[name]["id"]: _encoded(self._fields[name]["schema"], value)
            for name, value in fields.items()
        }


def _encoded(schema: Json, value: Any) -> Any:
    if value is None or schema["type"] == "string":
        return value
    if schema["type"] == "array":
        values = [value] if isinstance(value, str) else value
        return [_encoded({"type": schema["items"]}, each) for each in values]
    return {{"project": "key", "option": "value"}.get(schema["type"], "name"): value}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value.get("name", value.get("value")) if isinstance(value, dict) else value
