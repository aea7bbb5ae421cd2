"""The forms that Kubernetes demands of names, and Go of URLs."""

import re
from typing import NamedTuple

LABEL = "at most 63 lower-case letters, digits and hyphens, with a letter first and no hyphen last"
SUBDOMAIN = "lower-case letters, digits and inner hyphens, in parts joined by dots"
QUALIFIED_NAME = (
    "at most 63 letters, digits and inner `-`, `_` or `.`, after an optional domain and `/`"
)

_PART = "[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_PART}(?:\.{_PART})*")
_WORD = re.compile("[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_URL = r"([A-Za-z][-+.A-Za-z0-9]*)://([^/?]*)([^?]*)\??(.*)"
_USER = r"[-A-Za-z0-9_.:~!$&'()*+,;=%@]*"
_HOST = r"(?:[-A-Za-z0-9_.:~!$&'()*+,;=\[\]<>\"]|[^\x00-\x7f]|%(?:25|[89A-Fa-f].))++"
_CONTROL = r"[\x00-\x1f\x7f]"
_BAD_ESCAPE = r"%(?![0-9A-Fa-f]{2})"


class Url(NamedTuple):
    scheme: str
    has_user: bool
    query: str


def is_subdomain(text: str) -> bool:
    return len(text) <= 253 and bool(_SUBDOMAIN.fullmatch(text))


def is_host_label(text: str) -> bool:
    return len(text) <= 63 and "." not in text and is_subdomain(text)


def is_label(text: str) -> bool:
    """An RFC 1035 label: unlike a host's, it starts with a letter."""
    return is_host_label(text) and text[0].isalpha()


def is_label_value(text: str) -> bool:
    return not text or bool(_WORD.fullmatch(text))


def is_qualified_name(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(_WORD.fullmatch(name)) and (not slash or is_subdomain(prefix))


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
