"""Template filters that put values into words."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from markupsafe import Markup

from crdtrack.model.advisories import term
from crdtrack.model.changelogs import Commit
from crdtrack.model.text import count, printable
from crdtrack.policy.wording import name_changes
from crdtrack.web.access import service
from crdtrack.web.pages.common import pages

_STAMPED = re.compile(r".*-\d{4}-(\d\d-\d\d)-(\d\d)(\d\d)\d\d")
_CODE = re.compile(r"`([^`]+)`")
_UNITS = {"day": timedelta(days=1), "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
_RECENT = timedelta(days=14)

pages.add_app_template_filter(count, "counted")
pages.add_app_template_filter(name_changes)
pages.add_app_template_filter(printable)
pages.add_app_template_filter(term)


@pages.app_template_filter()
def ago(moment: datetime) -> str:
    """A date, unless it is recent."""
    age = service().now() - moment
    if not -_UNITS["minute"] < age < _RECENT:
        return f"{moment.astimezone(UTC):%Y-%m-%d}"
    spans = (f"{count(age // unit, name)} ago" for name, unit in _UNITS.items() if age >= unit)
    return next(spans, "just now")


@pages.app_template_filter()
def short_name(build: str) -> str:
    """What tells a build from the others of its stream."""
    if match := _STAMPED.fullmatch(build):
        return f"{match[1]} {match[2]}:{match[3]}"
    return build if len(build) <= 16 else f"…{build[-15:]}"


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
