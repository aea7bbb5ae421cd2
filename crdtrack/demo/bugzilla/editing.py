"""The rules for filing and changing a bug."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from crdtrack.demo.bugzilla import site, values
from crdtrack.demo.bugzilla.database import Bug, Edit, Flag
from crdtrack.demo.bugzilla.values import Code, Fault, Params
from crdtrack.demo.standins import EDIT_BUGS, EMBARGOED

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
_PRODUCT_FIELDS = ("product", "component", "version", "target_milestone")
_ONLY_WHEN_FILING = ("description", "comment_is_private", "status", "flags")
_IGNORED_WITHOUT_EDITBUGS = ("status", *_DEPENDENCIES)
_ANYONE_MAY_CHANGE = ("cc", "flagtypes.name")
_REPORTER_MAY_NOT_CHANGE = ("assigned_to", "qa_contact", "target_milestone", "priority")
_OPPOSITE = {"depends_on": "blocks", "blocks": "depends_on"}
_ASKED = "?"
_CLEARED = "X"
_GITHUB = re.compile(r"https?(://(?i:github\.com)/[^/]+/[^/]+/(?:issues|pull)/\d+(?:[?#].*)?)")
# Bugzilla and Jira. The real one knows a few more, and takes the numbers of its own bugs.
_OTHERS = re.compile(r"https?://[^/]+/(?:.*/)?(?:show_bug\.cgi\?id=\d+|browse/[A-Z]{2,}-\d+)")


def file_bug(edit: Edit, params: Params) -> Bug:
    """Unlike an update, this refuses fields that it does not know."""
    for name in params:
        if name not in (*_PRODUCT_FIELDS, *_SINGLE_VALUES, *_LISTS, *_ONLY_WHEN_FILING):
            raise Fault(Code.BAD_PARAMETER, f"A new bug has no field {name}.")
    for name in ("product", "component", "version", "summary"):
        values.required(params, name)
    if values.text(params["product"]).casefold() not in map(str.casefold, edit.site.products):
        raise Fault(Code.ENTRY_DENIED, f"You may not file bugs in {params['product']!r}.")
    if EDIT_BUGS not in edit.author.groups:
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
        _mark_duplicate(edit, bug, original, text, private=private)
    elif text:
        edit.comment(bug, text, private=private)
    implied = {"status": edit.site.closed, "resolution": site.DUPLICATE} if original else {}
    _set_status(edit, bug, {**implied, **params})
    check_rights(edit, bug)


def _set_fields(edit: Edit, bug: Bug, params: Params) -> None:
    _set_product_fields(edit, bug, params)
    for name, parse in _SINGLE_VALUES.items():
        if name in params:
            setattr(bug, name, parse(params[name]))
    groups = bug.groups
    for name, parse in _MANY_VALUES.items():
        if name in params:
            setattr(bug, name, _edited(getattr(bug, name), name, params[name], parse))
    for group in groups ^ bug.groups:
        if group != EMBARGOED or group not in edit.author.groups:
            raise Fault(Code.GROUP_DENIED, f"You may not add or remove the group {group!r}.")
    for name in _DEPENDENCIES:
        if name in params:
            others = _edited(getattr(bug, name), name, params[name], values.bug_number)
            _set_dependencies(edit, bug, name, others)
    if "see_also" in params:
        bug.see_also = _edited_see_also(
            bug.see_also, values.mapping("see_also", params["see_also"])
        )
    for request in values.listed(params.get("flags")):
        _set_flag(edit, bug, values.mapping("A flag", request))


def _set_product_fields(edit: Edit, bug: Bug, params: Params) -> None:
    """What a bug keeps when it moves must exist in its new product too."""
    bug.product = values.one_of(edit.site.products, "product", params.get("product", bug.product))
    product = edit.site.products[bug.product]
    for name, kind, known in (
        ("component", "component", product.components),
        ("version", "version", product.versions),
        ("target_milestone", "milestone", product.milestones),
    ):
        wanted = params.get(name, getattr(bug, name))
        setattr(bug, name, values.one_of(known, kind, wanted))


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
    return is_owner or EDIT_BUGS in edit.author.groups


def check_rights(edit: Edit, bug: Bug) -> None:
    if _has_full_rights(edit, bug):
        return
    is_reporter = edit.author.login == bug.creator
    for name in (change.field_name for change in edit.changes(bug)):
        allowed = (
            name not in _REPORTER_MAY_NOT_CHANGE if is_reporter else name in _ANYONE_MAY_CHANGE
        )
        if not allowed:
            raise Fault(Code.CHANGE_DENIED, f"You may not change this bug's {name}.")


def _set_dependencies(edit: Edit, bug: Bug, direction: str, others: set[int]) -> None:
    current: set[int] = getattr(bug, direction)
    for added in sorted(others - current):
        getattr(edit.open(added), _OPPOSITE[direction]).add(bug.id)
    for removed in current - others:
        getattr(edit.draft(removed), _OPPOSITE[direction]).discard(bug.id)
    setattr(bug, direction, others)
    if _depends_on_itself(edit, bug):
        raise Fault(Code.DEPENDENCY_LOOP, f"Bug {bug.id} would come to depend on itself.")


def _mark_duplicate(edit: Edit, bug: Bug, original: Bug, comment: str, *, private: bool) -> None:
    ancestor: int | None = original.id
    while ancestor is not None:
        if ancestor == bug.id:
            raise Fault(Code.DUPLICATE_LOOP, f"Bug {bug.id} would become its own duplicate.")
        ancestor = edit.draft(ancestor).dupe_of
    bug.dupe_of = original.id
    # Bugzilla's own wording, because scripts match on it.
    notice = f"*** This bug has been marked as a duplicate of bug {original.id} ***"
    edit.comment(bug, f"{comment}\n\n{notice}", private=private)
    edit.comment(original, f"*** Bug {bug.id} has been marked as a duplicate of this bug. ***")


def _depends_on_itself(edit: Edit, bug: Bug) -> bool:
    reached: set[int] = set()
    frontier = set(bug.depends_on)
    while frontier:
        reached |= frontier
        frontier = {each for other in frontier for each in edit.draft(other).depends_on} - reached
    return bug.id in reached


def _set_flag(edit: Edit, bug: Bug, request: Params) -> None:
    status = values.required(request, "status")
    if status not in (_ASKED, "+", "-", _CLEARED):
        raise Fault(Code.BAD_FLAG_STATUS, "A flag's status is one of ? + - X.")
    existing = _flag_meant(bug, request)
    if existing:
        bug.flags.remove(existing)
    if status == _CLEARED:
        return
    requestee = ""
    if status == _ASKED and request.get("requestee"):
        requestee = values.login(request["requestee"])
        bug.cc.add(requestee)
    flag_id = existing.id if existing else edit.next_flag_id()
    created = existing.creation_date if existing else edit.now
    bug.flags.append(Flag(flag_id, status, edit.author.login, requestee, created, edit.now))
    bug.flags.sort(key=lambda flag: flag.id)


def _flag_meant(bug: Bug, request: Params) -> Flag | None:
    """By name and without `new`, a request takes over the flag that is already there."""
    if "id" in request:
        for flag in bug.flags:
            if flag.id == values.number(request["id"]):
                return flag
        raise Fault(Code.UNKNOWN_VALUE, f"Bug {bug.id} has no flag {request['id']}.")
    values.one_of([site.FLAG], "flag", values.required(request, "name"))
    if request.get("new") or not bug.flags:
        return None
    if len(bug.flags) > 1:
        raise Fault(Code.AMBIGUOUS_FLAG, f"There are several {site.FLAG} flags: give an id.")
    return bug.flags[0]


def _edited_see_also(current: set[str], request: Params) -> set[str]:
    """Addresses are compared whatever their case. There is `add` and `remove`, and no `set`."""
    kept = {url.lower(): url for url in current}
    for url in map(_checked_see_also, values.words(request.get("add"))):
        kept.setdefault(url.lower(), url)
    for url in values.words(request.get("remove")):
        kept.pop(url.lower(), None)
    return set(kept.values())


def _checked_see_also(url: str) -> str:
    if match := _GITHUB.fullmatch(url):
        return f"https{match[1]}"
    if _OTHERS.fullmatch(url):
        return url
    raise Fault(Code.BAD_SEE_ALSO, f"{url!r} is not the address of a bug or a pull request.")
