"""Noticing when an advisory's answer changes."""

from crdtrack.jobs.tally import Tally
from crdtrack.service import Service


def review_advisories(service: Service, tally: Tally) -> None:
    pass
