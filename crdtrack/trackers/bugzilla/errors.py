"""Library exceptions, retold as ours.

The words are always our own. The library's hold URLs with the key in them, and Bugzilla's can
quote a restricted bug.
"""

from datetime import UTC, datetime
from math import inf
from urllib.parse import urlsplit
from xmlrpc.client import Fault

import requests
from bugzilla import BugzillaError

from crdtrack.model.errors import CrdtrackError, Refused, Unreachable
from crdtrack.model.network import retry_after
from crdtrack.model.text import one_line
from crdtrack.tls.adapter import why_unanswered

INVALID_BUG = 100
NO_SUCH_BUG = 101
PRIVATE_BUG = 102

# Other codes are crashes, which can come after the commit: while sending mail, for one.
_REFUSAL_CODES = range(1, 100_000)

_ADVICE = {
    50: (
        "it demands a field that was not sent: give a sub-component, or any other field in "
        "bugzilla.new_bug_fields"
    ),
    51: (
        "it does not know a value that was sent; check the status against its workflow, or a "
        "new bug's component, version, target, severity and keywords against the product's"
    ),
    53: "it does not know a field that was sent; check bugzilla.release_field and new_bug_fields",
    INVALID_BUG: "that is not a bug number",
    NO_SUCH_BUG: "there is no such bug; check the number",
    PRIVATE_BUG: "the bug is private; add crdtrack's account to its groups or its CC list",
    106: "that product does not exist, or crdtrack's account may not file bugs in it",
    109: "crdtrack's account may not edit that product's bugs; add it to the product's groups",
    113: "crdtrack's account may not write private comments; add it to the insider group",
    114: "the comment is longer than this server allows",
    115: "crdtrack's account may not make that change; give it the editbugs group",
    120: "crdtrack's account may not put a bug of that product in that group",
    123: (
        "the status change is not allowed; check that crdtrack's account has the editbugs group "
        "and that the workflow permits the move"
    ),
    301: "crdtrack's account is disabled; ask a Bugzilla administrator",
    306: "the API key is wrong or revoked; put a valid one in CRDTRACK_BUGZILLA_API_KEY",
    410: "it requires a login; put an API key in CRDTRACK_BUGZILLA_API_KEY",
    32000: "if this is Red Hat's Bugzilla under another name, set bugzilla.flavour to redhat",
    32614: "its REST API has no such route; check bugzilla.url",
}


class CodedError(CrdtrackError):
    """An error of Bugzilla's own. The HTTP status says too little to branch on."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class Refusal(CodedError, Refused):
    pass


class Crash(CodedError, Unreachable):
    pass


def translate(error: Exception, site: str, purpose: str) -> CrdtrackError:
    is_bugzillas = isinstance(error, BugzillaError | Fault)
    code = BugzillaError.get_bugzilla_error_code(error) if is_bugzillas else None
    if not isinstance(code, int):
        return Unreachable(could_not(purpose, site, _what_happened(error)))
    if code not in _REFUSAL_CODES:
        return Crash(could_not(purpose, site, f"reported an internal error ({code})"), code)
    advice = _ADVICE.get(code, "try the same in its web pages to see why")
    return Refusal(f"Bugzilla at {site} refused to {purpose} (error {code}): {advice}", code)


def could_not(purpose: str, site: str, what_happened: str) -> str:
    return f"could not {purpose}: Bugzilla at {site} {what_happened}"


def seconds_until_worth_retrying(error: Exception) -> float:
    """Infinite for what will not pass by itself, and for a timeout, which was wait enough."""
    match error:
        case requests.HTTPError(response=requests.Response() as response):
            busy = response.status_code == requests.codes.too_many_requests
            return _retry_after(response) if busy or response.status_code >= 500 else inf
        case requests.Timeout() | requests.exceptions.SSLError():
            return inf
        case requests.ConnectionError() | requests.exceptions.ChunkedEncodingError():
            return 0
        case _:
            return inf


def _retry_after(response: requests.Response) -> float:
    return retry_after(response.headers.get("Retry-After"), datetime.now(UTC)) or 0


def _what_happened(error: Exception) -> str:
    match error:
        case Fault():
            return "reported an internal error"
        case requests.HTTPError(response=requests.Response() as response):
            return _describe_status(response)
        case requests.RequestException():
            return why_unanswered(error)
        case _:
            return "sent something other than its API's reply; check bugzilla.url if this persists"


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
