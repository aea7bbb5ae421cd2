"""Host names."""

from ipaddress import ip_address


def is_loopback(host: str | None) -> bool:
    """Whether the host is this machine, so that what is sent to it needs no TLS."""
    try:
        return ip_address(host or "").is_loopback
    except ValueError:
        return host == "localhost"
