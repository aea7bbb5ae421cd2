"""Bugzilla's replies as plain values.

A reply of the wrong shape raises a built-in error, which the connection reports as `Unreachable`.
"""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any
from xmlrpc.client import DateTime

from crdtrack.model.bugs import (
    Bug,
    BugAccess,
    BugId,
    Move,
    ProductValues,
    Receipt,
    pull_request_url,
)
from crdtrack.model.errors import BadInput
from crdtrack.trackers.base import UNSET
from crdtrack.trackers.bugzilla.comments import Comment
from crdtrack.trackers.text import WRONG_SHAPE, expect, free_text

BUG_FIELDS = (
    *("id", "summary", "status", "resolution", "product", "component", "version", "severity"),
    *("assigned_to", "qa_contact", "groups", "whiteboard", "keywords", "see_also"),
    *("dupe_of", "depends_on", "blocks", "creation_time", "last_change_time"),
    # Red Hat's. Upstream ignores a field that it does not know.
    *("external_bugs", "sub_components", "cf_clone_of"),
)
DUPLICATE = "DUPLICATE"

_TARGET_LISTS = {"target_milestone": "milestones", "version": "versions"}
VALUE_FIELDS = ["name"] + [
    f"{values}.{part}"
    for values in ("components", *_TARGET_LISTS.values())
    for part in ("name", "is_active")
]


def unseen(bug_id: BugId, access: BugAccess) -> Bug:
    """Restricted, unless it is known not to exist."""
    return Bug(bug_id, access=access, restricted=access is not BugAccess.MISSING)


def only_bug(reply: Any, bug_id: BugId, release_field: str) -> Bug:
    (fields,) = expect(list, reply["bugs"])
    return _bug_or_unreadable(bug_id, fields, release_field)


def page(reply: Any, after: BugId, release_field: str) -> list[Bug] | None:
    """None if there is a bug on it that does not even have a number."""
    listed = expect(list, reply["bugs"])
    if not all(isinstance(each, dict) and isinstance(each.get("id"), int) for each in listed):
        return None
    return [
        _bug_or_unreadable(bug_id, fields, release_field)
        for bug_id, fields in zip(numbers(reply, after), listed, strict=True)
    ]


def numbers(reply: Any, after: BugId) -> list[BugId]:
    """Out of order, a page would hide bugs from the next one, or never end."""
    found: list[BugId] = [expect(int, each["id"]) for each in expect(list, reply["bugs"])]
    if found != sorted(set(found)) or (found and found[0] <= after):
        raise ValueError("not the page that was asked for")
    return found


def receipt(reply: Any, bug_id: BugId) -> Receipt:
    changes = expect(dict, _entry_for(reply, bug_id)["changes"])
    if "status" not in changes:
        return Receipt(previous_status=None)
    resolution, original = (changes.get(f, {}).get("removed") for f in ("resolution", "dupe_of"))
    return Receipt(
        previous_status=expect(str, changes["status"]["removed"]),
        previous_resolution=expect(str, resolution or ""),
        previous_duplicate_of=int(original) if original else None,
    )


def comments(reply: Any, bug_id: BugId) -> list[Comment]:
    return [_comment(each) for each in expect(list, reply["bugs"][str(bug_id)]["comments"])]


def description(reply: Any, bug_id: BugId) -> Comment | None:
    """When it is hidden from us, the list starts with some later comment."""
    listed = expect(list, reply["bugs"][str(bug_id)]["comments"])
    try:
        first = _comment(listed[0])
    except WRONG_SHAPE:
        return None
    return first if first.number == 0 else None


def status_moves(reply: Any, bug_id: BugId) -> list[Move]:
    return [
        Move(expect(str, entry["who"]), _time(entry["when"]), old, new, _cleared(entry))
        for entry in expect(list, _entry_for(reply, bug_id)["history"])
        for change in expect(list, entry["changes"])
        if change["field_name"] in ("status", "bug_status")
        for old, new in _unmerged(expect(str, change["removed"]), expect(str, change["added"]))
    ]


def database_time(reply: Any) -> datetime:
    """The clock that stamps the bugs, which the web server's need not agree with."""
    return _time(reply["db_time"])


def product_values(reply: Any, name: str, release_field: str) -> ProductValues | None:
    for product in expect(list, reply["products"]):
        if product["name"].casefold() == name.casefold():
            return ProductValues(
                components=_active(product["components"]),
                versions=_active(product["versions"]),
                targets=_active(product.get(_TARGET_LISTS.get(release_field), [])),
            )
    return None


def _bug_or_unreadable(bug_id: BugId, fields: Any, release_field: str) -> Bug:
    try:
        bug = _bug(fields, release_field)
    except WRONG_SHAPE:
        return unseen(bug_id, BugAccess.UNREADABLE)
    return bug if bug.id == bug_id else unseen(bug_id, BugAccess.UNREADABLE)


def _bug(fields: Any, release_field: str) -> Bug:
    component = next(iter(_values(fields["component"])), "")
    sub_components = _values((fields.get("sub_components") or {}).get(component))
    return Bug(
        id=expect(int, fields["id"]),
        summary=free_text(fields["summary"]),
        status=expect(str, fields["status"]),
        resolution=expect(str, fields["resolution"]),
        product=expect(str, fields["product"]),
        component=component,
        sub_component=next(iter(sub_components), ""),
        versions=_values(fields["version"]),
        severity=expect(str, fields.get("severity") or ""),
        assignee=expect(str, fields.get("assigned_to") or ""),
        qa_contact=expect(str, fields.get("qa_contact") or ""),
        restricted=fields.get("groups") != [],
        groups=_values(fields.get("groups")),
        whiteboard=free_text(fields.get("whiteboard") or ""),
        keywords=_values(fields.get("keywords")),
        duplicate_of=expect(int, fields["dupe_of"]) if fields.get("dupe_of") else None,
        depends_on=_bug_numbers(fields["depends_on"]),
        blocks=_bug_numbers(fields["blocks"]),
        clone_of=_clone_of(fields.get("cf_clone_of")),
        created_at=_time(fields["creation_time"]),
        changed_at=_time(fields["last_change_time"]),
        pull_requests=_pull_requests(fields),
        # Last, so that a garbled reply is not blamed on the config.
        targets=_targets(fields, release_field),
    )


def _comment(fields: Any) -> Comment:
    return Comment(
        number=expect(int, fields["count"]),
        author=expect(str, fields["creator"]),
        at=_time(fields["creation_time"]),
        text=expect(str, fields["text"]),
        private=bool(fields["is_private"]),
    )


def _cleared(entry: Any) -> str:
    removed = (each["removed"] for each in entry["changes"] if each["field_name"] == "resolution")
    return expect(str, next(filter(None, removed), "")).strip()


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
        for link in expect(list, fields.get("external_bugs") or [])
    ]
    urls = map(pull_request_url, (*external, *_values(fields.get("see_also"))))
    return tuple(sorted({url for url in urls if url}))


def _targets(fields: dict[str, Any], release_field: str) -> tuple[str, ...]:
    if release_field not in fields:
        raise BadInput(
            f"Bugzilla's bugs have no field {release_field!r}: set bugzilla.release_field to "
            "target_milestone, or to target_release on Red Hat's"
        )
    return _values(fields[release_field])


def _clone_of(field: object) -> int | None:
    """A custom field, so of no certain type, and too slight to lose the bug over."""
    return (int(str(field)) or None) if str(field).isdecimal() else None


def _bug_numbers(field: object) -> tuple[int, ...]:
    return tuple(sorted(expect(int, each) for each in expect(list, field)))


def _active(listed: Iterable[Any]) -> tuple[str, ...]:
    return _values([each["name"] for each in listed if each.get("is_active", True)])


def _entry_for(reply: Any, bug_id: BugId) -> Any:
    (entry,) = (entry for entry in reply["bugs"] if entry["id"] == bug_id)
    return entry


def _values(field: object) -> tuple[str, ...]:
    """Upstream's single values are lists on Red Hat's."""
    values = field if isinstance(field, list) else [field]
    return tuple(expect(str, value) for value in values if value not in (None, "", UNSET))


def _time(value: str | DateTime) -> datetime:
    """XML-RPC's has no zone, and is in UTC."""
    moment = datetime.fromisoformat(value.value if isinstance(value, DateTime) else value)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
