"""What the pages share: reading a request, and the templates' filters."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from flask import Blueprint, request, url_for
from markupsafe import Markup

from crdtrack.advisories.policy.values import term
from crdtrack.bugs.evidence import may_write
from crdtrack.bugs.views import FailingTracker, failing_trackers
from crdtrack.dashboards.search import short_name
from crdtrack.history.policy.wording import name_changes
from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.model.builds import Commit
from crdtrack.model.causes import HARMS, by_cause
from crdtrack.model.errors import BadInput
from crdtrack.model.people import Role
from crdtrack.model.text import count, printable
from crdtrack.trackers.base import Site
from crdtrack.web.access import SENT, caller, service

ID = f"int(min=1,max={LARGEST_BUG_ID})"
LONGEST_TEXT = 1000
pages = Blueprint("pages", __name__)
_CODE = re.compile(r"`([^`]+)`")
_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
_RECENT = timedelta(days=14)


@pages.before_request
def refuse_unusable_text() -> None:
    for name, value in (*(request.view_args or {}).items(), *request.args.items(multi=True)):
        check_text(name, str(value))


def check_text(name: str, text: str, longest: int = LONGEST_TEXT) -> str:
    if len(text) > longest or "\0" in text:
        raise BadInput(f"{name} must be text of at most {longest} characters")
    return text


@pages.context_processor
def what_the_reader_can_do() -> dict[str, object]:
    return {
        "may_act": caller().role is not Role.VIEWER,
        "sites": service().configured_sites,
        "trackers": " and ".join(site.title for site in service().configured_sites),
        "tracked_releases": [
            str(each)
            for each in reversed(service().config.succession.in_order(service().config.releases))
        ],
    }


@pages.app_template_global()
def here(**changes: object) -> str:
    """This page's first page, with some of its filters changed."""
    kept = {name: value for name, value in request.args.items() if name not in ("after", SENT)}
    query = urlencode({name: value for name, value in (kept | changes).items() if value})
    return url_for(str(request.endpoint), **request.view_args or {}) + (query and f"?{query}")


@pages.app_template_global()
def trackers_that_fail() -> list[FailingTracker]:
    with service().database.read() as tx:
        return failing_trackers(tx, service().configured_sites)


def writing_is_on(site: Site | None) -> bool:
    with service().database.read() as tx:
        return site is not None and may_write(tx, site)


pages.add_app_template_filter(count, "counted")
pages.add_app_template_filter(by_cause)
pages.add_app_template_filter(name_changes)
pages.add_app_template_filter(printable)
pages.add_app_template_filter(short_name)
pages.add_app_template_filter(term)
pages.add_app_template_filter(HARMS.get, "harmed")


@pages.app_template_filter()
def ago(moment: datetime) -> str:
    """A date, unless it is recent."""
    age = service().now() - moment
    if not -_UNITS["minute"] < age < _RECENT:
        return f"{moment.astimezone(UTC):%Y-%m-%d}"
    spans = (f"{count(age // unit, name)} ago" for name, unit in _UNITS.items() if age >= unit)
    return next(spans, "just now")


@pages.app_template_filter()
def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


@pages.app_template_test()
def web_address(url: str | None) -> bool:
    """Other servers supply addresses, and only these kinds are safe to link to."""
    return (url or "").startswith(("https://", "http://"))


@pages.app_template_filter()
def as_json(value: object) -> str:
    """For people to read. Jinja's own filter is for scripts, and hides quotes and brackets."""
    return printable(json.dumps(value, indent=2, ensure_ascii=False, default=str))


@pages.app_template_filter()
def naming_first(commits: Sequence[Commit], operator: str | None) -> list[Commit]:
    """Those to an image whose name holds the operator's."""
    return sorted(commits, key=lambda c: not any(operator and operator in i for i in c.images))


@pages.app_template_filter()
def prose(text: str) -> Markup:
    """Messages put code between backticks. All of it is escaped."""
    parts = enumerate(_CODE.split(printable(text)))
    return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else p for i, p in parts)
