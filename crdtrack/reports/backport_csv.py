"""Gaps as CSV that a spreadsheet shows and does not run."""

import csv
import io
from collections.abc import Iterable

from crdtrack.model.text import one_line
from crdtrack.reports.backport_views import FamilyView, GapView, ReleaseStateView

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_STATE_COLUMNS = ("bug", "summary", "release", "state", "bugs", "fixed_in_older", "message")


def gaps_as_csv(gaps: Iterable[GapView]) -> str:
    rows = (
        (*_state_cells(g.bug, g.summary, g), g.operators, g.assignees, g.since.date(), g.age_days)
        for g in gaps
    )
    return _csv([(*_STATE_COLUMNS, "operators", "assignees", "since", "age_days"), *rows])


def family_as_csv(family: FamilyView) -> str:
    rows = (_state_cells(family.bug, family.summary, each) for each in family.releases.values())
    return _csv([_STATE_COLUMNS, *rows])


def _state_cells(bug: int, summary: str, view: ReleaseStateView) -> tuple[object, ...]:
    # With its product, since a spreadsheet would turn 4.10 into 4.1.
    release, *older = (f"{view.product}/{line}" for line in (view.release, *view.fixed_in_older))
    return bug, summary, release, view.state, view.bugs, older, view.message


def _csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    # Quoted, so that a spreadsheet that splits at semicolons finds no cell within a cell.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    text = one_line(" ".join(map(str, value)) if isinstance(value, list) else str(value)).strip()
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text
