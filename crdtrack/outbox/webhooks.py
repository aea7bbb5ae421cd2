"""Sending one message: signed as Standard Webhooks describes, or formatted for Slack."""

import html
import json
import logging
import re
import socket
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from threading import Event, Timer
from typing import Any

import requests
from standardwebhooks.webhooks import Webhook
from urllib3.exceptions import HTTPError

from crdtrack import __version__
from crdtrack.model.errors import Busy, Refused, Unreachable
from crdtrack.model.network import retry_after
from crdtrack.model.text import count, one_line
from crdtrack.tls.adapter import TrustingAdapter

LONGEST_PAUSE = timedelta(hours=6)
# Slack's whole body is a code such as `channel_is_archived`, or JSON with one.
_ERROR_CODE = re.compile(
    r'\s*([a-z][a-z_]{2,60})\s*$|\s*\{.*"error":\s*"([a-z][a-z_]{2,60})"', re.S
)
# Even if every character is escaped, these keep within Slack's 40,000.
MOST_LINES = 15
LONGEST_LINE = 400
SECONDS_BETWEEN_MESSAGES = 1.0
"""Slack's rate limit for one incoming webhook."""
_COMPLAINT_BYTES = 200
_posting = ContextVar("posting", default=False)


class Gone(Refused):
    """The receiver says that no later try will work."""


def encode(payload: Mapping[str, Any]) -> str:
    """ASCII, so its length is its size in bytes."""
    return json.dumps(payload, separators=(",", ":"))


def send_webhook(
    url: str, keys: Sequence[bytes], message_id: str, payload: Mapping[str, Any], timeout: timedelta
) -> None:
    """Raises unless the receiver answers 2xx. The message never quotes the URL."""
    body, now = encode(payload), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": f"crdtrack/{__version__}",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if keys:
        signatures = (Webhook(key).sign(message_id, now, body) for key in keys)
        headers["webhook-signature"] = " ".join(signatures)
    reply = post(url, body.encode(), headers, timeout.total_seconds())
    status = reply.status
    if 200 <= status < 300:
        return
    answer = f"the receiver answered HTTP {status}{_error_code(reply.complaint, url)}"
    seconds = retry_after(reply.headers.get("retry-after"), now)
    pause = timedelta(seconds=min(seconds, LONGEST_PAUSE.total_seconds())) if seconds else None
    if status == HTTPStatus.GONE:
        raise Gone(answer)
    if pause or status == HTTPStatus.TOO_MANY_REQUESTS:
        raise Busy(answer, pause)
    if 300 <= status < 400:
        raise Unreachable(f"{answer}, and redirects are not followed")
    is_about_this_message = status < 500 and status != HTTPStatus.REQUEST_TIMEOUT
    raise (Refused if is_about_this_message else Unreachable)(answer)


def _error_code(complaint: bytes, url: str) -> str:
    """Only a code is repeated: an error page often quotes the URL, which can be a secret."""
    match = _ERROR_CODE.match(complaint.decode(errors="replace"))
    code = match and (match[1] or match[2])
    return f" ({code})" if code and code not in url else ""


def slack_message(headline: str, details: Sequence[str]) -> dict[str, Any]:
    """No text in it can mention anyone, disguise a link, add formatting or start a line."""
    lines = [_escaped(headline), *(f"• {_escaped(line)}" for line in details[:MOST_LINES])]
    if details[MOST_LINES:]:
        lines.append(f"and {count(len(details) - MOST_LINES, 'more line')}")
    return {"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _escaped(text: str) -> str:
    """Slack's control characters are &, < and >."""
    line = one_line(text)
    return html.escape(line[:LONGEST_LINE] + ("…" if line[LONGEST_LINE:] else ""), quote=False)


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
