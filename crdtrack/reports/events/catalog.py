"""Every type of event, found by looking through this package."""

import pkgutil
from functools import cache
from importlib import import_module
from inspect import cleandoc
from typing import Any

from pydantic import Field, TypeAdapter

from crdtrack.model.messages import EVENT_TYPES, MessageType
from crdtrack.model.people import Actor
from crdtrack.reports import events
from crdtrack.reports.events.base import Event
from crdtrack.reports.views import View
from crdtrack.service import Service


class EventTypeView(View):
    type: MessageType
    version: int
    description: str
    data_schema: dict[str, Any] = Field(description="The JSON Schema of a message's `data`.")


class EventTypes(View):
    types: list[EventTypeView]


@cache
def event_classes() -> dict[MessageType, type[Event]]:
    found = {
        each.TYPE: each
        for module in pkgutil.iter_modules(events.__path__)
        for each in vars(import_module(f"{events.__name__}.{module.name}")).values()
        if isinstance(each, type) and issubclass(each, Event) and "TYPE" in vars(each)
    }
    return {kind: found[kind] for kind in EVENT_TYPES if kind in found}


def list_event_types(service: Service, reader: Actor) -> EventTypes:
    return EventTypes(
        types=[
            EventTypeView(
                type=kind,
                version=event.VERSION,
                description=cleandoc(event.__doc__ or ""),
                data_schema=TypeAdapter[Any](event.shapes()).json_schema(mode="serialization"),
            )
            for kind, event in event_classes().items()
        ]
    )
