"""Requests to the crdtrack server that the environment names."""

import re
import ssl
from typing import Any
from urllib.parse import urlsplit

import requests

from crdtrack import __version__
from crdtrack.cli.options import TOKEN_VARIABLE, URL_VARIABLE
from crdtrack.model.errors import BadInput, CrdtrackError, Forbidden, Refused, Unreachable
from crdtrack.model.hosts import is_loopback
from crdtrack.model.text import one_line
from crdtrack.tls import TrustingAdapter

CONNECT_SECONDS = 10

_TOKEN = re.compile(r"[\w.~+/=-]+", re.ASCII)


class Connection:
    """The token goes to this one address, encrypted unless it stays on this machine."""

    def __init__(self, url: str, token: str) -> None:
        if not url or not token:
            given, lacking = (
                (URL_VARIABLE, TOKEN_VARIABLE) if url else (TOKEN_VARIABLE, URL_VARIABLE)
            )
            raise BadInput(
                f"${given} is set and ${lacking} is not: "
                "set both to use a server, or neither to use the config's database"
            )
        if not _TOKEN.fullmatch(token):
            raise BadInput(f"${TOKEN_VARIABLE} is not a token that `crdtrack token create` printed")
        self.url, self._token = _checked(url), token
        self._session = requests.Session()
        self._session.mount("https://", TrustingAdapter())
        self._session.headers["User-Agent"] = f"crdtrack/{__version__}"
        # As a plain header, it would give way to a login in ~/.netrc.
        self._session.auth = self._sign
        # A proxy from the environment would carry plain HTTP off this machine.
        self._session.trust_env = self.url.startswith("https:")

    def close(self) -> None:
        self._session.close()

    def send(self, method: str, path: str, patience: float, **content: Any) -> Any:
        """Returns the reply's JSON, or None for a 204."""
        doubt = "" if method == "GET" else "; the change may have been made"
        try:
            reply = self._session.request(
                method,
                f"{self.url}/{path.lstrip('/')}",
                timeout=(CONNECT_SECONDS, patience),
                allow_redirects=False,
                **content,
            )
        except (OSError, ValueError) as error:
            raise Unreachable(f"no answer from {self.url}: {_cause(error)}{doubt}") from None
        if reply.status_code == 204:
            return None
        data = _json_object(reply)
        if data is not None and 200 <= reply.status_code < 300:
            return data
        if data is not None and isinstance(data.get("detail"), str) and "title" in data:
            raise self._problem(reply.status_code, data["detail"])
        raise self._not_the_api(reply, doubt)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _problem(self, status: int, detail: str) -> CrdtrackError:
        if status == 401:
            return Refused(f"{self.url} refused ${TOKEN_VARIABLE}: {self._quoted(detail)}")
        return (Forbidden if status == 403 else Refused)(self._quoted(detail))

    def _not_the_api(self, reply: requests.Response, doubt: str) -> Unreachable:
        if reply.is_redirect:
            target = self._quoted(reply.headers["Location"].partition("?")[0])
            return Unreachable(
                f"{self.url} redirects to {target}, where the token is not sent: "
                f"set ${URL_VARIABLE} to an address that serves the API itself"
            )
        answer = f"{self.url} answered {reply.status_code}"
        if reply.status_code == 413:
            return Unreachable(f"{answer}: a proxy in front of it takes no request this large")
        if reply.status_code >= 500 or reply.status_code == 429:
            return Unreachable(f"{answer}: crdtrack is down or too slow for its proxy{doubt}")
        return Unreachable(
            f"{answer}, but not as crdtrack's API does: "
            f"check ${URL_VARIABLE}, and that no proxy asks for a login there"
        )

    def _quoted(self, text: str) -> str:
        return one_line(text.replace(self._token, "..."))


def _checked(url: str) -> str:
    """No error repeats it, as it may hold a password or be the token by mistake."""
    try:
        parts = urlsplit(url)
        # Judged as requests reads it, where that differs from urlsplit.
        sent = urlsplit(requests.Request("GET", url).prepare().url or "")
    except ValueError:
        parts = sent = urlsplit("")
    if sent.scheme not in ("http", "https") or not sent.hostname:
        raise BadInput(f"${URL_VARIABLE} must be a URL, such as https://crdtrack.example.com")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise BadInput(f"${URL_VARIABLE} must have no login, query or fragment")
    if sent.scheme == "http" and not is_loopback(sent.hostname):
        raise BadInput(f"${URL_VARIABLE} must be https://, as the token would leave this machine")
    return f"{sent.scheme}://{sent.netloc}{sent.path.rstrip('/').removesuffix('/api/v1')}"


def _json_object(reply: requests.Response) -> dict[str, Any] | None:
    try:
        data = reply.json()
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def _cause(error: BaseException) -> str:
    """The libraries' own messages are chains of reprs."""
    if isinstance(error, requests.Timeout):
        return "it took too long"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"{error.verify_message}; name your CA's file in $REQUESTS_CA_BUNDLE"
    if isinstance(error, OSError) and error.strerror:
        return str(error.strerror)
    if type(error) is OSError:  # requests, of a CA file that is missing
        return str(error)
    inner = error.__cause__ or error.__context__
    return _cause(inner) if inner else "the connection was cut"
