"""A bad network between crdtrack and Bugzilla, and a clock for the stand-in."""

import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import urlsplit

from tests.support.shortcuts import Call, Reply, shortcut_to

HTML = "<html><body><h1>Down for maintenance</h1></body></html>"


class ManualClock:
    """Stands still, so that a test decides what happens within one second."""

    def __init__(self):
        self.now = datetime(2019, 11, 15, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def tick(self, seconds=1):
        self.now += timedelta(seconds=seconds)


class FaultyProxy:
    """Forwards to `upstream_url` until a switch says otherwise. Switches for one write fire once.

    Those named for a PUT take any write: an update or a new bug, over either protocol.

    With a `prefix` such as "/bugzilla", it serves the upstream under that path only.
    """

    def __init__(self, upstream_url, prefix=""):
        self.calls = []
        self._upstream = urlsplit(upstream_url).netloc
        self._prefix = prefix
        self._closing = Event()
        self._callback_errors = []
        self.heal()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.respond = self._respond
        self.url = f"http://127.0.0.1:{self._server.server_port}{self._prefix}"
        Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_exception):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
        if self._callback_errors:
            raise self._callback_errors[0]

    @contextmanager
    def for_one_test(self):
        self.heal()
        self.calls, self._closing, self._callback_errors = [], Event(), []
        yield
        self._closing.set()
        if self._callback_errors:
            raise self._callback_errors.pop(0)

    def answer_directly(self, call):
        """For a shortcut. Every fault is played on the socket."""
        return None if self._everything or self._next_put else self._respond(call)

    @property
    def requests(self):
        """(method, path) of everything received, forwarded or not."""
        return [(call.method, call.path) for call in self.calls]

    def heal(self):
        """Turn every switch off."""
        self._everything = self._next_put = self._before_put = None

    def answer(self, status, body="", **headers):
        """Answer everything with this, forwarding nothing."""
        self._everything = lambda _call: Reply(status, body.encode(), headers)

    def answer_503(self):
        self.answer(503, HTML)

    def answer_html(self):
        self.answer(200, HTML)

    def stall(self):
        """Accept every request and never answer."""

        def wait(_call):
            self._closing.wait()

        self._everything = wait

    def replace_replies(self, choose):
        """Forward everything, and answer with `choose(reply)`. None hangs up."""
        self._everything = lambda call: choose(self._forward(call))

    def rewrite_replies(self, edit):
        """Let `edit(path, body)` change each successful JSON reply in place."""

        def rewrite(call):
            reply = self._forward(call)
            body = json.loads(reply.body)
            if reply.status == 200:
                edit(call.path, body)
            return reply._replace(body=json.dumps(body).encode())

        self._everything = rewrite

    def drop_next_put(self):
        """Hang up before the server sees it."""
        self._next_put = lambda _call: None

    def drop_next_put_reply(self):
        """Hang up after the server has applied it."""

        def forward_only(call):
            self._forward(call)

        self._next_put = forward_only

    def before_next_put(self, callback):
        """Run `callback()` between the client's read and its write: a person racing us."""
        self._before_put = callback

    def _respond(self, call):
        self.calls.append(call)
        if self._everything:
            return self._everything(call)
        if not call.is_write:
            return self._forward(call)
        callback, fault = self._before_put, self._next_put
        self._before_put = self._next_put = None
        if callback:
            try:
                callback()
            except Exception as error:  # Or it would pass for one more network fault.
                self._callback_errors.append(error)
        return (fault or self._forward)(call)

    def _forward(self, call):
        if not call.target.startswith(f"{self._prefix}/"):
            return Reply(404, HTML.encode(), {})
        target = call.target.removeprefix(self._prefix)
        if answer := shortcut_to(self._upstream):
            reply = answer(call._replace(target=target))
            return reply._replace(headers={"Content-Type": reply.headers["Content-Type"]})
        upstream = HTTPConnection(self._upstream, timeout=10)
        try:
            upstream.request(call.method, target, call.body, call.headers)
            response = upstream.getresponse()
            headers = {"Content-Type": response.headers["Content-Type"]}
            return Reply(response.status, response.read(), headers)
        finally:
            upstream.close()


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.respond(Call(self.command, self.path, dict(self.headers), body))
        if reply is None:
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = do_POST = do_PUT = _serve  # noqa: N815

    def log_message(self, *_record):
        """No access log: API keys travel in the URL."""
