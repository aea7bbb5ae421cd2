"""A page's filters and its paging. A filter that matches nothing never costs the page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

from flask import g, request

from crdtrack.dashboards.search import CHOICES, bug_named, list_choices, meant_by, similar_to
from crdtrack.model.bugs import LARGEST_BUG_ID, BugId
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import Release
from crdtrack.web.access import caller, service
from crdtrack.web.pages.common import pages

T = TypeVar("T")
_Choice = TypeVar("_Choice", bound=StrEnum)


@dataclass
class Filter:
    text: str
    choices: Sequence[str] = ()
    value: str | None = None
    """What the page is filtered by."""
    is_unclear: bool = False
    similar: Sequence[str] = ()


@pages.app_template_global()
def filters() -> dict[str, Filter]:
    """Those that the page has asked for, by name."""
    found: dict[str, Filter] = g.setdefault("filters", {})
    return found


def asked(name: str, choices: Iterable[str] | None = None) -> str | None:
    """As the one choice that it can mean is spelt, or else as it was typed."""
    if name == "release":  # The views refuse one that they do not know.
        return asked_among(name)
    found = _read(name, choices)
    found.value = found.value or found.text or None
    return found.value


def asked_among(name: str, choices: Iterable[str] | None = None) -> str | None:
    """For a filter that can only be one of its choices. Any other text is left out."""
    found = _read(name, choices)
    found.is_unclear = bool(found.text and not found.value)
    return found.value


def asked_choice(name: str, choices: type[_Choice]) -> _Choice | None:
    value = asked_among(name, choices)
    return choices(value) if value else None


def asked_bug(name: str) -> BugId | None:
    found = _read(name, ())
    bug = bug_named(service(), found.text)
    found.value, found.is_unclear = str(bug) if bug else None, bool(found.text and not bug)
    return bug


def _read(name: str, choices: Iterable[str] | None) -> Filter:
    """A form sends the filters that are left blank too."""
    if choices is None and name in CHOICES:
        choices = list_choices(service(), caller(), name)
    found = filters()[name] = Filter(request.args.get(name, "").strip(), list(choices or ()))
    if found.text:
        meant = meant_by(
            _as_release(found.text) if name == "release" else found.text, found.choices
        )
        if len(meant) == 1:
            found.value = meant[0]
        else:
            found.similar = meant or similar_to(found.text, found.choices)
            found.is_unclear = bool(found.similar)
    return found


def _as_release(text: str) -> str:
    """`4.3.z` is 4.3."""
    product, slash, line = text.rpartition("/")
    release = Release.of(product, line)
    return f"{product}{slash}{release.line}" if release else text


def asked_number(name: str) -> int:
    """For what only links carry, such as where a page starts."""
    text = request.args.get(name, "").strip() or "0"
    if not (text.isascii() and text.isdigit() and int(text) <= LARGEST_BUG_ID):
        raise BadInput(f"{name} must be a number up to {LARGEST_BUG_ID}, not {text!r}")
    return int(text)


@dataclass(frozen=True)
class Part(Generic[T]):
    """One page of a list that was ordered and counted as a whole."""

    rows: Sequence[T]
    skipped: int
    total: int

    @property
    def next(self) -> int | None:
        end = self.skipped + len(self.rows)
        return end if end < self.total else None


def page_of(rows: Sequence[T], size: int) -> Part[T]:
    skip = asked_number("after")
    return Part(rows[skip : skip + size], skip, len(rows))
