"""Runs the stand-in on loopback."""

import os
import socket
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from threading import Thread
from typing import Self

from flask import Flask
from werkzeug.serving import WSGIRequestHandler, make_server

from crdtrack.demo.bugzilla import pages, rest, site, xmlrpc
from crdtrack.demo.bugzilla.api import Api
from crdtrack.demo.bugzilla.database import Clock
from crdtrack.model.errors import BadInput

HOST = "127.0.0.1"
_SHUTDOWN_POLL_SECONDS = 0.02


class StandIn:
    """An empty Bugzilla at `url`, for as long as the `with` block lasts. Port 0 is any free one.

    `products` names further products, or the usual one, each with further versions. `components`
    and `resolutions` are added to the usual ones, and `statuses` gives some another name.
    """

    def __init__(
        self,
        port: int = 0,
        clock: Clock = lambda: datetime.now(UTC),
        products: Mapping[str, Sequence[str]] | None = None,
        *,
        components: Sequence[str] = (),
        statuses: Mapping[str, str] | None = None,
        resolutions: Sequence[str] = (),
        red_hat: bool = False,
    ) -> None:
        divided = tuple(site.SUB_COMPONENTS) if red_hat else ()
        setup = site.Site(
            site.products(products or {}, (*components, *divided)),
            site.statuses(statuses or {}),
            (*site.RESOLUTIONS, *resolutions),
            red_hat,
        )
        self._port = port
        self._app = _application(Api(clock, setup))

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self._port}"

    def __enter__(self) -> Self:
        # Left to bind for itself, werkzeug would end the process over a busy port.
        with _listen(self._port) as listener:
            self._port = listener.getsockname()[1]
            self._server = make_server(
                HOST,
                self._port,
                self._app,
                threaded=True,
                request_handler=_QuietHandler,
                fd=listener.fileno(),
            )
        self._thread = Thread(
            target=self._server.serve_forever,
            args=(_SHUTDOWN_POLL_SECONDS,),
            name="bugzilla-stand-in",
            daemon=True,
        )
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._server.shutdown()
        self._thread.join()


def _application(api: Api) -> Flask:
    app = Flask(__name__, static_folder=None)
    for front in (rest, xmlrpc, pages):
        app.register_blueprint(front.blueprint(api))
    return app


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OverflowError:
        reason = "ports go from 0 to 65535"
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
    raise BadInput(f"the Bugzilla stand-in cannot listen on {HOST}:{port}: {reason}")


class _QuietHandler(WSGIRequestHandler):
    def log(self, *_record: object) -> None:
        """No access log: API keys travel in the URL."""
