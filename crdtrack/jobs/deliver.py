"""Emptying the outbox."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from crdtrack.jobs.bug_writes import write_correction, write_verification
from crdtrack.jobs.events import payload_of
from crdtrack.jobs.tally import Tally, log
from crdtrack.model.errors import CrdtrackError, Unreachable
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.notify.webhooks import send_webhook
from crdtrack.service import Service
from crdtrack.store import outbox

FIRST_RETRY = timedelta(seconds=30)
LONGEST_RETRY = timedelta(hours=1)
_GIVE_UP_ON_DESTINATION_AFTER = 3


def deliver(service: Service, tally: Tally, *, due_only: bool) -> None:
    """Try each waiting message once, including those that delivering others gives rise to.

    Messages for a destination that is not in the config keep waiting.
    """
    destinations = [webhook.destination for webhook in service.config.webhooks]
    destinations += [BUGZILLA] if service.config.bugzilla else []
    tried: set[int] = set()
    silences: Counter[str] = Counter()
    while untried := [m for m in _waiting(service, destinations, due_only) if m[0] not in tried]:
        for message_id, destination in untried:
            tried.add(message_id)
            if silences[destination] < _GIVE_UP_ON_DESTINATION_AFTER:
                silences[destination] += not deliver_one(service, message_id, tally)


def deliver_one(service: Service, message_id: int, tally: Tally) -> bool:
    """False if the destination gave no usable answer."""
    with service.database.write() as tx:
        message = outbox.claim(tx, message_id, service.now())
    if message is None:
        return True
    answered = True
    with tally.isolating(_describe(message)):
        try:
            _send(service, message, tally)
        except Exception as error:
            answered = not isinstance(error, Unreachable)
            cause = str(error) if isinstance(error, CrdtrackError) else type(error).__name__
            delay = min(FIRST_RETRY * 2 ** min(message.attempt - 1, 10), LONGEST_RETRY)
            with service.database.write() as tx:
                outbox.put_off(tx, message, service.now() + delay, cause)
            raise
    return answered


def _waiting(
    service: Service, destinations: Collection[str], due_only: bool
) -> list[tuple[int, str]]:
    with service.database.read() as tx:
        return outbox.waiting(tx, destinations, service.now(), due_only=due_only)


def _describe(message: Message) -> str:
    if message.destination == BUGZILLA:
        return f"writing to bug {message.body['bug']}"
    return f"sending {message.type} to {message.destination}"


def _send(service: Service, message: Message, tally: Tally) -> None:
    if message.destination != BUGZILLA:
        _send_event(service, message, tally)
        return
    with service.tracker() as tracker:
        if message.type is MessageType.VERIFY_BUG:
            write_verification(service, tracker, message, tally)
        else:
            write_correction(service, tracker, message)


def _send_event(service: Service, message: Message, tally: Tally) -> None:
    webhook = next(w for w in service.config.webhooks if w.destination == message.destination)
    with service.database.read() as tx:
        payload = payload_of(tx, message)
    send_webhook(webhook.url, webhook.signing_key(), message.uid, payload)
    with service.database.write() as tx:
        outbox.finish(tx, message, service.now())
    tally.sent.append(message.type)
    log.info("sent %s to %s", message.type, message.destination)
