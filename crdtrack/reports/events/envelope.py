"""An event as it is stored and sent: within a size, and discreet about restricted bugs."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from pydantic import BaseModel

from crdtrack.model.messages import MessageType
from crdtrack.notify.webhooks import encode
from crdtrack.reports.events.base import Event
from crdtrack.reports.events.catalog import event_classes
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction

MOST_BYTES = 128 * 1024

_LIMITS = [(4000, 1000), (1000, 100), (1000, 25), (500, 10), (250, 5), (250, 1), (100, 0)]
"""Characters in a text and items in a list, tried in turn until the message fits."""


class Opened(NamedTuple):
    body: dict[str, Any]
    headline: str
    details: list[str]


def seal(event: Event, now: datetime) -> dict[str, Any]:
    for characters, items in _LIMITS:
        cut = _cut(event, characters, items)
        body = {
            "type": event.TYPE,
            "version": event.VERSION,
            "timestamp": f"{now:%Y-%m-%dT%H:%M:%SZ}",
            "truncated": event.is_cut() or cut != event,
            "data": cut.model_dump(mode="json"),
        }
        if len(encode(body)) <= MOST_BYTES:
            break
    return body


def open_all(
    tx: Transaction, bodies: Sequence[Mapping[str, Any]], *, sees_restricted: bool
) -> list[Opened]:
    """As they may be shown now: a bug may have become restricted since."""
    events = [event_classes()[MessageType(b["type"])].model_validate(b["data"]) for b in bodies]
    hidden = set() if sees_restricted else restricted_in(tx, events)
    shown = [e.discreet(hidden) if hidden.intersection(e.bugs_described()) else e for e in events]
    return [_open(body, event) for body, event in zip(bodies, shown, strict=True)]


def restricted_in(tx: Transaction, events: Sequence[Event]) -> set[int]:
    """A bug that is not in the mirror counts as restricted."""
    named = {bug for event in events for bug in event.bugs_described()}
    return named - {bug for bug, each in load_bugs(tx, named).items() if not each.bug.restricted}


def _open(body: Mapping[str, Any], event: Event) -> Opened:
    return Opened({**body, "data": event.model_dump(mode="json")}, *event.as_text())


def _cut(value: Any, characters: int, items: int) -> Any:
    """Every field stays, so the schema still holds."""

    def cut(part: Any) -> Any:
        return _cut(part, characters, items)

    if isinstance(value, BaseModel):
        return value.model_copy(update={name: cut(part) for name, part in value})
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{f.name: cut(getattr(value, f.name)) for f in fields(value)})
    if isinstance(value, dict):
        return {name: cut(part) for name, part in islice(value.items(), items)}
    if type(value) in (list, tuple):
        return type(value)(map(cut, value[:items]))
    if type(value) is str and len(value) > characters:
        return f"{value[: characters - 1]}…"
    return value
