"""Someone who uses the stand-in by hand, for the demo's story and for tests."""

from typing import Any

import requests

from crdtrack.demo.bugzilla import site
from crdtrack.model.errors import Refused

_TIMEOUT_SECONDS = 10


class Person:
    """Fields are named as in Bugzilla's REST API. What the server turns down raises `Refused`."""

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
            usual_component, usual_version = site.COMPONENTS[0], "4.3.0"
        else:
            usual_component, usual_version = site.GENERAL_COMPONENT, version or target or ""
        progress = {name: fields.pop(name) for name in ("status", "resolution") if name in fields}
        bug = {
            "product": product,
            "component": usual_component if component is None else component,
            "version": usual_version if version is None else version,
            "target_milestone": usual_version if target is None else target,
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
            if isinstance(value, list) and name not in ("flags", "ids"):
                fields[name] = {"add": value}
        self._send("PUT", f"bug/{bug_id}", fields)

    def restrict(self, bug_id: int, /) -> None:
        """Hide the bug from all but `human`, `admin` and the people named on it."""
        self.update(bug_id, groups=[site.EMBARGOED])

    def bug(self, bug_id: int, /) -> dict[str, Any]:
        return dict(self._send("GET", f"bug/{bug_id}")["bugs"][0])

    def comments(self, bug_id: int, /) -> list[str]:
        """Without the description."""
        comments = self._send("GET", f"bug/{bug_id}/comment")["bugs"][str(bug_id)]["comments"]
        return [comment["text"] for comment in comments if comment["count"] > 0]

    def _send(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        with requests.Session() as session:
            session.trust_env = False  # The stand-in is on loopback: no proxy, no ~/.netrc.
            reply = session.request(
                method,
                f"{self._url}/rest/{path}",
                params={"Bugzilla_api_key": self._key},
                json=body,
                timeout=_TIMEOUT_SECONDS,
            ).json()
        if reply.get("error"):
            raise Refused(f"Bugzilla error {reply['code']}: {reply['message']}")
        return reply
