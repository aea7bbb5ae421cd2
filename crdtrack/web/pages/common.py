"""What the pages share."""

from collections.abc import Callable
from enum import StrEnum
from http import HTTPStatus
from typing import Any, TypeVar
from urllib.parse import urlencode

from flask import Blueprint, flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue

from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.model.errors import BadInput, CrdtrackError
from crdtrack.model.people import Role
from crdtrack.model.text import printable
from crdtrack.reports.evidence import may_write
from crdtrack.web.access import authenticate_page, caller, service
from crdtrack.web.problems import status_of

ID = f"int(min=1,max={LARGEST_BUG_ID})"
LONGEST_TEXT = 1000

_Choice = TypeVar("_Choice", bound=StrEnum)

pages = Blueprint("pages", __name__)
pages.before_request(authenticate_page)


@pages.before_request
def refuse_unusable_text() -> None:
    for name, value in (*(request.view_args or {}).items(), *request.values.items(multi=True)):
        if len(str(value)) > LONGEST_TEXT or "\0" in str(value):
            raise BadInput(f"{name} must be text of at most {LONGEST_TEXT} characters")


@pages.context_processor
def what_the_reader_can_do() -> dict[str, object]:
    return {
        "may_act": caller().role is not Role.VIEWER,
        "has_bugzilla": service().config.bugzilla is not None,
        "tracked_releases": [str(each) for each in sorted(service().config.releases, reverse=True)],
    }


@pages.app_template_global()
def here(**changes: object) -> str:
    """This page's first page, with some of its filters changed."""
    kept = {name: value for name, value in request.args.items() if value and name != "after"}
    query = urlencode({name: value for name, value in (kept | changes).items() if value})
    return url_for(str(request.endpoint), **request.view_args or {}) + (query and f"?{query}")


def writing_is_on() -> bool:
    with service().database.read() as tx:
        return may_write(service(), tx)


def asked(name: str) -> str | None:
    """A filter. A form sends those that are left blank too."""
    return request.args.get(name, "").strip() or None


def asked_number(name: str) -> int:
    text = asked(name) or "0"
    if not (text.isascii() and text.isdigit() and int(text) <= LARGEST_BUG_ID):
        raise BadInput(f"{name} must be a number up to {LARGEST_BUG_ID}, not {text!r}")
    return int(text)


def asked_choice(name: str, choices: type[_Choice]) -> _Choice | None:
    text = asked(name)
    if text and text not in list(choices):
        raise BadInput(f"{name} must be one of {', '.join(choices)}, not {text!r}")
    return choices(text) if text else None


def typed(name: str) -> str:
    """A field of the form that was sent."""
    return request.form.get(name, "").strip()


def done(message: str, endpoint: str, **values: Any) -> ResponseReturnValue:
    """Go on to a page, which shows the message once."""
    flash(message)
    return redirect(url_for(endpoint, **values), HTTPStatus.SEE_OTHER)


def attempt(act: Callable[[], ResponseReturnValue], show: Callable[[], str]) -> ResponseReturnValue:
    """A form that is refused comes back with the cause, and with what was typed in it."""
    try:
        return act()
    except CrdtrackError as error:
        g.refusal = printable(str(error))
        return show(), status_of(error)
