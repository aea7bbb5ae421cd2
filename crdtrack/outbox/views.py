"""Events and their types, their deliveries, and how each destination is doing."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from inspect import cleandoc
from typing import Any

from pydantic import Field, TypeAdapter

from crdtrack.access.store import hidden_from
from crdtrack.config.webhooks import WebhookConfig, WebhookFormat
from crdtrack.model.bugs import BugId
from crdtrack.model.messages import EVENT_TYPES, DeliveryState, MessageType
from crdtrack.model.people import Actor
from crdtrack.outbox import store as outbox
from crdtrack.outbox.events import show_messages
from crdtrack.outbox.store import Backlog, Delivery, LastAttempts, last_errors
from crdtrack.service import Service
from crdtrack.service.views import Page, View, one_more, paged, sifted_page

WITHHELD = "withheld, as it is about a restricted bug"


class EventView(View):
    id: int
    type: MessageType
    version: int
    timestamp: datetime
    truncated: bool = Field(description="Texts or lists were cut to fit the limit on size.")
    headline: str
    details: list[str]
    data: dict[str, Any] = Field(description="As `/event-types` describes it.")


class Events(Page):
    events: list[EventView]


class DeliveryView(View):
    id: int
    uid: str = Field(description="The `webhook-id`.")
    type: str = Field(description="That of its event, or a write such as `jira.update`.")
    destination: str
    event: int | None
    bug: BugId | None = Field(description="For a write to the tracker.")
    state: DeliveryState
    attempts: int
    created_at: datetime
    due_at: datetime | None = Field(description="Of the next attempt, while it waits.")
    done_at: datetime | None
    last_error: str | None


class Deliveries(Page):
    deliveries: list[DeliveryView]


class DestinationView(View):
    name: str
    configured: bool = Field(description="If not, its messages wait for it to return.")
    format: WebhookFormat | None = Field(description="Null for a tracker.")
    types: tuple[str, ...] = Field(description="Empty means all.")
    releases: tuple[str, ...] = Field(description="Empty means all.")
    operators: tuple[str, ...] = Field(description="Empty means all.")
    failing: bool = Field(description="Its latest attempt failed, or a failed message waits.")
    waiting: int
    waiting_since: datetime | None
    dead: int
    delivered_at: datetime | None
    failed_at: datetime | None
    last_error: str | None
    paused_until: datetime | None = Field(description="As the receiver asked.")


class Destinations(View):
    destinations: list[DestinationView]


def list_events(
    service: Service,
    reader: Actor,
    *,
    type: MessageType | None = None,  # noqa: A002
    bug: BugId | None = None,
    after: int = 0,
    limit: int | None = None,
) -> Events:
    """Newest first. Without the grant, a reader sees what a webhook would get today."""
    with service.database.read() as tx:
        found = outbox.list_events(tx, kind=type, bug=bug, after=after, limit=one_more(limit))
        page, cursor = paged(found, limit, lambda event: event.id)
        opened = show_messages(
            service, tx, [e.body for e in page], sees_restricted=reader.sees_restricted
        )
    events = [
        EventView(id=event.id, headline=shown.headline, details=shown.details, **shown.body)
        for event, shown in zip(page, opened, strict=True)
    ]
    return Events(events=events, next=cursor)


def list_deliveries(
    service: Service,
    reader: Actor,
    *,
    destination: str | None = None,
    state: DeliveryState | None = None,
    event: int | None = None,
    after: int = 0,
    limit: int | None = None,
) -> Deliveries:
    """Newest first, without the writes to bugs that the reader may not see."""
    with service.database.read() as tx:

        def fetch(after: int, limit: int | None) -> list[Delivery]:
            return outbox.list_deliveries(
                tx, destination=destination, state=state, event=event, after=after, limit=limit
            )

        def seen(found: Sequence[Delivery]) -> list[Delivery]:
            hidden = hidden_from(tx, reader, (each.bug for each in found))
            return [each for each in found if each.bug not in hidden]

        page, cursor = sifted_page(fetch, seen, lambda delivery: delivery.id, after, limit)
    return Deliveries(deliveries=delivery_views(page), next=cursor)


def delivery_views(deliveries: Sequence[Delivery]) -> list[DeliveryView]:
    def view(each: Delivery) -> DeliveryView:
        kind, due_at = each.type.name_at(each.destination), None if each.done_at else each.due_at
        return DeliveryView.model_validate(vars(each) | {"type": kind, "due_at": due_at})

    return list(map(view, deliveries))


def list_destinations(service: Service, reader: Actor) -> Destinations:
    """The webhooks, the trackers, and any that left the config with messages undelivered."""
    configured: dict[str, WebhookConfig | None] = {
        each.destination: each for each in service.config.webhooks
    }
    configured |= dict.fromkeys(service.config.trackers)
    with service.database.read() as tx:
        backlogs, last_attempts = outbox.backlogs(tx), outbox.last_attempts(tx)
        stuck = last_errors(tx)
        hidden = hidden_from(tx, reader, [each.last_error_bug for each in last_attempts.values()])

    def view(name: str) -> DestinationView:
        webhook = configured.get(name)
        backlog, last = backlogs.get(name, Backlog()), last_attempts.get(name, LastAttempts())
        failed_last = last.failed_at and last.failed_at >= (last.delivered_at or last.failed_at)
        is_paused = last.paused_until and last.paused_until > service.now()
        return DestinationView(
            name=name,
            configured=name in configured,
            format=webhook.format if webhook else None,
            types=webhook.types if webhook else (),
            releases=webhook.releases if webhook else (),
            operators=webhook.operators if webhook else (),
            failing=bool(failed_last) or name in stuck,
            waiting=backlog.waiting,
            waiting_since=backlog.oldest,
            dead=backlog.dead,
            delivered_at=last.delivered_at,
            failed_at=last.failed_at,
            last_error=WITHHELD if last.last_error_bug in hidden else last.last_error,
            paused_until=last.paused_until if is_paused else None,
        )

    names = [*configured, *sorted(backlogs.keys() - configured.keys())]
    return Destinations(destinations=[view(name) for name in names])


class EventTypeView(View):
    type: MessageType
    version: int
    description: str
    data_schema: dict[str, Any] = Field(description="The JSON Schema of a message's `data`.")


class EventTypes(View):
    types: list[EventTypeView]


@cache
def _schema_of(shapes: Any) -> dict[str, Any]:
    return TypeAdapter[Any](shapes).json_schema(mode="serialization")


def list_event_types(service: Service, reader: Actor) -> EventTypes:
    events = service.registry().events
    return EventTypes(
        types=[
            EventTypeView(
                type=kind,
                version=event.VERSION,
                description=cleandoc(event.__doc__ or ""),
                data_schema=_schema_of(event.shapes()),
            )
            for kind in EVENT_TYPES
            if (event := events.get(kind))
        ]
    )
