"""Which hosts are this machine, the secrets in a URL, and trying a busy server again."""

import hashlib
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from typing import TypeVar

T = TypeVar("T")

LONGEST_WAIT = timedelta(seconds=10)
"""A tracker's request for a longer pause ends the job, which is left to a later run."""
LONGEST_REST = timedelta(hours=1)
"""A tracker is tried again after this long, whatever pause it asked for."""

# `ssh://git@host` names only a user. A password may hold a slash that nobody escaped.
URL_WITH_LOGIN = re.compile(
    r"((?:git:)?https?://)[^/]*@|((?:git:)?\w+://)[^/@:\[]*:(?!\d*/)[^@]*@(?:[^/]*@)?",
    re.IGNORECASE,
)
_URL_WITH_QUERY = re.compile(r"(https?://[^?#]*\?)([^#]+)(.*)", re.DOTALL | re.IGNORECASE)
_HARMLESS_PARAMETERS = {"at", "download", "format", "inline", "raw", "ref", "ref_type", "version"}


class ShownUrl(str):
    """A URL that is safe to print and to store. Only the download uses `whole`."""

    whole: str


def hide_secrets(text: str) -> str:
    """Targets pass through this as they come in, so that nothing after can show a credential."""
    text = URL_WITH_LOGIN.sub(r"\1\2***:***@", text, count=1)
    if not (match := _URL_WITH_QUERY.fullmatch(text)):
        return text
    start, query, fragment = match.groups()
    kept = [each for each in query.split("&") if each.partition("=")[0] in _HARMLESS_PARAMETERS]
    if "&".join(kept) == query:
        return text
    # The hash tells apart two URLs that differ only in what is hidden.
    kept.append(f"hidden-{hashlib.sha256(query.encode(errors='replace')).hexdigest()[:6]}")
    shown = ShownUrl(f"{start}{'&'.join(kept)}{fragment}")
    shown.whole = text
    return shown


def is_loopback(host: str | None) -> bool:
    """Whether the host is this machine, so that what is sent to it needs no TLS."""
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"


def retry_after(header: str | None, now: datetime) -> float | None:
    """The seconds that a Retry-After header names, by number or by date. None if it does not."""
    text = (header or "").strip()
    try:
        if text.isdecimal():
            return float(text)
        until = parsedate_to_datetime(text)
        return max(0.0, (until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds())
    except (ValueError, OverflowError):
        return None


def with_retries(
    attempt: Callable[[], T],
    wait_after: Callable[[T, float], float | None],
    pauses: Iterable[float],
    sleep: Callable[[float], None],
) -> T:
    """Try once, and again for each of `pauses`. Returns the last outcome, good or bad.

    `wait_after` gets an outcome and the usual pause. It returns the seconds to wait, or None
    if the outcome is final.
    """
    for pause in pauses:
        outcome = attempt()
        seconds = wait_after(outcome, pause)
        if seconds is None:
            return outcome
        sleep(seconds)
    return attempt()
