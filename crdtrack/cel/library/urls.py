"""URLs, read as by Go's `net/url`."""

import re
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote, unquote, unquote_plus, unquote_to_bytes

from crdtrack.cel.library import function, succeeds
from crdtrack.cel.library.addresses import read_address
from crdtrack.cel.limits import spend
from crdtrack.cel.values import BuiltMap, EvaluationError, Opaque, quoted
from crdtrack.model.text import as_text

CHECKED_BRACKETS = 34
"""From Kubernetes 1.34, a host in brackets must be an IPv6 address."""

_SCHEME = re.compile("[A-Za-z][-+.A-Za-z0-9]*+:")
_BAD_ESCAPE = re.compile("%(?![0-9A-Fa-f]{2}).{0,2}", re.DOTALL)
_BAD_IN_HOST = re.compile(
    r"""%(?!25|[89A-Fa-f][0-9A-Fa-f]).{0,2}|[^-\w.~!$&'()*+,;=:\[\]<>"%\x80-\U0010ffff]""",
    re.ASCII | re.DOTALL,
)
_USER = re.compile(r"[-\w.:~!$&'()*+,;=%@]*", re.ASCII)
_ENCODED = re.compile(r"[-\w.~!$&'()*+,;=:@\[\]%/]*", re.ASCII)
_PORT = re.compile("(?::[0-9]*)?")


@dataclass(frozen=True, slots=True)
class Url(Opaque):
    type_name = "kubernetes.URL"
    scheme: str = ""
    user: str = ""
    host: str = ""
    path: str = ""
    """Escaped."""
    query: str = ""
    """With its question mark."""
    fragment: str = ""
    opaque: str = ""
    """What follows the scheme in `mailto:a@example.com`."""


def _checked(text: str) -> str:
    if bad := _BAD_ESCAPE.search(text):
        raise EvaluationError(f"invalid URL escape {quoted(bad[0])}")
    return text


def _host(text: str, checks_brackets: bool) -> str:
    opening = text.rfind("[") if checks_brackets else 0 if text.startswith("[") else -1
    if opening >= 0 and "]" not in text:
        raise EvaluationError("missing ']' in host")
    end = text.rfind("]") + 1 if opening >= 0 else text.rfind(":")
    if end >= 0 and not _PORT.fullmatch(text, end):
        raise EvaluationError(f"invalid port {quoted(text[end:])} after host")
    is_literal = opening >= 0 and checks_brackets
    text = text[opening:] if is_literal else text
    name, _, zone = text.partition("%25") if opening >= 0 else (text, "", "")
    if bad := _BAD_IN_HOST.search(name + zone.replace("%20", "")):
        if bad[0][0] == "%":
            raise EvaluationError(f"invalid URL escape {quoted(bad[0])}")
        raise EvaluationError(f"invalid character {quoted(bad[0])} in host name")
    host = unquote(text)
    if is_literal:
        try:
            address = read_address(host[1 : host.rfind("]")])
        except EvaluationError as error:
            raise EvaluationError(f"invalid host: {error}") from None
        if address.bits == 32:
            raise EvaluationError("invalid IP-literal")
    return host


def _parts(text: str, fragment: str, is_request: bool, checks_brackets: bool) -> Url:
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise EvaluationError("net/url: invalid control character in URL")
    if text == "*":
        return Url(path=text)
    if not text or text[0] == ":":
        raise EvaluationError("missing protocol scheme" if text else "empty url")
    named = _SCHEME.match(text)
    scheme = named[0][:-1].lower() if named else ""
    path, mark, query = text[named.end() if named else 0 :].partition("?")
    if not path.startswith("/"):
        if not scheme:
            raise EvaluationError("invalid URI for request")
        return Url(scheme, query=mark + query, fragment=fragment, opaque=path)
    user = host = ""
    if path.startswith("//") and (scheme or not (is_request or path.startswith("///"))):
        authority, slash, rest = path[2:].partition("/")
        user, at, host = authority.rpartition("@")
        host, path = _host(host, checks_brackets), slash + rest
        if not _USER.fullmatch(user):
            raise EvaluationError("net/url: invalid userinfo")
        # Two URLs are equal if they print alike, and Go escapes a name and a password anew.
        parts = (quote(unquote_to_bytes(part), safe="") for part in _checked(user).split(":", 1))
        user = ":".join(parts) + at
    if not _ENCODED.fullmatch(_checked(path)):
        spend(len(path) >> 2)
        path = quote(unquote_to_bytes(path.encode(errors="replace")), safe="$&+,/:;=@")
    return Url(scheme, user, host, path, mark + query, fragment)


def parse_url(text: str, *, is_request: bool = True, checks_brackets: bool) -> Url:
    """An absolute URL or path. In a request, `#` is an ordinary character."""
    before, _, fragment = (text, "", "") if is_request else text.partition("#")
    try:
        return _parts(before, _checked(fragment), is_request, checks_brackets)
    except EvaluationError as error:
        raise EvaluationError(f"parse {quoted(text)}: {error}") from None


def _url(text: str, *, checks_brackets: bool) -> Url:
    try:
        parse_url(text, checks_brackets=checks_brackets)
        return parse_url(text, is_request=False, checks_brackets=checks_brackets)
    except EvaluationError as error:
        raise EvaluationError(f"URL parse error during conversion from string: {error}") from None


function("url", str, since=CHECKED_BRACKETS)(partial(_url, checks_brackets=True))
function("url", str)(partial(_url, checks_brackets=False))
function("isURL", str, since=CHECKED_BRACKETS)(succeeds(partial(parse_url, checks_brackets=True)))
function("isURL", str)(succeeds(partial(parse_url, checks_brackets=False)))
function("getScheme", Url)(lambda url: url.scheme)
function("getHost", Url)(lambda url: url.host)
function("getEscapedPath", Url)(lambda url: url.path)
function("getHostname", Url)(lambda url: _name_and_port(url.host)[0])
function("getPort", Url)(lambda url: _name_and_port(url.host)[1])


def _name_and_port(host: str) -> tuple[str, str]:
    spend(len(host) >> 6)
    name, colon, port = host.rpartition(":")
    if not (colon and _PORT.fullmatch(colon + port)):
        name, port = host, ""
    return name[1:-1] if name.startswith("[") and name.endswith("]") else name, port


@function("getQuery", Url)
def _query(url: Url) -> BuiltMap:
    spend(len(url.query))
    found: dict[str, list[str]] = {}
    for pair in url.query[1:].split("&"):
        if pair and ";" not in pair and not _BAD_ESCAPE.search(pair):
            key, _, value = pair.partition("=")
            found.setdefault(_unescaped(key), []).append(_unescaped(value))
    return BuiltMap(found.items())


def _unescaped(text: str) -> str:
    """Go counts each byte that is not UTF-8 as a character."""
    return as_text(unquote_plus(text, errors="surrogateescape"))
