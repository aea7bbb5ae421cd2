"""A webhook receiver on loopback that answers as a test tells it to."""

import json
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread


@dataclass
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class ScriptedReceiver:
    def __init__(self):
        self.url = None
        self.requests = []
        self.closing = Event()
        self.answers(204)

    def answers(self, status, *headers):
        lines = [f"HTTP/1.0 {status} Scripted", *headers, "", ""]
        self.answer = lambda stream: stream.write("\r\n".join(lines).encode("latin-1"))

    def drips(self, start):
        """Sends `start`, and then one byte after another without end."""

        def answer(stream):
            stream.write(start)
            while not self.closing.wait(0.02):
                stream.write(b"x")

        self.answer = answer


@contextmanager
def scripted_receiver():
    receiver = ScriptedReceiver()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            receiver.requests.append(Request(self.path, dict(self.headers), body))
            with suppress(OSError):
                receiver.answer(self.wfile)

        def do_GET(self):
            self.do_POST()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}/T0KEN"
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.closing.set()
            server.shutdown()
