"""What every feature's views share: their base class, and paging."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, Field

T = TypeVar("T")
C = TypeVar("C")

_FEWEST_FETCHED = 50


class View(BaseModel):
    """The same data goes to `--format json` and over the API. Fields are only ever added."""

    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class Page(View):
    next: str | None = Field(default=None, description="Pass as `after` to get the next page.")


def one_more(limit: int | None) -> int | None:
    """Asking for one row beyond the page tells whether another page follows."""
    return None if limit is None else limit + 1


def paged(
    rows: Sequence[T], limit: int | None, cursor: Callable[[T], object]
) -> tuple[Sequence[T], str | None]:
    if limit is None or len(rows) <= limit:
        return rows, None
    return rows[:limit], str(cursor(rows[limit - 1]))


def sifted_page(
    fetch: Callable[[C, int | None], Sequence[T]],
    sift: Callable[[Sequence[T]], Iterable[T]],
    number: Callable[[T], C],
    after: C,
    limit: int | None,
) -> tuple[Sequence[T], str | None]:
    """A full page of the rows that `sift` keeps, so the others leave no trace in the paging."""
    wanted = limit and max(limit + 1, _FEWEST_FETCHED)
    kept: list[T] = []
    while rows := fetch(after, wanted):
        kept += sift(rows)
        if not (limit and wanted) or len(kept) > limit or len(rows) < wanted:
            break
        after = number(rows[-1])
    return paged(kept, limit, number)
