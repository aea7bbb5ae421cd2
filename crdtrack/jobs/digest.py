"""The daily list of backport gaps."""

from crdtrack.jobs.tally import Tally
from crdtrack.service import Service


def send_digest(service: Service, tally: Tally) -> None:
    pass
