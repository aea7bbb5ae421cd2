"""Someone who uses the stand-in by hand, as people do in the demo's story."""

from typing import Any

import requests

from crdtrack.demo.bugzilla import site
from crdtrack.demo.standins import COMPONENTS
from crdtrack.model.errors import Refused

_TIMEOUT_SECONDS = 10
_CLONED_FIELDS = (
    *("summary", "product", "component", "version", "priority", "severity"),
    *("op_sys", "platform", "url", "keywords", "groups", "blocks"),
)


class Person:
    """Fields are named as in Bugzilla's REST API. What the server turns down raises `Refused`."""

    release_field = "target_milestone"

    def __init__(self, url: str, key: str = "human") -> None:
        self._url = url.rstrip("/")
        self._key = key

    def file(
        self,
        summary: str,
        *,
        product: str = site.PRODUCT,
        component: str | None = None,
        version: str | None = None,
        target: str | None = None,
        **fields: Any,
    ) -> int:
        """No bug starts as ON_QA or the like, so a `status` is set in a second step.

        In a further product, give a version or a target: each stands in for the other.
        """
        if product == site.PRODUCT:
            usual_component, usual_version = COMPONENTS[0], "4.3.0"
        else:
            usual_component, usual_version = site.GENERAL_COMPONENT, version or target or ""
        progress = {name: fields.pop(name) for name in ("status", "resolution") if name in fields}
        bug = {
            "product": product,
            "component": usual_component if component is None else component,
            "version": usual_version if version is None else version,
            self.release_field: usual_version if target is None else target,
            "summary": summary,
            "description": summary,
        }
        bug_id = int(self._send("POST", "bug", bug | fields)["id"])
        if progress:
            self.update(bug_id, **progress)
        return bug_id

    def update(self, bug_id: int, /, **fields: Any) -> None:
        """`comment` may be plain text, and a list such as `groups=[...]` is added to the bug's."""
        if isinstance(fields.get("comment"), str):
            fields["comment"] = {"body": fields["comment"]}
        for name, value in fields.items():
            if isinstance(value, list) and name not in ("flags", "ids", "target_release"):
                fields[name] = {"add": value}
        self._send("PUT", f"bug/{bug_id}", fields)

    def clone(self, bug_id: int, /, *, target: str = site.NO_MILESTONE, **fields: Any) -> int:
        """As the web page does: it copies both lists of dependencies, and adds the original."""
        original = self.bug(bug_id)
        # Bugzilla's own wording, because scripts match on it.
        notice = f"+++ This bug was initially created as a clone of Bug #{bug_id} +++"
        copied = {name: original[name] for name in _CLONED_FIELDS if original.get(name)}
        copied["depends_on"] = [bug_id, *original["depends_on"]]
        copied["description"] = f"{notice}\n\n{self.description(bug_id)}"
        return self.file(target=target, **copied | fields)

    def bug(self, bug_id: int, /) -> dict[str, Any]:
        return dict(self._send("GET", f"bug/{bug_id}?include_fields=_all")["bugs"][0])

    def description(self, bug_id: int, /) -> str:
        return "".join(each["text"] for each in self.all_comments(bug_id) if each["count"] == 0)

    def comments(self, bug_id: int, /) -> list[str]:
        """Without the description."""
        return [each["text"] for each in self.all_comments(bug_id) if each["count"] > 0]

    def all_comments(self, bug_id: int, /) -> list[dict[str, Any]]:
        """The description too, each with its `creator` and `is_private`."""
        return list(self._send("GET", f"bug/{bug_id}/comment")["bugs"][str(bug_id)]["comments"])

    def _send(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        reply = self._request(method, f"rest/{path}", json=body).json()
        if reply.get("error"):
            raise Refused(f"Bugzilla error {reply['code']}: {reply['message']}")
        return reply

    def _request(self, method: str, path: str, **content: Any) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False  # The stand-in is on loopback: no proxy, no ~/.netrc.
            self._log_in(session)
            url = f"{self._url}/{path}"
            return session.request(method, url, timeout=_TIMEOUT_SECONDS, **content)

    def _log_in(self, session: requests.Session) -> None:
        session.params = {"Bugzilla_api_key": self._key}
