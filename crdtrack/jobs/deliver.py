"""Emptying the outbox."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import timedelta

from crdtrack.jobs.bug_writes import write_correction, write_update
from crdtrack.jobs.events import payload_of
from crdtrack.jobs.filing import write_filing
from crdtrack.jobs.tally import Tally, log
from crdtrack.model.errors import CrdtrackError, Refused, Unreachable
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.notify.webhooks import send_webhook
from crdtrack.service import Service
from crdtrack.store import outbox

FIRST_RETRY = timedelta(seconds=30)
LONGEST_RETRY = timedelta(hours=1)
_GIVE_UP_ON_DESTINATION_AFTER = 3
_WRITERS = {
    MessageType.UPDATE_BUG: write_update,
    MessageType.RESTORE_BUG: write_correction,
    MessageType.FILE_BUG: write_filing,
}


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


def deliver_now(service: Service, kind: MessageType, keys: Iterable[object]) -> None:
    """For someone who waits for the outcome."""
    with service.database.read() as tx:
        waiting = [message for key in keys for message in outbox.undelivered(tx, kind, key)]
    for message_id in waiting:
        with service.database.write() as tx:
            message = outbox.claim(tx, message_id, service.now())
        try:
            if message:
                _attempt(service, message, Tally())
        except (Refused, Unreachable) as error:
            kind_of_error = Refused if isinstance(error, Refused) else Unreachable
            raise kind_of_error(f"{error}; the write stays queued for the next sync") from error


def deliver_one(service: Service, message_id: int, tally: Tally) -> bool:
    """False if the destination gave no usable answer."""
    with service.database.write() as tx:
        message = outbox.claim(tx, message_id, service.now())
    if message is None:
        return True
    answered = True
    with tally.isolating(_describe(message)):
        try:
            _attempt(service, message, tally)
        except Unreachable:
            answered = False
            raise
    return answered


def _attempt(service: Service, message: Message, tally: Tally) -> None:
    try:
        _send(service, message, tally)
    except Exception as error:
        cause = str(error) if isinstance(error, CrdtrackError) else type(error).__name__
        delay = min(FIRST_RETRY * 2 ** min(message.attempt - 1, 10), LONGEST_RETRY)
        with service.database.write() as tx:
            outbox.put_off(
                tx,
                message,
                service.now() + delay,
                cause,
                refused=not isinstance(error, Unreachable),
            )
        raise


def _waiting(
    service: Service, destinations: Collection[str], due_only: bool
) -> list[tuple[int, str]]:
    with service.database.read() as tx:
        return outbox.waiting(tx, destinations, service.now(), due_only=due_only)


def _describe(message: Message) -> str:
    if message.type is MessageType.FILE_BUG:
        return "filing a bug"
    if message.destination == BUGZILLA:
        return f"writing to bug {message.body['bug']}"
    return f"sending {message.type} to {message.destination}"


def _send(service: Service, message: Message, tally: Tally) -> None:
    if message.destination != BUGZILLA:
        _send_event(service, message, tally)
        return
    with service.tracker() as tracker:
        _WRITERS[message.type](service, tracker, message, tally)


def _send_event(service: Service, message: Message, tally: Tally) -> None:
    webhook = next(w for w in service.config.webhooks if w.destination == message.destination)
    with service.database.read() as tx:
        payload = payload_of(tx, message)
    send_webhook(webhook.url, webhook.signing_key(), message.uid, payload)
    with service.database.write() as tx:
        outbox.finish(tx, message, service.now())
    tally.sent.append(message.type)
    log.info("sent %s to %s", message.type, message.destination)
