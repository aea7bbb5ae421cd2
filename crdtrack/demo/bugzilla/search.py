"""Searching, with the real one's silences: unknown filters are dropped, and results are cut."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from crdtrack.demo.bugzilla import site, values
from crdtrack.demo.bugzilla.faults import Code, Fault
from crdtrack.demo.bugzilla.records import Bug
from crdtrack.demo.bugzilla.values import Params

Filter = Callable[[Bug], bool]

_COLUMN_NAMES = {
    "blocked": "blocks",
    "bug_id": "id",
    "bug_severity": "severity",
    "bug_status": "status",
    "changeddate": "last_change_time",
    "dependson": "depends_on",
    "reporter": "creator",
    "short_desc": "summary",
    "status_whiteboard": "whiteboard",
}
_MATCHED_WHOLE = (
    *("id", "product", "component", "version", "target_milestone", "status", "resolution"),
    *("assigned_to", "qa_contact", "creator", "priority", "severity", "keywords"),
    *("depends_on", "blocks"),
)
_MATCHED_IN_PART = ("summary", "whiteboard", "cf_fixed_in")
_TIMES = ("last_change_time", "creation_time")
_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "equals": lambda held, wanted: held == wanted,
    "notequals": lambda held, wanted: held != wanted,
    "substring": lambda held, wanted: wanted in held,
    "greaterthan": lambda held, wanted: _rank(held) > _rank(wanted),
    "lessthan": lambda held, wanted: _rank(held) < _rank(wanted),
}


def search(bugs: list[Bug], params: Params) -> list[Bug]:
    if "offset" in params:
        values.required(params, "limit")
    filters = [*_field_filters(params), *_chart_filters(params)]
    found = [bug for bug in bugs if all(matches(bug) for matches in filters)]
    _sort(found, values.text(params.get("order")))
    offset = values.number(params.get("offset", 0))
    limit = values.number(params.get("limit", 0)) or site.SEARCH_CAP
    return found[offset : offset + min(limit, site.SEARCH_CAP)]


def _field_filters(params: Params) -> Iterator[Filter]:
    for parameter, value in params.items():
        name = _COLUMN_NAMES.get(parameter, parameter)
        wanted = values.words(value) if name == "id" else list(map(str, values.listed(value)))
        if name == "status":
            wanted = [status for status in wanted if status in site.STATUSES]
        if not wanted:
            continue
        if name in _TIMES:
            yield partial(_is_since, name, values.moment(value))
        elif name in _MATCHED_WHOLE:
            yield partial(_matches, name, "equals", wanted)
        elif name in _MATCHED_IN_PART:
            yield partial(_matches, name, "substring", wanted)


def _chart_filters(params: Params) -> Iterator[Filter]:
    """The numbered triples: `f1=bug_id&o1=greaterthan&v1=4`."""
    for row in (name[1:] for name in params if re.fullmatch(r"f\d+", name)):
        column, operator, wanted = (values.text(params.get(part + row)) for part in "fov")
        name = _COLUMN_NAMES.get(column, column)
        if name not in _MATCHED_WHOLE + _MATCHED_IN_PART or operator not in _OPERATORS:
            raise Fault(Code.OTHER, f"The stand-in cannot search by {column!r} {operator!r}.")
        yield partial(_matches, name, operator, [wanted])


def _matches(name: str, operator: str, wanted: list[str], bug: Bug) -> bool:
    held = getattr(bug, name)
    return any(
        _OPERATORS[operator](str(each).casefold(), one.casefold())
        for each in (held if isinstance(held, set) else [held])
        for one in wanted
    )


def _is_since(name: str, since: datetime, bug: Bug) -> bool:
    return bool(getattr(bug, name) >= since)


def _sort(bugs: list[Bug], order: str) -> None:
    column, _, direction = order.partition(" ")
    name = _COLUMN_NAMES.get(column, column)
    if name in _MATCHED_WHOLE + _TIMES:
        bugs.sort(key=lambda bug: _rank(str(getattr(bug, name))), reverse=direction == "DESC")


def _rank(value: str) -> str:
    """Makes numbers compare as numbers."""
    return value.zfill(20) if value.isdigit() else value
