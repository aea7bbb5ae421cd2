"""The rules for filing and changing a bug."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from crdtrack.demo.bugzilla import flags, redhat, relations, see_also, site, values
from crdtrack.demo.bugzilla.database import Edit
from crdtrack.demo.bugzilla.faults import Code, Fault
from crdtrack.demo.bugzilla.records import Bug
from crdtrack.demo.bugzilla.values import Params

T = TypeVar("T")

_SINGLE_VALUES: dict[str, Callable[[object], str]] = {
    "priority": partial(values.one_of, site.PRIORITIES, "priority"),
    "severity": partial(values.one_of, site.PRIORITIES, "severity"),
    "summary": values.summary,
    "assigned_to": values.login,
    "qa_contact": lambda value: values.login(value) if value else "",
    "op_sys": values.text,
    "platform": values.text,
    "url": values.text,
    "whiteboard": values.text,
    "cf_fixed_in": partial(values.line, "cf_fixed_in"),
}
_MANY_VALUES: dict[str, Callable[[object], str]] = {
    "cc": values.login,
    "groups": values.text,
    "keywords": partial(values.one_of, site.KEYWORDS, "keyword"),
}
_DEPENDENCIES = ("depends_on", "blocks")
_LISTS = (*_MANY_VALUES, *_DEPENDENCIES, "see_also")
_PLACE = ("product", "component", "version", "target_milestone")
_ONLY_WHEN_FILING = ("description", "comment_is_private", "status", "flags")
_IGNORED_WITHOUT_EDITBUGS = ("status", *_DEPENDENCIES)
_ANYONE_MAY_CHANGE = ("cc", "flagtypes.name")
_REPORTER_MAY_NOT_CHANGE = ("assigned_to", "qa_contact", "target_milestone", "priority")


def file_bug(edit: Edit, params: Params) -> Bug:
    """Unlike an update, this refuses fields that it does not know."""
    further = redhat.WRITABLE_FIELDS if edit.site.is_red_hat else ()
    for name in params:
        if name not in (*_PLACE, *_SINGLE_VALUES, *_LISTS, *_ONLY_WHEN_FILING, *further):
            raise Fault(Code.BAD_PARAMETER, f"A new bug has no field {name}.")
    for name in ("product", "component", "version", "summary"):
        values.required(params, name)
    if values.text(params["product"]).casefold() not in map(str.casefold, edit.site.products):
        raise Fault(Code.ENTRY_DENIED, f"You may not file bugs in {params['product']!r}.")
    if site.EDIT_BUGS not in edit.author.groups:
        params = {name: params[name] for name in params if name not in _IGNORED_WITHOUT_EDITBUGS}
    bug = edit.new_bug()
    lists = {name: {"add": params[name]} for name in _LISTS if name in params}
    _set_fields(edit, bug, {**params, **lists})
    if "status" in params:
        bug.status = _allowed_status(edit, params["status"], edit.site.next_statuses(None))
    description = values.comment(params.get("description"))
    edit.comment(bug, description, private=bool(params.get("comment_is_private")))
    return bug


def change_bug(edit: Edit, bug: Bug, params: Params) -> None:
    """Unknown fields are ignored, `last_change_time` too: there is no mid-air protection."""
    _set_fields(edit, bug, params)
    comment = values.mapping("comment", params.get("comment", {}))
    text = values.comment(comment.get("body", comment.get("comment")))
    private = bool(comment.get("is_private"))
    original = edit.open(params["dupe_of"]) if params.get("dupe_of") else None
    if original and original.id != bug.dupe_of:
        relations.mark_duplicate(edit, bug, original, text, private=private)
    elif text:
        edit.comment(bug, text, private=private)
    implied = {"status": edit.site.closed, "resolution": site.DUPLICATE} if original else {}
    _set_status(edit, bug, {**implied, **params})
    _check_rights(edit, bug)


def _set_fields(edit: Edit, bug: Bug, params: Params) -> None:
    _set_place(edit, bug, params)
    for name, parse in _SINGLE_VALUES.items():
        if name in params:
            setattr(bug, name, parse(params[name]))
    groups = bug.groups
    for name, parse in _MANY_VALUES.items():
        if name in params:
            setattr(bug, name, _edited(getattr(bug, name), name, params[name], parse))
    for group in groups ^ bug.groups:
        if group != site.EMBARGOED or group not in edit.author.groups:
            raise Fault(Code.GROUP_DENIED, f"You may not add or remove the group {group!r}.")
    for name in _DEPENDENCIES:
        if name in params:
            others = _edited(getattr(bug, name), name, params[name], values.bug_number)
            relations.set_dependencies(edit, bug, name, others)
    if "see_also" in params:
        bug.see_also = see_also.edited(bug.see_also, values.mapping("see_also", params["see_also"]))
    for request in values.listed(params.get("flags")):
        flags.apply(edit, bug, values.mapping("A flag", request))


def _set_place(edit: Edit, bug: Bug, params: Params) -> None:
    """What a bug keeps when it moves must exist in its new product too."""
    bug.product = values.one_of(edit.site.products, "product", params.get("product", bug.product))
    product = edit.site.products[bug.product]
    for name, kind, known in (
        ("component", "component", product.components),
        ("version", "version", product.versions),
        ("target_milestone", "milestone", product.milestones),
    ):
        wanted = params.get(name, getattr(bug, name))
        if edit.site.is_red_hat:
            wanted = next(iter(values.listed(wanted)), None)
        setattr(bug, name, values.one_of(known, kind, wanted))
    if edit.site.is_red_hat:
        redhat.set_fields(bug, product, params)


def _edited(current: set[T], name: str, request: object, parse: Callable[[object], T]) -> set[T]:
    """Apply `{"add": ..., "remove": ...}` or `{"set": ...}`."""
    actions = values.mapping(name, request)
    added, removed, replacement = (
        {parse(word) for word in values.words(actions.get(action))}
        for action in ("add", "remove", "set")
    )
    return replacement if "set" in actions else (current - removed) | added


def _set_status(edit: Edit, bug: Bug, params: Params) -> None:
    if "status" in params:
        allowed = (bug.status, *_moves_open_to(edit, bug))
        bug.status = _allowed_status(edit, params["status"], allowed)
    resolution = params.get("resolution")
    if bug.status != edit.site.closed:
        if resolution:
            raise Fault(Code.RESOLUTION_WHILE_OPEN, "An open bug has no resolution.")
        bug.resolution = ""
    elif resolution:
        bug.resolution = values.one_of(edit.site.resolutions, "resolution", resolution)
    elif not bug.resolution:
        raise Fault(Code.NO_RESOLUTION, "Closing a bug needs a resolution.")
    if bug.resolution != site.DUPLICATE:
        bug.dupe_of = None
    elif bug.dupe_of is None:
        raise Fault(Code.NO_ORIGINAL, "A duplicate needs dupe_of.")


def _allowed_status(edit: Edit, wanted: object, allowed: tuple[str, ...]) -> str:
    """A lack of rights gets the same code as a move that the workflow forbids."""
    status = values.one_of(edit.site.statuses, "status", wanted)
    if status not in allowed:
        raise Fault(Code.ILLEGAL_TRANSITION, f"You may not move this bug to {status}.")
    return status


def _moves_open_to(edit: Edit, bug: Bug) -> tuple[str, ...]:
    if _has_full_rights(edit, bug):
        return edit.site.next_statuses(bug.status)
    if edit.author.login == bug.creator:
        return (edit.site.closed,) if bug.is_open else edit.site.next_statuses(bug.status)
    return ()


def _has_full_rights(edit: Edit, bug: Bug) -> bool:
    stored = edit.stored(bug)
    is_owner = edit.author.login in (stored.assigned_to, stored.qa_contact)
    return is_owner or site.EDIT_BUGS in edit.author.groups


def _check_rights(edit: Edit, bug: Bug) -> None:
    if _has_full_rights(edit, bug):
        return
    is_reporter = edit.author.login == bug.creator
    for name in (change.field_name for change in edit.changes(bug)):
        allowed = (
            name not in _REPORTER_MAY_NOT_CHANGE if is_reporter else name in _ANYONE_MAY_CHANGE
        )
        if not allowed:
            raise Fault(Code.CHANGE_DENIED, f"You may not change this bug's {name}.")
