"""Calling a function of `actions` or `reports` through a server's API.

The server's OpenAPI document says how. The operation is the one whose id is the function's name.
The path's variables are the function's first arguments, bytes are the body, and every other
argument goes into the query or the JSON body under its own name.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, TypeVar, get_origin, get_type_hints
from urllib.parse import quote

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from crdtrack import __version__
from crdtrack.cli.connection import Connection
from crdtrack.cli.options import URL_VARIABLE
from crdtrack.config.bugzilla import BugzillaConfig
from crdtrack.model.errors import BadInput, Unreachable
from crdtrack.reports.tracker import show_tracker

R = TypeVar("R")

LARGEST_PAGE = 1000
DOCUMENT_SECONDS = 30
ANSWER_SECONDS = 3600
"""A scan or a sync answers only when it is done."""

_VARIABLE = re.compile(r"{\w+}")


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
    def bugzilla(self) -> BugzillaConfig:
        """Enough of the server's settings to tell a bug's number from its URL."""
        return BugzillaConfig(url=self.call(show_tracker).url)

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
