"""Testing a webhook, and sending messages again."""

import uuid
from contextlib import suppress

from pydantic import Field

from crdtrack.access import audit
from crdtrack.model.errors import Conflict, CrdtrackError, NotFound
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import did_you_mean
from crdtrack.outbox import store as outbox
from crdtrack.outbox.events import WebhookTest, as_message
from crdtrack.outbox.jobs import attempt
from crdtrack.outbox.store import list_deliveries, mark_gone, record_event
from crdtrack.outbox.views import DeliveryView, delivery_views
from crdtrack.service import Service
from crdtrack.service.tally import Tally
from crdtrack.service.views import View


class Replay(View):
    destination: str
    queued: list[int] = Field(description="The deliveries that the next round sends.")


def send_test(service: Service, actor: Actor, destination: str) -> DeliveryView:
    """Through the outbox like any message, but at once, past any filter, and only once."""
    actor.require(Role.ADMIN, "testing a webhook")
    _require_webhook(service, destination)
    event = WebhookTest(destination=destination, asked_by=actor.name)
    now, key = service.now(), uuid.uuid4().hex
    with service.database.write() as tx:
        body = as_message(event, now)
        record_event(tx, event.TYPE, key, body, now)
        outbox.enqueue(tx, event.TYPE, key, destination, body, now)
        audit.record(tx, now, actor, "webhook.test", destination=destination)
        (delivery,) = outbox.undelivered(tx, event.TYPE, key)
        # Claimed here, or a round of the schedule could take it and leave us without an outcome.
        message = outbox.claim(tx, delivery, now)
    assert message
    with suppress(CrdtrackError):  # The delivery shows it.
        attempt(service, message, Tally())
    with service.database.read() as tx:
        return delivery_views(list_deliveries(tx, delivery=delivery))[0]


def replay(service: Service, actor: Actor, destination: str, delivery: int | None = None) -> Replay:
    """Queue a webhook's dead letters, or any one of its messages, again under the same ids."""
    actor.require(Role.ADMIN, "replaying a webhook")
    _require_webhook(service, destination)
    with service.database.write() as tx:
        if delivery and not list_deliveries(tx, delivery=delivery, destination=destination):
            raise NotFound(f"{destination} has no delivery {delivery}")
        if queued := outbox.requeue(tx, destination, service.now(), delivery):
            mark_gone(tx, destination, None)
            audit.record(
                tx, service.now(), actor, "webhook.replay", destination=destination, queued=queued
            )
    return Replay(destination=destination, queued=queued)


def _require_webhook(service: Service, destination: str) -> None:
    names = [webhook.destination for webhook in service.config.webhooks]
    if destination not in names:
        if site := service.sites.get(destination):
            raise Conflict(
                f"{site.title} is no webhook; its writes are retried until they are made"
            )
        hint = did_you_mean(destination, names) or f"; it has {', '.join(names) or 'none'}"
        raise NotFound(f"the config has no webhook {destination}{hint}")
