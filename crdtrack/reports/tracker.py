"""Where the bugs are."""

from pydantic import Field

from crdtrack.model.people import Actor
from crdtrack.reports.views import View
from crdtrack.service import Service


class TrackerView(View):
    url: str = Field(description="What the URL of each bug starts with.")


def show_tracker(service: Service, reader: Actor) -> TrackerView:
    return TrackerView(url=service.config.require_bugzilla().site)
