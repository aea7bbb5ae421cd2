from flask import Response
from pydantic import Field

from crdtrack.actions import webhooks
from crdtrack.model.messages import DeliveryState, MessageType
from crdtrack.reports import deliveries
from crdtrack.reports.events import catalog
from crdtrack.web.access import caller, service
from crdtrack.web.api.common import Id, Input, Number, PageQuery, Text, guarded, reply

routes = guarded("events", "What happened, and how the webhooks that tell of it fared.")


class EventQuery(PageQuery):
    type: MessageType | None = None
    bug: Id | None = None


class DeliveryQuery(PageQuery):
    destination: Text | None = None
    state: DeliveryState | None = None
    event: Id | None = None


class DestinationPath(Input):
    destination: Text


class WhatToReplay(Input):
    delivery: Number | None = Field(default=None, description="By default, every dead letter.")


@routes.get("/events", responses={200: deliveries.Events})
def list_events(query: EventQuery) -> Response:
    """List events, newest first"""
    return reply(deliveries.list_events(service(), caller(), **dict(query)))


@routes.get("/event-types", responses={200: catalog.EventTypes})
def list_event_types() -> Response:
    """List the types of event, with the version and JSON Schema of each"""
    return reply(catalog.list_event_types(service(), caller()))


@routes.get("/deliveries", responses={200: deliveries.Deliveries})
def list_deliveries(query: DeliveryQuery) -> Response:
    """List webhook messages and Bugzilla writes, newest first"""
    return reply(deliveries.list_deliveries(service(), caller(), **dict(query)))


@routes.get("/destinations", responses={200: deliveries.Destinations})
def list_destinations() -> Response:
    """List destinations, with the backlog and last error of each"""
    return reply(deliveries.list_destinations(service(), caller()))


@routes.post("/destinations/<destination>/test", responses={200: deliveries.DeliveryView})
def send_test(path: DestinationPath) -> Response:
    """Send a test message to a webhook

    The reply's `state` says whether the receiver took it. Needs the admin role.
    """
    return reply(webhooks.send_test(service(), caller(), path.destination))


@routes.post("/destinations/<destination>/replay", responses={200: webhooks.Replay})
def replay(path: DestinationPath, body: WhatToReplay) -> Response:
    """Queue a webhook's dead letters, or one of its messages, again

    Needs the admin role.
    """
    return reply(webhooks.replay(service(), caller(), path.destination, body.delivery))
