"""What a supervisor asks. These routes need no token, and so say nothing of the data."""

from flask import Flask
from flask.typing import ResponseReturnValue

from crdtrack.model.errors import CrdtrackError
from crdtrack.service import Service
from crdtrack.store.streams import all_streams
from crdtrack.web.problems import problem


def register_probes(app: Flask, service: Service) -> None:
    def healthz() -> ResponseReturnValue:
        return {"status": "ok"}

    def readyz() -> ResponseReturnValue:
        try:
            with service.database.read() as tx:
                all_streams(tx)
        except CrdtrackError:
            return problem(503, "the database cannot be read")
        return {"status": "ok"}

    app.add_url_rule("/healthz", view_func=healthz)
    app.add_url_rule("/readyz", view_func=readyz)
