"""What a supervisor asks. The two probes need no token, and so say nothing of the data."""

from collections.abc import Iterable

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from crdtrack.model.errors import CrdtrackError
from crdtrack.reports.jobs import queue_problem
from crdtrack.reports.metrics import gather_metrics
from crdtrack.service import Service
from crdtrack.store.streams import all_streams
from crdtrack.web.access import authenticate
from crdtrack.web.problems import problem

# The version that every Prometheus reads.
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class _FromDatabase(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterable[Metric]:
        return gather_metrics(self._service)


def register_probes(app: Flask, service: Service) -> None:
    def healthz() -> ResponseReturnValue:
        return {"status": "ok"}

    def readyz() -> ResponseReturnValue:
        try:
            with service.database.read() as tx:
                all_streams(tx)
                is_stuck = request.args.get("exclude") != "queue" and queue_problem(service, tx)
        except CrdtrackError:
            return problem(503, "the database cannot be read")
        if is_stuck:
            return problem(503, "the queue takes no jobs; crdtrack job list says why")
        return {"status": "ok"}

    def metrics() -> ResponseReturnValue:
        authenticate()
        return Response(generate_latest(_FromDatabase(service)), content_type=_METRICS_TYPE)

    app.add_url_rule("/healthz", view_func=healthz)
    app.add_url_rule("/readyz", view_func=readyz)
    app.add_url_rule("/metrics", view_func=metrics)
