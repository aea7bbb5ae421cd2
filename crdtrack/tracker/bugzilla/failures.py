"""Library exceptions, retold as ours.

The words are always our own. The library's hold URLs with the key in them, and Bugzilla's can
quote a restricted bug.
"""

from urllib.parse import urlsplit

import requests
from bugzilla import BugzillaError

from crdtrack.model.errors import CrdtrackError, Refused, Unreachable
from crdtrack.model.text import one_line

INVALID_BUG = 100
NO_SUCH_BUG = 101
PRIVATE_BUG = 102

# Other codes are crashes, which can come after the commit: while sending mail, for one.
_REFUSAL_CODES = range(1, 100_000)

_ADVICE = {
    51: "it does not know a value that was sent; check that its workflow has that status",
    INVALID_BUG: "that is not a bug number",
    NO_SUCH_BUG: "there is no such bug; check the number",
    PRIVATE_BUG: "the bug is private; add crdtrack's account to its groups or its CC list",
    109: "crdtrack's account may not edit that product's bugs; add it to the product's groups",
    114: "the comment is longer than this server allows",
    115: "crdtrack's account may not make that change; give it the editbugs group",
    123: (
        "the status change is not allowed; check that crdtrack's account has the editbugs group "
        "and that the workflow permits the move"
    ),
    301: "crdtrack's account is disabled; ask a Bugzilla administrator",
    306: "the API key is wrong or revoked; put a valid one in CRDTRACK_BUGZILLA_API_KEY",
    410: "it requires a login; put an API key in CRDTRACK_BUGZILLA_API_KEY",
    32614: "its REST API has no such route; check bugzilla.url",
}


class Refusal(Refused):
    """`Refused`, with Bugzilla's error code. The HTTP status says too little to branch on."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def translate(error: Exception, site: str, purpose: str) -> CrdtrackError:
    code = error.code if isinstance(error, BugzillaError) else None
    if isinstance(code, int) and code in _REFUSAL_CODES:
        advice = _ADVICE.get(code, "try the same in its web pages to see why")
        return Refusal(f"Bugzilla at {site} refused to {purpose} (error {code}): {advice}", code)
    return Unreachable(f"could not {purpose}: Bugzilla at {site} {_what_happened(error)}")


def _what_happened(error: Exception) -> str:
    match error:
        case BugzillaError():
            return "reported an internal error"
        case requests.HTTPError(response=requests.Response() as response):
            return _describe_status(response)
        case requests.Timeout():
            return "did not answer in time"
        case requests.exceptions.SSLError():
            return "failed the TLS handshake; a private CA goes in REQUESTS_CA_BUNDLE"
        case requests.exceptions.ProxyError():
            return "could not be reached through the proxy"
        case requests.RequestException():
            return "could not be reached, or hung up before it had answered"
        case _:
            return "sent something other than a REST reply; check bugzilla.url if this persists"


def _describe_status(response: requests.Response) -> str:
    answered = f"answered HTTP {response.status_code}"
    if response.is_redirect:
        return f"{answered}, a redirect{_destination(response)}; put its own URL in bugzilla.url"
    if response.status_code == requests.codes.not_found:
        return f"{answered}; check bugzilla.url"
    return answered


def _destination(redirect: requests.Response) -> str:
    """Only the origin: a login page's address often repeats ours, key and all."""
    try:
        target = urlsplit(redirect.headers["Location"])
    except ValueError:
        return ""
    return f" to {target.scheme}://{one_line(target.hostname)}" if target.hostname else ""
