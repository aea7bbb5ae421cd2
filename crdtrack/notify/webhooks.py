"""Sending one signed message, as Standard Webhooks describes."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import requests
from standardwebhooks.webhooks import Webhook

from crdtrack import __version__
from crdtrack.model.errors import Refused, Unreachable

TIMEOUT_SECONDS = 15


def send_webhook(url: str, key: bytes, message_id: str, payload: Mapping[str, Any]) -> None:
    """Raises unless the receiver answers 2xx. The message never quotes the URL."""
    body = json.dumps(payload, separators=(",", ":"))
    now = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": f"crdtrack/{__version__}",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(key).sign(message_id, now, body),
    }
    try:
        with requests.post(
            url,
            data=body,
            headers=headers,
            timeout=TIMEOUT_SECONDS,
            allow_redirects=False,
            stream=True,  # The reply's body is of no interest, and could be endless.
            auth=lambda request: request,  # Or requests would look in ~/.netrc.
        ) as reply:
            status = reply.status_code
    except requests.Timeout:
        raise Unreachable(f"no answer within {TIMEOUT_SECONDS} s") from None
    except requests.exceptions.SSLError:
        raise Unreachable("the TLS handshake failed") from None
    except requests.RequestException:
        raise Unreachable("the connection was refused or broke off") from None
    if not 200 <= status < 300:
        is_about_this_message = 400 <= status < 500 and status not in (408, 429)
        error = Refused if is_about_this_message else Unreachable
        raise error(f"the receiver answered HTTP {status}")
