"""One POST that ends in time, follows no redirect, and never tells its URL."""

import logging
import socket
from collections.abc import Mapping
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from threading import Event, Timer
from typing import Any

import requests
from urllib3.exceptions import HTTPError

from crdtrack.model.errors import Unreachable
from crdtrack.tls.adapter import TrustingAdapter

_COMPLAINT_BYTES = 200

_posting = ContextVar("posting", default=False)
# urllib3 logs the whole URL, even at warning level when a reply has a malformed header.
for _name in ("urllib3.connection", "urllib3.connectionpool", "urllib3.response"):
    logging.getLogger(_name).addFilter(lambda _: not _posting.get())


@dataclass(frozen=True)
class Reply:
    status: int
    headers: Mapping[str, str]
    complaint: bytes
    """The start of an error's body. A body could be endless, so no more is ever read."""


def post(url: str, body: bytes, headers: Mapping[str, str], seconds: float) -> Reply:
    adapter = _CuttableAdapter()
    deadline = Timer(seconds, adapter.cut)
    deadline.daemon = True
    deadline.start()
    posting = _posting.set(True)
    try:
        with closing(adapter), requests.Session() as session:
            # The session only supplies proxies and CAs. Its `send` would read a redirect's body.
            settings = session.merge_environment_settings(url, {}, True, None, None)
            request = requests.Request("POST", url, dict(headers), data=body).prepare()
            options: dict[str, Any] = {**settings, "timeout": seconds}
            with closing(adapter.send(request, **options)) as reply:
                if not adapter.was_cut.is_set():  # Headers that were cut short can look complete.
                    return Reply(reply.status_code, reply.headers, _complaint(reply))
    except (OSError, HTTPError, ValueError) as error:
        if not (adapter.was_cut.is_set() or isinstance(error, requests.Timeout)):
            raise Unreachable(_cause(error)) from None
    finally:
        deadline.cancel()
        _posting.reset(posting)
    raise Unreachable(f"no answer within {seconds:g} s")


def _complaint(reply: requests.Response) -> bytes:
    """One read, so that a body that drips is not waited for. The status stands without it."""
    try:
        return reply.raw.read1(_COMPLAINT_BYTES) or b"" if reply.status_code >= 400 else b""
    except (OSError, HTTPError):
        return b""


def _cause(error: Exception) -> str:
    if isinstance(error, requests.exceptions.SSLError):
        return "the TLS handshake failed"
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy could not reach it"
    if isinstance(error, ValueError):
        return "its URL cannot be used"
    return "the connection could not be made, or broke off"


class _CuttableAdapter(TrustingAdapter):
    """The timeout of requests is for each read, so a receiver that drips bytes never meets it."""

    def __init__(self) -> None:
        super().__init__()
        self.was_cut = Event()
        self._connections: list[Any] = []

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        adapter = self

        class Connection(pool.ConnectionCls):  # type: ignore[misc]
            def connect(self) -> None:
                adapter._connections.append(self)
                super().connect()
                if adapter.was_cut.is_set():  # Before there was a socket to shut.
                    raise TimeoutError

        pool.ConnectionCls = Connection
        return pool

    def cut(self) -> None:
        self.was_cut.set()
        for connection in self._connections:
            # TLS through a TLS proxy wraps the socket once more.
            if plain := getattr(connection.sock, "socket", connection.sock):
                with suppress(OSError):
                    socket.socket.shutdown(plain, socket.SHUT_RDWR)
