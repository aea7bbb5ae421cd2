"""What the two stand-ins have in common: accounts, components, versions and a server."""

import os
import socket
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from threading import Thread
from typing import Self

from flask import Flask, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from crdtrack.model.errors import BadInput

Clock = Callable[[], datetime]

HOST = "127.0.0.1"
_SHUTDOWN_POLL_SECONDS = 0.02

COMPONENTS = ("openshift-controller-manager", "OLM", "Samples")
VERSIONS = ("4.1.0", "4.2.0", "4.3.0", "4.5")
EVERY_RELEASE = tuple(
    f"{major}.{minor}.{patch}" for major in range(1, 6) for minor in range(100) for patch in "0z"
)
"""X.Y.0 and X.Y.z, up to 5.99."""

EDIT_BUGS = "editbugs"
EMBARGOED = "embargoed"
INSIDERS = "insiders"


@dataclass(frozen=True)
class Account:
    id: int
    name: str
    """Also its API key, or token."""
    real_name: str
    groups: tuple[str, ...] = ()

    @property
    def login(self) -> str:
        return f"{self.name}@example.com"


ACCOUNTS = (
    Account(1, "admin", "Admin", (EDIT_BUGS, EMBARGOED, INSIDERS)),
    Account(2, "bot", "bot", (EDIT_BUGS,)),
    Account(3, "bot-noedit", "bot-noedit"),
    Account(4, "human", "human", (EDIT_BUGS, EMBARGOED, INSIDERS)),
    Account(5, "dev", "dev"),
    Account(6, "qa", "qa"),
)
BY_API_KEY = {account.name: account for account in ACCOUNTS}


class Server:
    """Serves `app` on loopback at `url`, for as long as the `with` block lasts.

    Port 0 is any free one.
    """

    def __init__(self, tracker: str, port: int) -> None:
        self._tracker = tracker
        self._port = port
        self.app = Flask(__name__, static_folder=None)
        self.app.context_processor(lambda: {"tracker": tracker, "accounts": ACCOUNTS})
        self.app.after_request(_load_nothing_else)

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self._port}"

    def __enter__(self) -> Self:
        # Left to bind for itself, werkzeug would end the process over a busy port.
        with self._listen() as listener:
            self._port = listener.getsockname()[1]
            self._server = make_server(
                HOST,
                self._port,
                self.app,
                threaded=True,
                request_handler=_QuietHandler,
                fd=listener.fileno(),
            )
        self._thread = Thread(
            target=self._server.serve_forever,
            args=(_SHUTDOWN_POLL_SECONDS,),
            name=f"{self._tracker} stand-in",
            daemon=True,
        )
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._server.shutdown()
        self._thread.join()

    def _listen(self) -> socket.socket:
        try:
            return socket.create_server((HOST, self._port))
        except OverflowError:
            reason = "ports go from 0 to 65535"
        except OSError as error:
            reason = os.strerror(error.errno or 0).lower()
        raise BadInput(
            f"the {self._tracker} stand-in cannot listen on {HOST}:{self._port}: {reason}"
        )


class _QuietHandler(WSGIRequestHandler):
    def log(self, *_record: object) -> None:
        """No access log: Bugzilla's API keys travel in the URL."""


def _load_nothing_else(response: Response) -> Response:
    policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
    response.headers["Content-Security-Policy"] = policy
    return response
