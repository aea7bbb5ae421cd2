"""Putting the Flask application together."""

import pkgutil
from importlib import import_module

from flask import Flask, Response
from flask_openapi3.models.info import Info
from flask_openapi3.openapi import OpenAPI

from crdtrack import __version__
from crdtrack.service import Service, load_config
from crdtrack.web import api, sign_in
from crdtrack.web.access import template_context
from crdtrack.web.api_docs import DESCRIPTION, register_api_docs
from crdtrack.web.bodies import limit_bodies
from crdtrack.web.cookies import use_cookies
from crdtrack.web.pages import register_pages
from crdtrack.web.probes import register_probes
from crdtrack.web.problems import Problem, answer_errors, invalid_request
from crdtrack.web.proxy import BehindProxies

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
    app.wsgi_app = BehindProxies(app.wsgi_app, settings.trusted_proxies)  # type: ignore[method-assign]
    limit_bodies(app, settings.largest_body_kib)
    use_cookies(app, service)
    answer_errors(app)
    app.context_processor(template_context)
    app.after_request(_protect)

    for found in pkgutil.iter_modules(api.__path__):
        if routes := getattr(import_module(f"{api.__name__}.{found.name}"), "routes", None):
            app.register_api(routes)
    register_api_docs(app)
    register_probes(app, service)
    app.register_blueprint(sign_in.routes)
    register_pages(app)
    return app


def app_from_environment() -> Flask:
    return create_app(Service.open(load_config()))


def _protect(response: Response) -> Response:
    response.headers.update(_PROTECTIONS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
