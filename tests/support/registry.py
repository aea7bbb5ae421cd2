"""A loopback registry that serves an OCI layout as it is now, and fails on request."""

import base64
import json
import select
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

PATH = "ocp/release"
TAG = "org.opencontainers.image.ref.name"


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: dict
    body: bytes = b""


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut: bool = False
    stall: threading.Event | None = None
    """The second half of the body waits for it."""
    tunnel: int | None = None
    """The loopback port that the connection is joined to, as a proxy does after CONNECT."""


class LoopbackServer:
    """What every fake shares. A subclass has `serve`, from a Request to a Reply."""

    def __init__(self, certificate=None):
        self.requests = []
        self.down = False
        self.status = self.intercept = None
        self._certificate = certificate
        self._queued = []

    def __enter__(self):
        self._server = _Server(self, self._certificate)
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if self._certificate else 'http'}://{self.host}"
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.stop()

    def fail_next(self, status, times=1, retry_after="0"):
        headers = {} if retry_after is None else {"Retry-After": retry_after}
        self._queued += [Reply(status, headers=headers)] * times

    def answer(self, request):
        self.requests.append(request)
        if self.down:
            return None
        if self._queued:
            return self._queued.pop(0)
        if self.status:
            return Reply(self.status, headers={"Retry-After": "0"})
        return (self.intercept and self.intercept(request)) or self.serve(request)


class FakeRegistry(LoopbackServer):
    """Set a switch at any time, and set it back to recover.

    down            drop every connection without a word
    status          answer everything with this status (and `Retry-After: 0`, so nobody sleeps)
    cut_blobs       stop halfway through each blob
    wrong_digest    change a byte of each blob
    missing_blobs   answer 404 for each blob
                    (each of these three is True, or a set of the digests to spoil)
    login           ("basic" or "bearer", "user:password"); None as the second lets anyone in
    page_size       tags on a page
    redirect_blobs  another FakeRegistry, as the storage host
    intercept       a function from a Request to a Reply, or to None for the usual one
    """

    def __init__(self, layout, certificate=None):
        super().__init__(certificate)
        self.layout = Path(layout)
        self.cut_blobs = self.wrong_digest = self.missing_blobs = False
        self.login = self.page_size = self.redirect_blobs = None
        self._deleted = set()
        self._token_number = 0

    @property
    def repository(self):
        return f"{self.host}/{PATH}"

    @property
    def blobs_fetched(self):
        return [r.path.rpartition("/")[2] for r in self.requests if "/blobs/" in r.path]

    def delete(self, tag):
        """Prune an image: its manifest goes, and every tag of it."""
        self._deleted.add(self._tags()[tag])

    def expire_tokens(self):
        self._token_number += 1

    def serve(self, request):
        url = urlsplit(request.path)
        authorization = request.headers.get("Authorization")
        if url.path == "/token":
            return self._issue_token(authorization)
        return self._challenge(authorization) or self._route(url, request.headers.get("Accept", ""))

    def _route(self, url, accept):
        kind, _, name = url.path.removeprefix(f"/v2/{PATH}/").partition("/")
        if kind == "tags":
            return self._tag_page(parse_qs(url.query).get("last", [""])[0])
        if kind == "manifests":
            return self._manifest(self._tags().get(name, name), accept)
        if kind == "blobs":
            return self._blob(name)
        return Reply(200 if url.path == "/v2/" else 404, b"{}")

    def _basic(self):
        return f"Basic {base64.b64encode(self.login[1].encode()).decode()}"

    def _issue_token(self, authorization):
        if self.login[1] and authorization != self._basic():
            return Reply(401)
        return Reply(body=json.dumps({"token": f"token-{self._token_number}"}).encode())

    def _challenge(self, authorization):
        if not self.login:
            return None
        if self.login[0] == "basic":
            expected, challenge = self._basic(), 'Basic realm="fake"'
        else:
            expected = f"Bearer token-{self._token_number}"
            challenge = f'Bearer realm="{self.url}/token",service="fake"'
        if authorization == expected:
            return None
        return Reply(401, headers={"WWW-Authenticate": challenge})

    def _tags(self):
        index = self.layout / "index.json"
        images = json.loads(index.read_bytes())["manifests"] if index.exists() else []
        return {
            image["annotations"][TAG]: image["digest"]
            for image in images
            if TAG in image.get("annotations", {}) and image["digest"] not in self._deleted
        }

    def _tag_page(self, last):
        tags = sorted(tag for tag in self._tags() if tag > last)
        page, headers = tags[: self.page_size], {}
        if page != tags:
            headers["Link"] = f'</v2/{PATH}/tags/list?last={page[-1]}>; rel="next"'
        return Reply(200, json.dumps({"name": PATH, "tags": page or None}).encode(), headers)

    def _content(self, digest):
        path = self.layout / "blobs" / digest.replace(":", "/")
        return path.read_bytes() if path.is_file() and digest not in self._deleted else None

    def _manifest(self, digest, accept):
        data = self._content(digest)
        if data is None:
            return Reply(404)
        media_type = "application/vnd.oci.image.manifest.v1+json"
        with suppress(ValueError, KeyError, TypeError):
            media_type = json.loads(data)["mediaType"]
        if media_type not in accept:
            return Reply(404)
        return Reply(200, data, {"Content-Type": media_type, "Docker-Content-Digest": digest})

    def _blob(self, digest):
        def spoils(switch):
            return switch is True or digest in (switch or ())

        if self.redirect_blobs:
            location = f"{self.redirect_blobs.url}/v2/{PATH}/blobs/{digest}"
            return Reply(307, headers={"Location": location})
        data = self._content(digest)
        if data is None or spoils(self.missing_blobs):
            return Reply(404)
        if spoils(self.wrong_digest):
            middle = len(data) // 2
            data = data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]
        return Reply(body=data, cut=spoils(self.cut_blobs))


class _Server(ThreadingHTTPServer):
    def __init__(self, fake, certificate):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.fake = fake
        self._connections = []
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def server_bind(self):
        # HTTPServer's own would look up the host's name.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]

    def process_request(self, request, client_address):
        self._connections.append(request)
        super().process_request(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # Clients hang up on bad replies.
            # A TLS greeting may hold no line end, and would be waited on.
            if not self.rfile.peek(1).startswith(b"\x16"):
                super().handle()

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.fake.answer(Request(self.command, self.path, dict(self.headers), body))
        if reply is None or reply.cut:
            self.close_connection = True
        if reply is None:
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if reply.tunnel:
            self._join(reply.tunnel)
        elif self.command != "HEAD":
            self._send_body(reply)

    def _send_body(self, reply):
        half = len(reply.body) // 2
        self.wfile.write(reply.body[:half])
        if reply.stall:
            reply.stall.wait(60)
        if not reply.cut:
            self.wfile.write(reply.body[half:])

    def _join(self, port):
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", port)) as server:
            other_end = {server: self.connection, self.connection: server}
            while True:
                ready = select.select(list(other_end), [], [])[0][0]
                if not (data := ready.recv(65536)):
                    return
                other_end[ready].sendall(data)

    do_GET = do_POST = do_HEAD = do_CONNECT = respond  # noqa: N815

    def log_message(self, *_):
        pass
