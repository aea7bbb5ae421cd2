"""Sending a webhook's message at the pace that its receiver takes, and not after it said stop."""

from collections.abc import Mapping
from typing import Any

from crdtrack.config.webhooks import WebhookConfig, WebhookFormat
from crdtrack.model.messages import Message, MessageType
from crdtrack.notify.slack import SECONDS_BETWEEN_MESSAGES
from crdtrack.notify.webhooks import Gone, send_webhook
from crdtrack.service import Service
from crdtrack.store import deliveries
from crdtrack.store.deliveries import LastAttempts
from crdtrack.store.values import hash_of


def send_to(
    service: Service, webhook: WebhookConfig, message: Message, payload: Mapping[str, Any]
) -> None:
    """Raises unless it was delivered. A URL that answered 410 gets nothing more but tests."""
    url = webhook.address()
    with service.database.read() as tx:
        last = deliveries.last_attempts(tx).get(webhook.destination, LastAttempts())
    if last.gone_url == hash_of(url) and message.type is not MessageType.WEBHOOK_TEST:
        raise Gone("not sent, since the receiver answered HTTP 410 to an earlier message")
    if webhook.format is WebhookFormat.SLACK:
        _keep_pace(service, last)
    try:
        send_webhook(url, webhook.signing_keys(), message.uid, payload, webhook.timeout)
    except Gone:
        with service.database.write() as tx:
            deliveries.mark_gone(tx, webhook.destination, hash_of(url))
        raise


def _keep_pace(service: Service, last: LastAttempts) -> None:
    """By the stored times, so that it also holds from one round or process to the next."""
    if latest := max(filter(None, (last.delivered_at, last.failed_at)), default=None):
        passed = max((service.now() - latest).total_seconds(), 0)
        if passed < SECONDS_BETWEEN_MESSAGES:
            service.pause(SECONDS_BETWEEN_MESSAGES - passed)
