"""Calling a feature's action or view through the API of the server that the environment names.

The server's OpenAPI document says how. The operation is the one whose id is the function's name.
The path's variables are the function's first arguments, bytes are the body, and every other
argument goes into the query or the JSON body under its own name.
"""

import json
import re
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, TypeVar, get_origin, get_type_hints
from urllib.parse import quote, urlsplit

import requests
from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from crdtrack import __version__
from crdtrack.bugs.views import show_tracker
from crdtrack.cli.options import TOKEN_VARIABLE, URL_VARIABLE
from crdtrack.config.settings import Config
from crdtrack.model.errors import BadInput, CrdtrackError, Forbidden, Refused, Unreachable
from crdtrack.model.network import is_loopback
from crdtrack.model.text import one_line
from crdtrack.tls.adapter import TrustingAdapter

CONNECT_SECONDS = 10
_TOKEN = re.compile(r"[\w.~+/=-]+", re.ASCII)
R = TypeVar("R")
LARGEST_PAGE = 1000
DOCUMENT_SECONDS = 30
ANSWER_SECONDS = 3600
"""A scan or a sync answers only when it is done."""
_VARIABLE = re.compile(r"{\w+}")


class Connection:
    """The token goes to this one address, encrypted unless it stays on this machine."""

    def __init__(self, url: str, token: str) -> None:
        if not url or not token:
            given, lacking = (
                (URL_VARIABLE, TOKEN_VARIABLE) if url else (TOKEN_VARIABLE, URL_VARIABLE)
            )
            raise BadInput(
                f"${given} is set and ${lacking} is not: "
                "set both to use a server, or neither to use the config's database"
            )
        if not _TOKEN.fullmatch(token):
            raise BadInput(f"${TOKEN_VARIABLE} is not a token that `crdtrack token create` printed")
        self.url, self._token = _checked(url), token
        self._session = requests.Session()
        self._session.mount("https://", TrustingAdapter())
        self._session.headers["User-Agent"] = f"crdtrack/{__version__}"
        # As a plain header, it would give way to a login in ~/.netrc.
        self._session.auth = self._sign
        # A proxy from the environment would carry plain HTTP off this machine.
        self._session.trust_env = self.url.startswith("https:")

    def close(self) -> None:
        self._session.close()

    def send(self, method: str, path: str, patience: float, **content: Any) -> Any:
        """Returns the reply's JSON, or None for a 204."""
        doubt = "" if method == "GET" else "; the change may have been made"
        try:
            reply = self._session.request(
                method,
                f"{self.url}/{path.lstrip('/')}",
                timeout=(CONNECT_SECONDS, patience),
                allow_redirects=False,
                **content,
            )
        except (OSError, ValueError) as error:
            raise Unreachable(f"no answer from {self.url}: {_cause(error)}{doubt}") from None
        if reply.status_code == 204:
            return None
        data = _json_object(reply)
        if data is not None and 200 <= reply.status_code < 300:
            return data
        if data is not None and isinstance(data.get("detail"), str) and "title" in data:
            raise self._problem(reply.status_code, data["detail"])
        raise self._not_the_api(reply, doubt)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _problem(self, status: int, detail: str) -> CrdtrackError:
        if status == 401:
            return Refused(f"{self.url} refused ${TOKEN_VARIABLE}: {self._quoted(detail)}")
        return (Forbidden if status == 403 else Refused)(self._quoted(detail))

    def _not_the_api(self, reply: requests.Response, doubt: str) -> Unreachable:
        if reply.is_redirect:
            target = self._quoted(reply.headers["Location"].partition("?")[0])
            return Unreachable(
                f"{self.url} redirects to {target}, where the token is not sent: "
                f"set ${URL_VARIABLE} to an address that serves the API itself"
            )
        answer = f"{self.url} answered {reply.status_code}"
        if reply.status_code == 413:
            return Unreachable(f"{answer}: a proxy in front of it takes no request this large")
        if reply.status_code >= 500 or reply.status_code == 429:
            return Unreachable(f"{answer}: crdtrack is down or too slow for its proxy{doubt}")
        return Unreachable(
            f"{answer}, but not as crdtrack's API does: "
            f"check ${URL_VARIABLE}, and that no proxy asks for a login there"
        )

    def _quoted(self, text: str) -> str:
        return one_line(text.replace(self._token, "..."))


def _checked(url: str) -> str:
    """No error repeats it, as it may hold a password or be the token by mistake."""
    try:
        parts = urlsplit(url)
        # Judged as requests reads it, where that differs from urlsplit.
        sent = urlsplit(requests.Request("GET", url).prepare().url or "")
    except ValueError:
        parts = sent = urlsplit("")
    if sent.scheme not in ("http", "https") or not sent.hostname:
        raise BadInput(f"${URL_VARIABLE} must be a URL, such as https://crdtrack.example.com")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise BadInput(f"${URL_VARIABLE} must have no login, query or fragment")
    if sent.scheme == "http" and not is_loopback(sent.hostname):
        raise BadInput(f"${URL_VARIABLE} must be https://, as the token would leave this machine")
    return f"{sent.scheme}://{sent.netloc}{sent.path.rstrip('/').removesuffix('/api/v1')}"


def _json_object(reply: requests.Response) -> dict[str, Any] | None:
    try:
        data = reply.json()
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def _cause(error: BaseException) -> str:
    """The libraries' own messages are chains of reprs."""
    if isinstance(error, requests.Timeout):
        return "it took too long"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message}; name your CA's file in $REQUESTS_CA_BUNDLE"
    if isinstance(error, OSError) and error.strerror:
        return str(error.strerror)
    if type(error) is OSError:  # requests, of a CA file that is missing
        return str(error)
    inner = error.__cause__ or error.__context__
    return _cause(inner) if inner else "the connection was cut"


@dataclass(frozen=True)
class _Operation:
    method: str
    path: str
    is_paged: bool
    has_body: bool


class Remote:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def call(self, function: Callable[..., R], *args: Any, **kwargs: Any) -> R:
        """The arguments are those after the service and the actor."""
        operation = self._operations.get(function.__name__)
        if operation is None:
            raise self._other_version(f"has no operation {function.__name__}")
        arguments = _named(function, args, kwargs)
        path = _VARIABLE.sub(
            lambda _: _segment(arguments.pop(next(iter(arguments)))), operation.path
        )
        returns = get_type_hints(function)["return"]
        if operation.is_paged:
            data = self._pages(operation, path, arguments, _list_in(returns))
        else:
            data = self._send(operation, path, arguments)
        try:
            view: R = TypeAdapter(returns).validate_python(data)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"]))
            raise self._other_version(f"answered with a `{field}` that is not known here") from None
        return view

    @cached_property
    def trackers(self) -> Config:
        """Enough of the server's config to read a bug's name or URL."""
        urls = self.call(show_tracker).urls
        return Config.model_validate({name: {"url": url} for name, url in urls.items()})

    @cached_property
    def _operations(self) -> dict[str, _Operation]:
        document = self._connection.send("GET", "/api/v1/openapi.json", DOCUMENT_SECONDS)
        try:
            if document["info"]["title"] == "crdtrack":
                return {
                    each["operationId"]: _Operation(
                        method.upper(),
                        path,
                        any(map(_limits_by_default, each.get("parameters", ()))),
                        "requestBody" in each,
                    )
                    for path, methods in document["paths"].items()
                    for method, each in methods.items()
                }
        except (AttributeError, KeyError, TypeError):
            pass
        raise Unreachable(f"{self._connection.url} is not crdtrack: check ${URL_VARIABLE}")

    def _pages(
        self, operation: _Operation, path: str, arguments: dict[str, Any], listed: str
    ) -> Any:
        """One page that holds all the items, or the first `limit` of them."""
        wanted = arguments.get("limit")
        items: list[Any] = []
        while True:
            size = min(wanted - len(items), LARGEST_PAGE) if wanted else LARGEST_PAGE
            page = self._send(operation, path, arguments | {"limit": size})
            if not isinstance(page.get(listed), list):
                raise self._other_version(f"answered with no `{listed}`")
            items += page[listed]
            if not page.get("next") or (wanted and len(items) >= wanted):
                return page | {listed: items}
            arguments = arguments | {"after": page["next"]}

    def _send(self, operation: _Operation, path: str, arguments: dict[str, Any]) -> Any:
        upload = next((value for value in arguments.values() if isinstance(value, bytes)), None)
        plain = {name: value for name, value in arguments.items() if value is not upload}
        content: dict[str, Any] = {"params": plain}
        if upload is not None:
            content |= {"data": upload, "headers": {"Content-Type": "application/octet-stream"}}
        elif operation.has_body:
            content = {
                "data": json.dumps(arguments, default=to_jsonable_python),
                "headers": {"Content-Type": "application/json"},
            }
        return self._connection.send(operation.method, path, ANSWER_SECONDS, **content)

    def _other_version(self, what: str) -> Unreachable:
        return Unreachable(
            f"{self._connection.url} {what}: use its version of crdtrack in place of {__version__}"
        )


def _limits_by_default(parameter: dict[str, Any]) -> bool:
    return parameter["name"] == "limit" and parameter["schema"].get("default") is not None


def _named(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Defaults are left out, so that an older server meets no argument that was not asked for."""
    declared = signature(function)
    _service, _actor, *given = declared.bind(None, None, *args, **kwargs).arguments.items()
    return {name: value for name, value in given if value != declared.parameters[name].default}


def _list_in(page: type[BaseModel]) -> str:
    """By our own view, as a newer server may send other lists beside it."""
    (name,) = (n for n, field in page.model_fields.items() if get_origin(field.annotation) is list)
    return name


def _segment(value: object) -> str:
    """Servers decode a path before they route it, so what could lead elsewhere is escaped twice."""
    text = str(value).replace("/", "%2F")
    if not text:
        raise BadInput("a name cannot be empty")
    return quote(text if text.strip(".") else text.replace(".", "%2E"), safe="")
