"""Calling Jira's REST API.

The words of an error are always our own, since Jira's can quote a restricted issue.
"""

import logging
import re
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any, TypeVar

import requests

from crdtrack.config.trackers import JiraConfig
from crdtrack.model.errors import Busy, CrdtrackError, Refused, Unreachable
from crdtrack.model.network import LONGEST_REST, LONGEST_WAIT, retry_after, with_retries
from crdtrack.model.text import one_line
from crdtrack.tls.adapter import TrustingAdapter, why_unanswered
from crdtrack.trackers.jira import replies
from crdtrack.trackers.text import WRONG_SHAPE, expect

log = logging.getLogger(__name__)
T = TypeVar("T")
Json = dict[str, Any]

PAGE_SIZE = 100
# Seconds before each further try. A longer outage is left to the next run.
_PAUSES = (0.5, 1.0, 2.0)
_EVERYWHERE = ("serverInfo", "field", "myself")
"""Routes that every Jira has."""
_ADVICE = {
    400: "check the project, statuses and fields in the jira section",
    403: "crdtrack's account lacks the permission",
    404: "it does not exist, or crdtrack's account may not see or edit it",
    409: "someone changed the issue at the same moment",
}


class Refusal(Refused):
    """Jira turned down this request, rather than the token."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.hides = status in (requests.codes.forbidden, requests.codes.not_found)


class Crash(Unreachable):
    """Jira failed on this request, and may answer others."""


class _Dropped(Unreachable):
    """The connection broke, which is worth another try at once."""


class Throttled(Busy, Refused):
    """HTTP 429. The request took no effect."""


def _as_it_is(reply: Any) -> Any:
    return reply


class Connection:
    """A `purpose` completes "could not ...". `parse` may raise on a reply of the wrong shape."""

    def __init__(self, settings: JiraConfig, pause: Callable[[float], None]) -> None:
        self._settings, self._pause = settings, pause
        self._authorization = _authorization(settings)
        self._is_cloud: bool | None = None
        self._last_date = ""
        self._session = requests.Session()
        self._session.mount("https://", TrustingAdapter())
        self._session.headers["Accept"] = "application/json"
        # With no auth of its own, requests would look for one in ~/.netrc.
        self._session.auth = self._sign

    def get(self, purpose: str, path: str, parse: Callable[[Any], T], **query: object) -> T:
        return self._call(purpose, "GET", path, parse, is_read=True, params=query)

    def ask(self, purpose: str, path: str, parse: Callable[[Any], T], body: Json) -> T:
        """A read whose question is too long for a URL."""
        return self._call(purpose, "POST", path, parse, is_read=True, json=body)

    def write(
        self,
        purpose: str,
        path: str,
        body: Json,
        parse: Callable[[Any], T] = _as_it_is,
        method: str = "POST",
    ) -> T:
        """Sent again only after a 429: Jira would apply any other repeat a second time."""
        return self._call(purpose, method, path, parse, is_read=False, json=body)

    def pages(
        self, purpose: str, path: str, key: str, parse: Callable[[Any], T], **query: object
    ) -> Iterator[T]:
        """Every item of a list that is paged by position. Data Center calls some lists `values`."""

        def page(reply: Any) -> tuple[list[T], int]:
            listed = expect(list, reply[key if key in reply else "values"])
            return list(map(parse, listed)), expect(int, reply["total"])

        start, total = 0, 1
        while start < total:
            items, total = self.get(
                purpose, path, page, startAt=start, maxResults=PAGE_SIZE, **query
            )
            if not items and start < total:
                raise self.unusable(purpose, "stopped before the end of the list")
            start += len(items)
            yield from items

    def clock(self) -> datetime:
        def parse(reply: Any) -> tuple[bool, datetime]:
            is_cloud, now = replies.server_info(reply)
            return is_cloud, now or parsedate_to_datetime(self._last_date).astimezone(UTC)

        self._is_cloud, now = self.get("read the time", "serverInfo", parse)
        return now

    @property
    def is_cloud(self) -> bool:
        if self._is_cloud is None:
            self.clock()
        return bool(self._is_cloud)

    @cached_property
    def account(self) -> str:
        """Ours, or nothing without a token. Unlike most routes, this one needs a good token."""
        if not self._authorization:
            return ""
        try:
            return self.get("check the token", "myself", replies.account)
        except Refusal:
            raise self._bad_token() from None

    def unusable(self, purpose: str, what_happened: str) -> Unreachable:
        return Unreachable(self._could_not(purpose, what_happened))

    def close(self) -> None:
        self._session.close()

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._authorization:
            request.headers["Authorization"] = self._authorization
        return request

    def _call(
        self,
        purpose: str,
        method: str,
        path: str,
        parse: Callable[[Any], T],
        *,
        is_read: bool,
        **content: Any,
    ) -> T:
        def wait_after(outcome: object, pause: float) -> float | None:
            if isinstance(outcome, Throttled):
                asked = outcome.pause or timedelta()
                return max(pause, asked.total_seconds()) if asked <= LONGEST_WAIT else None
            return pause if is_read and isinstance(outcome, Crash | _Dropped) else None

        outcome = with_retries(
            lambda: self._send(purpose, method, path, content), wait_after, _PAUSES, self._pause
        )
        if isinstance(outcome, CrdtrackError):
            raise outcome
        try:
            return parse(outcome.json() if outcome.content else None)
        except (*WRONG_SHAPE, RecursionError):
            odd = "sent something other than its API's reply; check jira.url if this persists"
            raise self.unusable(purpose, odd) from None

    def _send(
        self, purpose: str, method: str, path: str, content: Mapping[str, Any]
    ) -> requests.Response | CrdtrackError:
        try:
            # A redirect could take the token to another host, or turn a write into a GET.
            response = self._session.request(
                method,
                f"{self._settings.url}/rest/api/2/{path}",
                timeout=self._settings.timeout.total_seconds(),
                allow_redirects=False,
                **content,
            )
        except requests.RequestException as error:
            lasts = isinstance(error, requests.Timeout | requests.exceptions.SSLError)
            kind = Unreachable if lasts else _Dropped
            return kind(self._could_not(purpose, why_unanswered(error)))
        log.debug("%s %s: %s", method, path, response.status_code)
        self._last_date = response.headers.get("Date", "")
        return self._error_in(response, purpose, path) or response

    def _error_in(
        self, response: requests.Response, purpose: str, path: str
    ) -> CrdtrackError | None:
        status, headers = response.status_code, response.headers
        answered = self._could_not(purpose, f"answered HTTP {status}")
        if status == requests.codes.too_many_requests:
            seconds = retry_after(headers.get("Retry-After"), datetime.now(UTC)) or _PAUSES[0]
            rest = timedelta(seconds=min(seconds, LONGEST_REST.total_seconds()))
            return Throttled(f"{answered}, as it limits the rate of requests", rest)
        # With a bad token, Jira may answer as it would to anyone, and tell only in a header.
        was_anonymous = headers.get("X-AUSERNAME") == "anonymous" and self._authorization
        has_failed = re.search("FAILED|DENIED", headers.get("X-Seraph-LoginReason", ""))
        if status == requests.codes.unauthorized or has_failed or was_anonymous:
            return self._bad_token()
        if status < 300:
            return None
        if status >= 500:
            return Crash(answered)
        fields = _fields_at_fault(response)
        if fields is None or (status == requests.codes.not_found and path in _EVERYWHERE):
            return Unreachable(f"{answered}; check jira.url, jira.user and the token")
        advice = _ADVICE.get(status, "try the same in its web pages to see why")
        if fields:
            advice = f"it lacks or rejects {', '.join(fields)}; see jira.new_bug_fields"
        refused = f"Jira at {self._settings.url} refused to {purpose} (HTTP {status}): {advice}"
        return Refusal(refused, status)

    def _bad_token(self) -> Refused:
        settings = self._settings
        site, place = f"Jira at {settings.url}", settings.token_file or settings.key_variable
        if not self._authorization:
            return Refused(f"{site} requires a token; put one in {place}")
        whose = f"one for {settings.user}" if settings.user else "one, and on Cloud set jira.user"
        return Refused(
            f"{site} did not accept the token in {place}: it is wrong, revoked or expired; "
            f"make a new {whose}"
        )

    def _could_not(self, purpose: str, what_happened: str) -> str:
        return f"could not {purpose}: Jira at {self._settings.url} {what_happened}"


def _authorization(settings: JiraConfig) -> str | None:
    token, place = settings.api_key(), settings.token_file or settings.key_variable
    if token is None and settings.user:
        # Read as nobody, every restricted issue would seem to have been hidden from us.
        raise Refused(f"jira.user is set, but {place} holds no token")
    if token and not re.fullmatch("[!-~]+", token):
        raise Refused(f"the Jira token in {place} must be one word of ASCII; copy it again")
    if settings.user:
        return f"Basic {b64encode(f'{settings.user}:{token}'.encode()).decode()}"
    return token and f"Bearer {token}"


def _fields_at_fault(response: requests.Response) -> list[str] | None:
    """None if the error is not Jira's own: a proxy's 404 says nothing about an issue."""
    try:
        reply = response.json()
        if not {"errorMessages", "errors"} & reply.keys():
            return None
        return sorted(one_line(name)[:60] for name in reply.get("errors") or ())
    except WRONG_SHAPE:
        return None
