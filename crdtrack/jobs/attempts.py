"""One attempt at one message, and what follows when it fails."""

from datetime import datetime, timedelta

from crdtrack.config.webhooks import WebhookConfig, WebhookFormat
from crdtrack.jobs.bug_writes import write_correction, write_update
from crdtrack.jobs.filing import write_filing
from crdtrack.jobs.sending import send_to
from crdtrack.jobs.tally import Tally, log
from crdtrack.model.errors import CrdtrackError, Unreachable
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.notify.slack import slack_message
from crdtrack.notify.webhooks import Busy, Gone
from crdtrack.reports.events.envelope import open_all
from crdtrack.service import Service
from crdtrack.store import deliveries, outbox

FIRST_RETRY = timedelta(seconds=30)
LONGEST_RETRY = timedelta(hours=1)
FEWEST_ATTEMPTS = 5
"""Before a message is given up on, so that our own downtime makes no dead letters."""

_WRITERS = {
    MessageType.UPDATE_BUG: write_update,
    MessageType.RESTORE_BUG: write_correction,
    MessageType.FILE_BUG: write_filing,
}


def attempt(service: Service, message: Message, tally: Tally) -> None:
    """For a message that was claimed. A failure is recorded, and raised."""
    try:
        if message.destination == BUGZILLA:
            _write(service, message, tally)
        else:
            _send(service, message, tally)
    except Exception as error:
        _record_failure(service, message, error)
        raise


def _write(service: Service, message: Message, tally: Tally) -> None:
    with service.tracker() as tracker:
        _WRITERS[message.type](service, tracker, message, tally)
    with service.database.write() as tx:
        deliveries.record_success(tx, message, service.now())


def _send(service: Service, message: Message, tally: Tally) -> None:
    webhook = _webhook(service, message)
    with service.database.read() as tx:
        (event,) = open_all(tx, [message.body], sees_restricted=False)
    is_slack = webhook.format is WebhookFormat.SLACK
    payload = slack_message(event.headline, event.details) if is_slack else event.body
    send_to(service, webhook, message, payload)
    with service.database.write() as tx:
        outbox.finish(tx, message, service.now())
        deliveries.record_success(tx, message, service.now())
    tally.sent.append(message.type)
    log.info("sent %s to %s", message.type, message.destination)


def _record_failure(service: Service, message: Message, error: Exception) -> None:
    cause = str(error) if isinstance(error, CrdtrackError) else type(error).__name__
    now = service.now()
    delay = min(FIRST_RETRY * 2 ** min(message.failures, 10), LONGEST_RETRY)
    with service.database.write() as tx:
        deliveries.record_failure(tx, message, now, cause)
        if isinstance(error, Busy):
            deliveries.pause(tx, message.destination, now + (error.pause or FIRST_RETRY))
            delay = max(delay, error.pause or delay)
        if message.type is MessageType.WEBHOOK_TEST:
            outbox.finish(tx, message, now, note=cause)
        elif not _is_hopeless(service, message, error, now):
            refused = not isinstance(error, Unreachable)
            outbox.put_off(tx, message, now + delay, cause, refused=refused)
        elif outbox.give_up(tx, message, now, cause):
            log.error("gave up on delivery %s; crdtrack webhook replay sends it again", message.id)


def _is_hopeless(service: Service, message: Message, error: Exception, now: datetime) -> bool:
    """Never a write to Bugzilla: that waits, with its error in view, until it is made."""
    if message.destination == BUGZILLA:
        return False
    is_old = now - message.queued_at >= _webhook(service, message).give_up_after
    return isinstance(error, Gone) or (is_old and message.failures + 1 >= FEWEST_ATTEMPTS)


def _webhook(service: Service, message: Message) -> WebhookConfig:
    return next(w for w in service.config.webhooks if w.destination == message.destination)
