"""Which hosts are this machine, and how long a server asked us to wait."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from ipaddress import ip_address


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
