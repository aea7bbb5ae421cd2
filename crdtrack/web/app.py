"""Putting the Flask application together."""

import pkgutil
from importlib import import_module

from flask import Flask, Response, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from flask_openapi3.models.info import Info
from flask_openapi3.openapi import OpenAPI

from crdtrack import __version__
from crdtrack.config.load import load_config
from crdtrack.model.errors import CrdtrackError
from crdtrack.service import Service
from crdtrack.store.streams import all_streams
from crdtrack.web import api
from crdtrack.web.api.common import PREFIX
from crdtrack.web.problems import Problem, answer_errors_with_problems, invalid_request, problem

LARGEST_BODY_BYTES = 1024 * 1024


def create_app(service: Service) -> Flask:
    """The API alone. It starts no scheduler, so any number of processes may serve it."""
    app = OpenAPI(
        __name__,
        info=Info(title="crdtrack", version=__version__),
        security_schemes={"token": {"type": "http", "scheme": "bearer"}},
        validation_error_model=Problem,
        validation_error_callback=invalid_request,
        doc_prefix=PREFIX,
    )
    app.extensions["crdtrack"] = service
    app.config.update(
        MAX_CONTENT_LENGTH=LARGEST_BODY_BYTES,
        # The default layout would send the document's address to an outside validator.
        SWAGGER_CONFIG={"layout": "BaseLayout", "validatorUrl": None},
    )
    answer_errors_with_problems(app)
    for found in pkgutil.iter_modules(api.__path__):
        if routes := getattr(import_module(f"{api.__name__}.{found.name}"), "routes", None):
            app.register_api(routes)
    _add_open_routes(app, service)
    app.after_request(_protect)
    return app


def app_from_environment() -> Flask:
    return create_app(Service.open(load_config()))


def _add_open_routes(app: Flask, service: Service) -> None:
    """These need no token, and so say nothing of the data."""

    def index() -> str:
        anonymous_read = service.config.anonymous_read
        return render_template("index.html", version=__version__, anonymous_read=anonymous_read)

    def healthz() -> ResponseReturnValue:
        return {"status": "ok"}

    def readyz() -> ResponseReturnValue:
        try:
            with service.database.read() as tx:
                all_streams(tx)
        except CrdtrackError:
            return problem(503, "the database cannot be read")
        return {"status": "ok"}

    app.add_url_rule("/", view_func=index)
    app.add_url_rule("/healthz", view_func=healthz)
    app.add_url_rule("/readyz", view_func=readyz)
    # In place of the library's menu of viewers, of which we ship one.
    app.view_functions["openapi.openapi"] = lambda: redirect(url_for("swagger.swagger"))


def _protect(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["X-Frame-Options"] = "DENY"
    response.headers.setdefault("Cache-Control", "no-store")
    return response
