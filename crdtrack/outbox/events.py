"""What every event can do, and how one is announced, stored and shown.

Each feature defines its own events, and lists them in its `EVENTS`.
"""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import BaseModel, Field

from crdtrack.access.store import mirrored_among
from crdtrack.db.database import Transaction
from crdtrack.model.bugs import BugId
from crdtrack.model.causes import by_cause
from crdtrack.model.messages import MessageType
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding, Harm
from crdtrack.outbox import store as outbox
from crdtrack.outbox.store import is_recorded, record_event
from crdtrack.outbox.webhooks import encode
from crdtrack.service import Service
from crdtrack.service.views import View

Interest = Callable[[Release, str | None], bool]
"""Whether a destination wants to hear of this release and operator. None is no one operator."""
MOST_FINDINGS = 5
MOST_BYTES = 128 * 1024
_LIMITS = [(4000, 1000), (1000, 100), (1000, 25), (500, 10), (250, 5), (250, 1), (100, 0)]
"""Characters in a text and items in a list, tried in turn until the message fits."""


class Event(View):
    """The `data` of a message. Fields are only ever added; any other change is a new version."""

    TYPE: ClassVar[MessageType]
    VERSION: ClassVar[int] = 1

    @abstractmethod
    def narrowed(self, wanted: Interest) -> Self | None:
        """The part that a destination wants, with its lists cut to their limits, if any is left."""

    @abstractmethod
    def as_text(self) -> tuple[str, list[str]]:
        """A headline and lines of detail for chat, as plain text that is yet to be escaped."""

    def is_cut(self) -> bool:
        """Whether a list holds less than its count says."""
        return False

    def bugs_described(self) -> Collection[BugId]:
        """The bugs of which it says more than the number."""
        return ()

    def discreet(self, restricted: Collection[BugId]) -> "Event":
        """Without more than the number of these bugs. It is applied at each sending and reading."""
        return self

    @classmethod
    def shapes(cls) -> Any:
        """The type of all that `discreet` can return."""
        return cls


class ReleaseEvent(Event):
    product: str
    release: str = Field(description="Such as `4.3`.")

    @property
    def tracked_release(self) -> Release:
        release = Release.of(self.product, self.release)
        assert release
        return release


def link_to(public_url: str | None, path: str) -> str:
    """Without a `public_url`, the path alone."""
    return f"{(public_url or '').rstrip('/')}{path}"


class BriefFinding(View):
    """The first finding of a cause, without its witness, which can be large."""

    rule: str
    message: str
    path: str
    object: str | None = None
    cause: str | None = None
    harm: Harm | None = None
    count: int = Field(default=1, description="Of the findings that have this cause.")

    def as_text(self) -> str:
        text = f"{self.object}: {self.message}" if self.object else self.message
        return f"{text} ({self.count} findings of cause {self.cause})" if self.count > 1 else text


def brief(findings: Sequence[Finding]) -> list[BriefFinding]:
    return [BriefFinding(**cause.in_brief()) for cause in by_cause(findings)[:MOST_FINDINGS]]


class WebhookTest(Event):
    """Someone asked for a test of this destination."""

    TYPE: ClassVar = MessageType.WEBHOOK_TEST

    destination: str
    asked_by: str

    def narrowed(self, wanted: Interest) -> Self:
        return self

    def as_text(self) -> tuple[str, list[str]]:
        return f"A test of crdtrack's webhook {self.destination}, sent by {self.asked_by}", []


class ShownMessage(NamedTuple):
    body: dict[str, Any]
    headline: str
    details: list[str]


def announce(service: Service, tx: Transaction, event: Event, key: object) -> None:
    """Once for each type and key, so a destination that is added later gets no old news."""
    whole = event.narrowed(lambda release, operator: True)
    if whole is None or is_recorded(tx, event.TYPE, key):
        return
    now = service.now()
    record_event(tx, event.TYPE, key, as_message(whole, now), now)
    for webhook in service.config.webhooks:
        if webhook.takes(event.TYPE) and (part := event.narrowed(webhook.wants)):
            outbox.enqueue(tx, event.TYPE, key, webhook.destination, as_message(part, now), now)


def as_message(event: Event, now: datetime) -> dict[str, Any]:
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


def show_messages(
    service: Service, tx: Transaction, bodies: Sequence[Mapping[str, Any]], *, sees_restricted: bool
) -> list[ShownMessage]:
    """As they may be shown now: a bug may have become restricted since."""
    classes: Mapping[MessageType, type[Event]] = service.registry().events
    events = [classes[MessageType(b["type"])].model_validate(b["data"]) for b in bodies]
    hidden = set() if sees_restricted else restricted_in(tx, events)
    shown = [e.discreet(hidden) if hidden.intersection(e.bugs_described()) else e for e in events]
    return [_show(body, event) for body, event in zip(bodies, shown, strict=True)]


def restricted_in(tx: Transaction, events: Sequence[Event]) -> set[BugId]:
    """A bug that is not in the mirror counts as restricted."""
    named = {bug for event in events for bug in event.bugs_described()}
    return named - {bug.id for bug in mirrored_among(tx, named) if not bug.restricted}


def _show(body: Mapping[str, Any], event: Event) -> ShownMessage:
    return ShownMessage({**body, "data": event.model_dump(mode="json")}, *event.as_text())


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


EVENTS = (WebhookTest,)
