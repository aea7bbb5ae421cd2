"""URLs as Go reads them."""

import re
from typing import NamedTuple

_URL = r"([A-Za-z][-+.A-Za-z0-9]*)://([^/?]*)([^?]*)\??(.*)"
_USER = r"[-A-Za-z0-9_.:~!$&'()*+,;=%@]*"
_HOST = r"(?:[-A-Za-z0-9_.:~!$&'()*+,;=\[\]<>\"]|[^\x00-\x7f]|%(?:25|[89A-Fa-f].))++"
_CONTROL = r"[\x00-\x1f\x7f]"
_BAD_ESCAPE = r"%(?![0-9A-Fa-f]{2})"


class Url(NamedTuple):
    scheme: str
    has_user: bool
    query: str


def parse_url(text: str) -> Url | None:
    """None unless Go finds a scheme and a host in it. A fragment must be cut off first."""
    match = re.fullmatch(_URL, text)
    if not match or re.search(_CONTROL, text):
        return None
    scheme, authority, path, query = match.groups()
    user, at, host = authority.rpartition("@")
    if re.search(_BAD_ESCAPE, authority + path) or not re.fullmatch(_USER, user):
        return None
    return Url(scheme.lower(), bool(at), query) if _is_host(host) else None


def _is_host(host: str) -> bool:
    if host.startswith("["):
        port = host.rpartition("]")[2]
    else:
        port = host[host.rfind(":") :] if ":" in host else ""
    return bool(re.fullmatch(_HOST, host) and re.fullmatch("(?::[0-9]*)?", port))
