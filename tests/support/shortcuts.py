"""Requests that reach a server of the same process by a call, which costs a third of a socket."""

from contextlib import contextmanager
from http import HTTPStatus
from io import BytesIO
from typing import NamedTuple
from urllib.parse import urlsplit
from xmlrpc import client as xmlrpc

from requests.adapters import HTTPAdapter
from urllib3 import HTTPResponse
from werkzeug.http import http_date
from werkzeug.test import create_environ, run_wsgi_app

_send = HTTPAdapter.send
_shortcuts = {}


class Call(NamedTuple):
    method: str
    target: str
    """The path and the query."""
    headers: dict
    body: bytes

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def is_write(self):
        if self.path.endswith("/xmlrpc.cgi"):
            return xmlrpc.loads(self.body)[1] in ("Bug.update", "Bug.create")
        return self.method != "GET"


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: dict


@contextmanager
def shortcut(url, answer):
    """`answer(call)` gives a reply, or None to have the call go over the socket after all."""
    HTTPAdapter.send = _send_directly
    _shortcuts[urlsplit(url).netloc] = answer
    try:
        yield
    finally:
        del _shortcuts[urlsplit(url).netloc]


def shortcut_to(netloc):
    return _shortcuts.get(netloc)


def call_app(app, url, call):
    environ = create_environ(
        call.target, url, method=call.method, headers=call.headers, data=call.body
    )
    body, status, headers = run_wsgi_app(app, environ, buffered=True)
    return Reply(int(status[:3]), b"".join(body), {"Date": http_date(), **dict(headers)})


def _send_directly(adapter, request, *arguments, **options):
    if answer := shortcut_to(urlsplit(request.url).netloc):
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        if reply := answer(Call(request.method, request.path_url, dict(request.headers), body)):
            status, reason = reply.status, HTTPStatus(reply.status).phrase
            raw = HTTPResponse(
                BytesIO(reply.body), reply.headers, status, reason=reason, preload_content=False
            )
            return adapter.build_response(request, raw)
    return _send(adapter, request, *arguments, **options)
