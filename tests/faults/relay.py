"""Loopback servers at which a process waits while the test decides its fate."""

from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from socketserver import StreamRequestHandler, TCPServer, ThreadingTCPServer
from threading import Thread
from urllib.parse import urlsplit

from tests.faults.launcher import SENDER


class _OneAtATime(TCPServer):
    request_queue_size = 128


class _SideBySide(ThreadingTCPServer):
    request_queue_size = 128


@contextmanager
def _serving(server):
    with server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@contextmanager
def listening(hear):
    """The port for `launch`. The teller waits until `hear(pid, word, *details)` returns."""

    class Handler(StreamRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                if words := self.rfile.readline().decode().split():
                    hear(int(words[0]), *words[1:])

    with _serving(_SideBySide(("127.0.0.1", 0), Handler)) as port:
        yield port


@contextmanager
def relaying(upstream, goes_on):
    """A URL for `upstream`. It hangs up unless `goes_on(pid, method, path, applied)`.

    That is asked before the request is forwarded, and again before the reply is. Requests are
    taken in turn, so once one is answered, all that were sent before it have had their effect.
    """
    address = urlsplit(upstream)

    class Handler(BaseHTTPRequestHandler):
        def handle(self):
            with suppress(ConnectionError):
                super().handle()

        def relay(self):
            length = int(self.headers.get("Content-Length", 0))
            body = self.rfile.read(length)
            request = int(self.headers.get(SENDER, 0)), self.command, self.path
            if len(body) < length or not goes_on(*request, False):
                return
            with closing(HTTPConnection(address.netloc, timeout=120)) as server:
                server.request(self.command, self.path, body, dict(self.headers))
                reply = server.getresponse()
                content = reply.read()
            if goes_on(*request, True):
                self.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    self.send_header(name, value)
                self.send_header("Connection", "close")
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_HEAD = do_POST = do_PUT = relay  # noqa: N815

    with _serving(_OneAtATime(("127.0.0.1", 0), Handler)) as port:
        yield f"http://127.0.0.1:{port}{address.path}"
