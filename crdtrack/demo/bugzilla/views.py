"""Records in the shapes that the API returns."""

from dataclasses import asdict
from typing import Any

from crdtrack.demo.bugzilla import site, values
from crdtrack.demo.bugzilla.database import Bug, Change, Comment, Flag
from crdtrack.demo.bugzilla.site import Site
from crdtrack.demo.bugzilla.values import Params
from crdtrack.demo.standins import Account

View = dict[str, Any]

_PEOPLE = ("creator", "assigned_to", "qa_contact")


def bug(record: Bug, reader: Account | None, params: Params) -> View:
    view: View = {
        name: sorted(value) if isinstance(value, set) else value
        for name, value in vars(record).items()
        if name not in ("comments", "history")
    }
    view |= {f"{role}_detail": _person(view[role]) for role in _PEOPLE if view[role]}
    view |= {
        "alias": [],
        "cc_detail": [_person(login) for login in view["cc"]],
        "classification": "Unclassified",
        "deadline": None,
        "flags": [_flag(flag) for flag in record.flags],
        "is_cc_accessible": True,
        "is_confirmed": True,
        "is_creator_accessible": True,
        "is_open": record.is_open,
    }
    if reader:
        view["update_token"] = f"{record.last_change_time:%Y%m%d%H%M%S}-{reader.id}"
    return chosen_fields(view, params)


def comment(record: Comment, bug_id: int) -> View:
    extras = {"bug_id": bug_id, "creation_time": record.time, "attachment_id": None, "tags": []}
    return asdict(record) | extras


def history(changes: list[Change]) -> list[View]:
    """What one account did in one second is one entry, wherever another's work fell between."""
    entries: dict[object, View] = {}
    for change in changes:
        blank = {"who": change.who, "when": change.when, "changes": []}
        entries.setdefault((change.who, change.when), blank)["changes"].append(
            {"field_name": change.field_name, "removed": change.removed, "added": change.added}
        )
    return list(entries.values())


def update(record: Bug, changes: list[Change]) -> View:
    """A comment is never mentioned."""
    return {
        "id": record.id,
        "alias": [],
        "last_change_time": record.last_change_time,
        "changes": {c.field_name: {"removed": c.removed, "added": c.added} for c in changes},
    }


def user(account: Account) -> View:
    return _person(account.login) | {"can_login": True, "groups": []}


def product(setup: Site, name: str, params: Params) -> View:
    record = setup.products[name]
    lists = {
        "components": record.components,
        "versions": record.versions,
        "milestones": record.milestones,
    }
    view = {kind: [{"name": each, "is_active": True} for each in lists[kind]] for kind in lists}
    included = [each.partition(".")[0] for each in values.words(params.get("include_fields"))]
    return chosen_fields({"name": name, "is_active": True, **view}, {"include_fields": included})


def status_field(setup: Site) -> View:
    statuses = enumerate((None, *setup.statuses))
    return {
        "id": 9,
        "name": "bug_status",
        "display_name": "Status",
        "type": 2,
        "is_custom": False,
        "is_mandatory": False,
        "is_on_bug_entry": False,
        "value_field": None,
        "visibility_field": None,
        "visibility_values": [],
        "values": [_status(setup, name, 100 * index) for index, name in statuses],
    }


def _status(setup: Site, name: str | None, sort_key: int) -> View:
    return {
        "name": name,
        "is_open": name != setup.closed,
        "sort_key": sort_key,
        "sortkey": sort_key,
        "visibility_values": [],
        "can_change_to": [
            {"name": status, "comment_required": False} for status in setup.next_statuses(name)
        ],
    }


def _person(login: str) -> View:
    account = site.BY_LOGIN[login]
    return {"id": account.id, "name": login, "email": login, "real_name": account.real_name}


def _flag(flag: Flag) -> View:
    view = asdict(flag) | {"name": site.FLAG, "type_id": 1}
    return {name: value for name, value in view.items() if value}


def chosen_fields(view: View, params: Params) -> View:
    """Unknown names are ignored. A person's `_detail` comes and goes with the person."""
    included = set(values.words(params.get("include_fields"))) or {"_default"}
    excluded = set(values.words(params.get("exclude_fields")))

    def is_chosen(name: str) -> bool:
        spellings = {name, name.removesuffix("_detail"), "_all", "_default"}
        return bool(spellings & included) and not spellings & excluded

    return {name: value for name, value in view.items() if is_chosen(name)}
