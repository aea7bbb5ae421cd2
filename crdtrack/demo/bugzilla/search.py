"""Searching. Like Bugzilla, it drops unknown filters and cuts results without saying so."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from crdtrack.demo.bugzilla import site, values
from crdtrack.demo.bugzilla.database import Bug, Database
from crdtrack.demo.bugzilla.site import Site
from crdtrack.demo.bugzilla.values import Code, Fault, Params
from crdtrack.demo.standins import Account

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
    "anyexact": lambda held, wanted: held in map(str.strip, wanted.split(",")),
    "notequals": lambda held, wanted: held != wanted,
    "substring": lambda held, wanted: wanted in held,
    "greaterthan": lambda held, wanted: _rank(held) > _rank(wanted),
    "lessthan": lambda held, wanted: _rank(held) < _rank(wanted),
}


def search(database: Database, caller: Account | None, params: Params) -> list[Bug]:
    numbers = sorted(int(name[1:]) for name in params if re.fullmatch(r"f\d+", name))
    filters = [
        *_field_filters(database.site, params),
        *_chart_filters(caller, params, iter(numbers)),
    ]
    found = [bug for bug in database.visible_to(caller) if _joined(all, filters, bug)]
    _sort(found, values.text(params.get("order")))
    return found


def page(found: list[Bug], params: Params) -> list[Bug]:
    if "offset" in params:
        values.required(params, "limit")
    offset = values.number(params.get("offset", 0))
    limit = min(values.number(params.get("limit", 0)) or site.SEARCH_CAP, site.SEARCH_CAP)
    return found[offset:][:limit]


def _field_filters(setup: Site, params: Params) -> Iterator[Filter]:
    for parameter, value in params.items():
        name = _COLUMN_NAMES.get(parameter, parameter)
        wanted = values.words(value) if name == "id" else list(map(str, values.listed(value)))
        if name == "status":
            wanted = [status for status in wanted if status in setup.statuses]
        if not wanted:
            continue
        if name in _TIMES:
            yield partial(_is_since, name, values.moment(value))
        elif name in _MATCHED_WHOLE:
            yield partial(_matches, name, "equals", wanted)
        elif name in _MATCHED_IN_PART:
            yield partial(_matches, name, "substring", wanted)


def _chart_filters(caller: Account | None, params: Params, rows: Iterator[int]) -> Iterator[Filter]:
    """The numbered triples, `f1=bug_id&o1=greaterthan&v1=4`, and the brackets `OP` and `CP`."""
    for row in rows:
        column, operator, wanted, join = (values.text(params.get(f"{p}{row}")) for p in "fovj")
        name = _COLUMN_NAMES.get(column, column)
        if column == "CP":
            return
        if column == "OP":
            inside = list(_chart_filters(caller, params, rows))
            yield partial(_joined, any if join == "OR" else all, inside)
        elif (column, operator) == ("longdesc", "substring"):
            yield partial(_is_in_a_comment, caller, wanted)
        elif name in _MATCHED_WHOLE + _MATCHED_IN_PART and operator in _OPERATORS:
            yield partial(_matches, name, operator, [wanted])
        else:
            raise Fault(Code.OTHER, f"The stand-in cannot search by {column!r} {operator!r}.")


def _joined(join: Callable[[Iterator[bool]], bool], filters: list[Filter], bug: Bug) -> bool:
    return join(matches(bug) for matches in filters)


def _is_in_a_comment(caller: Account | None, wanted: str, bug: Bug) -> bool:
    return any(wanted.casefold() in each.text.casefold() for each in bug.comments_for(caller))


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
