"""Sending one message: signed as Standard Webhooks describes, or formatted for Slack."""

import html
import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from typing import Any

from standardwebhooks.webhooks import Webhook

from crdtrack import __version__
from crdtrack.model.errors import Busy, Refused, Unreachable
from crdtrack.model.network import retry_after
from crdtrack.model.text import count, one_line
from crdtrack.outbox.transport import post

LONGEST_PAUSE = timedelta(hours=6)
# Slack's whole body is a code such as `channel_is_archived`, or JSON with one.
_ERROR_CODE = re.compile(
    r'\s*([a-z][a-z_]{2,60})\s*$|\s*\{.*"error":\s*"([a-z][a-z_]{2,60})"', re.S
)
# Even if every character is escaped, these keep within Slack's 40,000.
MOST_LINES = 15
LONGEST_LINE = 400
SECONDS_BETWEEN_MESSAGES = 1.0
"""Slack's rate limit for one incoming webhook."""


class Gone(Refused):
    """The receiver says that no later try will work."""


def encode(payload: Mapping[str, Any]) -> str:
    """ASCII, so its length is its size in bytes."""
    return json.dumps(payload, separators=(",", ":"))


def send_webhook(
    url: str, keys: Sequence[bytes], message_id: str, payload: Mapping[str, Any], timeout: timedelta
) -> None:
    """Raises unless the receiver answers 2xx. The message never quotes the URL."""
    body, now = encode(payload), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": f"crdtrack/{__version__}",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
    }
    if keys:
        signatures = (Webhook(key).sign(message_id, now, body) for key in keys)
        headers["webhook-signature"] = " ".join(signatures)
    reply = post(url, body.encode(), headers, timeout.total_seconds())
    status = reply.status
    if 200 <= status < 300:
        return
    answer = f"the receiver answered HTTP {status}{_error_code(reply.complaint, url)}"
    seconds = retry_after(reply.headers.get("retry-after"), now)
    pause = timedelta(seconds=min(seconds, LONGEST_PAUSE.total_seconds())) if seconds else None
    if status == HTTPStatus.GONE:
        raise Gone(answer)
    if pause or status == HTTPStatus.TOO_MANY_REQUESTS:
        raise Busy(answer, pause)
    if 300 <= status < 400:
        raise Unreachable(f"{answer}, and redirects are not followed")
    is_about_this_message = status < 500 and status != HTTPStatus.REQUEST_TIMEOUT
    raise (Refused if is_about_this_message else Unreachable)(answer)


def _error_code(complaint: bytes, url: str) -> str:
    """Only a code is repeated: an error page often quotes the URL, which can be a secret."""
    match = _ERROR_CODE.match(complaint.decode(errors="replace"))
    code = match and (match[1] or match[2])
    return f" ({code})" if code and code not in url else ""


def slack_message(headline: str, details: Sequence[str]) -> dict[str, Any]:
    """No text in it can mention anyone, disguise a link, add formatting or start a line."""
    lines = [_escaped(headline), *(f"• {_escaped(line)}" for line in details[:MOST_LINES])]
    if details[MOST_LINES:]:
        lines.append(f"and {count(len(details) - MOST_LINES, 'more line')}")
    return {"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _escaped(text: str) -> str:
    """Slack's control characters are &, < and >."""
    line = one_line(text)
    return html.escape(line[:LONGEST_LINE] + ("…" if line[LONGEST_LINE:] else ""), quote=False)
