"""Limits on the size of a request's body."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from flask import Flask, request
from werkzeug.exceptions import RequestEntityTooLarge

P = ParamSpec("P")
R = TypeVar("R")

_OWN_LIMIT = "has_own_body_limit"


def limit_bodies(app: Flask, kib: int) -> None:
    """For every route that states no limit of its own."""
    app.config["MAX_FORM_MEMORY_SIZE"] = kib * 1024

    @app.before_request
    def refuse_too_much() -> None:
        if not hasattr(app.view_functions.get(request.endpoint or ""), _OWN_LIMIT):
            _read_at_most(kib * 1024, f"the {kib} KiB that web.largest_body_kib allows")


def body_limit(mib: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A route's own limit. Nothing of the body is read until the route's guards have passed."""

    def decorate(view: Callable[P, R]) -> Callable[P, R]:
        @wraps(view)
        def limited(*args: P.args, **kwargs: P.kwargs) -> R:
            _read_at_most(mib * 1024 * 1024, f"the {mib} MiB that this route takes")
            return view(*args, **kwargs)

        setattr(limited, _OWN_LIMIT, True)
        return limited

    return decorate


def _read_at_most(largest: int, limit_in_words: str) -> None:
    # Werkzeug cuts a body of unstated length off at its limit, silently. One more byte tells.
    request.max_content_length = largest + 1
    if (request.content_length or len(request.get_data())) > largest:
        raise RequestEntityTooLarge(f"the body is larger than {limit_in_words}")
