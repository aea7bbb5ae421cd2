"""A webhook receiver on loopback that accepts only what is correctly signed."""

import base64
import secrets
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any, Self

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

_SHUTDOWN_POLL_SECONDS = 0.02


class Receiver:
    def __init__(self) -> None:
        self.secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
        self.messages: list[dict[str, Any]] = []
        """Each payload, with its `webhook-id` added as `id`."""
        self.status: int = HTTPStatus.NO_CONTENT

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._server.server_port}/hook"

    def __enter__(self) -> Self:
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                self.send_response(receiver._accept(body, dict(self.headers)))
                self.end_headers()

            def log_message(self, *_record: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        Thread(
            target=self._server.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True
        ).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _accept(self, body: bytes, headers: dict[str, str]) -> int:
        try:
            payload = Webhook(self.secret).verify(body, headers)
        except (WebhookVerificationError, ValueError):
            return HTTPStatus.UNAUTHORIZED
        self.messages.append({"id": headers["webhook-id"], **payload})
        return self.status
