"""Which hosts are this machine, and trying a busy server again."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from ipaddress import ip_address
from typing import TypeVar

T = TypeVar("T")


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
