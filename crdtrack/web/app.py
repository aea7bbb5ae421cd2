"""Putting the Flask application together, with its probes."""

import pkgutil
import re
from collections.abc import Iterable, Sequence
from importlib import import_module
from ipaddress import IPv6Address, ip_address
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, request
from flask.typing import ResponseReturnValue
from flask_openapi3.blueprint import APIBlueprint
from flask_openapi3.models.info import Info
from flask_openapi3.openapi import OpenAPI
from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector
from werkzeug.middleware.proxy_fix import ProxyFix
from werkzeug.routing import BaseConverter

from crdtrack import __version__
from crdtrack.config.web import Network
from crdtrack.features import open_service
from crdtrack.history.store.streams import all_streams
from crdtrack.model.bugs import KEY_PATTERN, BugId, BugKey
from crdtrack.model.errors import CrdtrackError
from crdtrack.operations.metrics import gather_metrics
from crdtrack.scheduler.views import queue_problem
from crdtrack.service import Service, load_config
from crdtrack.web import api, sign_in
from crdtrack.web.access import authenticate, limit_bodies, template_context, use_cookies
from crdtrack.web.api_docs import register_api_docs
from crdtrack.web.pages import register_pages
from crdtrack.web.problems import Problem, answer_errors, invalid_request, problem

_PROTECTIONS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
# The version that every Prometheus reads.
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
DESCRIPTION = (
    "Send a token as `Authorization: Bearer TOKEN`. A browser that is signed in can read without "
    "one. Writing needs at least the qe role. Errors are RFC 9457 problem "
    "documents. To get a list's next page, pass its `next` as `after`."
)
_PREFIX = re.compile(r"(/[\w.~-]+)*", re.ASCII)


class _BugConverter(BaseConverter):
    regex = f"(?:[0-9]{{1,1000}}|{KEY_PATTERN})"

    def to_python(self, value: str) -> BugId:
        return int(value) if value.isdigit() else BugKey(value)


def create_app(service: Service) -> Flask:
    """The pages and the API. It starts no scheduler, so any number of processes may serve it."""
    settings = service.config.web
    app = OpenAPI(
        __name__,
        info=Info(title="crdtrack", version=__version__, description=DESCRIPTION),
        security_schemes={"token": {"type": "http", "scheme": "bearer"}},
        validation_error_model=Problem,
        validation_error_callback=invalid_request,
        doc_ui=False,
    )
    app.extensions["crdtrack"] = service
    app.url_map.converters["bug"] = _BugConverter
    app.wsgi_app = BehindProxies(app.wsgi_app, settings.trusted_proxies)  # type: ignore[method-assign]
    limit_bodies(app, settings.largest_body_kib)
    use_cookies(app, service)
    answer_errors(app)
    app.context_processor(template_context)
    app.after_request(_protect)

    for found in pkgutil.iter_modules(api.__path__):
        for routes in vars(import_module(f"{api.__name__}.{found.name}")).values():
            if isinstance(routes, APIBlueprint):
                app.register_api(routes)
    register_api_docs(app)
    register_probes(app, service)
    app.register_blueprint(sign_in.routes)
    register_pages(app)
    return app


def app_from_environment() -> Flask:
    return create_app(open_service(load_config()))


def _protect(response: Response) -> Response:
    response.headers.update(_PROTECTIONS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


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


class BehindProxies:
    def __init__(self, app: WSGIApplication, trusted: Sequence[Network]) -> None:
        self._app, self._trusted = app, trusted
        self._forwarded = ProxyFix(self._mounted, x_for=1, x_proto=1, x_host=1, x_prefix=1)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        app = self._forwarded if self._trusts(environ.get("REMOTE_ADDR", "")) else self._app
        return app(environ, start_response)

    def _trusts(self, peer: str) -> bool:
        try:
            address = ip_address(peer)
        except ValueError:
            return False
        if isinstance(address, IPv6Address):
            address = address.ipv4_mapped or address
        return any(address in network for network in self._trusted)

    def _mounted(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Every link starts with the prefix, so it has to be a plain path."""
        prefix = environ.get("SCRIPT_NAME", "").rstrip("/")
        environ["SCRIPT_NAME"] = prefix if _PREFIX.fullmatch(prefix) else ""
        return self._app(environ, start_response)
