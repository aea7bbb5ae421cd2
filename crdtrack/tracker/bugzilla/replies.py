"""Bugzilla's replies as plain values.

A reply of the wrong shape raises a built-in error, which the connection reports as `Unreachable`.
"""

from datetime import UTC, datetime
from typing import Any, TypeVar

from crdtrack.model.bugs import Bug, Receipt
from crdtrack.model.errors import BadInput
from crdtrack.model.pull_requests import pull_request_url
from crdtrack.tracker.bugzilla.comments import Comment
from crdtrack.tracker.bugzilla.history import Move

T = TypeVar("T")

BUG_FIELDS = (
    "id",
    "summary",
    "status",
    "resolution",
    "product",
    "component",
    "version",
    "assigned_to",
    "qa_contact",
    "dupe_of",
    "groups",
    "last_change_time",
    "see_also",
    "external_bugs",  # Red Hat's. Upstream ignores a field that it does not know.
)
_UNSET = "---"


def bug(found: Any, release_field: str) -> Bug:
    """`found` is the library's bug, whose attributes also answer to Red Hat's field aliases."""
    fields = found.get_raw_data()
    duplicate_of = fields.get("dupe_of")
    return Bug(
        id=_expect(int, fields["id"]),
        summary=_expect(str, fields["summary"]),
        status=_expect(str, fields["status"]),
        resolution=_expect(str, fields["resolution"]),
        product=_expect(str, fields["product"]),
        component=next(iter(_values(fields["component"])), ""),
        # In Red Hat mode the library cuts `version` to one, and keeps them all as `versions`.
        versions=_values(fields["version"] and fields.get("versions", fields["version"])),
        assignee=_expect(str, fields.get("assigned_to") or ""),
        qa_contact=_expect(str, fields.get("qa_contact") or ""),
        duplicate_of=_expect(int, duplicate_of) if duplicate_of else None,
        restricted=fields.get("groups") != [],
        changed_at=_time(fields["last_change_time"]),
        pull_requests=_pull_requests(fields),
        # Last, so that a garbled reply is not blamed on the config.
        targets=_targets(found, release_field),
    )


def receipt(reply: Any, bug_id: int) -> Receipt:
    status = _expect(dict, _entry_for(reply, bug_id)["changes"]).get("status")
    return Receipt(previous_status=None if status is None else _expect(str, status["removed"]))


def comments(reply: Any, bug_id: int) -> list[Comment]:
    return [
        Comment(
            number=_expect(int, comment["count"]),
            author=_expect(str, comment["creator"]),
            at=_time(comment["creation_time"]),
            text=_expect(str, comment["text"]),
        )
        for comment in _expect(list, reply["bugs"][str(bug_id)]["comments"])
    ]


def status_moves(reply: Any, bug_id: int) -> list[Move]:
    return [
        Move(_expect(str, entry["who"]), _time(entry["when"]), old, new)
        for entry in _expect(list, _entry_for(reply, bug_id)["history"])
        for change in _expect(list, entry["changes"])
        if change["field_name"] in ("status", "bug_status")
        for old, new in _unmerged(_expect(str, change["removed"]), _expect(str, change["added"]))
    ]


def _unmerged(removed: str, added: str) -> list[tuple[str, str]]:
    """Two moves by one account in one second can arrive as one: "A B" to "B C"."""
    olds, news = removed.split(), added.split()
    if len(olds) > 1 and olds[1:] == news[:-1]:
        return list(zip(olds, news, strict=True))
    return [(removed, added)]


def _pull_requests(fields: dict[str, Any]) -> tuple[str, ...]:
    """Red Hat's splits an address into the site and the rest. Both list other things too."""
    external = [
        f"{(link['type'].get('url') or '').rstrip('/')}/{link['ext_bz_bug_id']}"
        for link in _expect(list, fields.get("external_bugs") or [])
    ]
    urls = map(pull_request_url, (*external, *_values(fields.get("see_also"))))
    return tuple(sorted({url for url in urls if url}))


def _targets(found: Any, release_field: str) -> tuple[str, ...]:
    if not hasattr(found, release_field):
        raise BadInput(
            f"Bugzilla's bugs have no field {release_field!r}: set bugzilla.release_field to "
            "target_milestone, or to target_release on Red Hat's"
        )
    return _values(getattr(found, release_field))


def _entry_for(reply: Any, bug_id: int) -> Any:
    (entry,) = (entry for entry in reply["bugs"] if entry["id"] == bug_id)
    return entry


def _values(field: object) -> tuple[str, ...]:
    """Upstream's single values are lists on Red Hat's."""
    values = field if isinstance(field, list) else [field]
    return tuple(_expect(str, value) for value in values if value not in (None, "", _UNSET))


def _time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _expect(kind: type[T], value: object) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value
