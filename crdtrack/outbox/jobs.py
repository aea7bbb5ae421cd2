"""Emptying the outbox. Each destination has a thread, so that none waits for another."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from threading import Event
from typing import Any

from crdtrack.config.webhooks import WebhookConfig, WebhookFormat
from crdtrack.db.values import hash_of
from crdtrack.model.errors import Busy, CrdtrackError, Refused, Unreachable
from crdtrack.model.messages import Message, MessageType
from crdtrack.outbox import store as outbox
from crdtrack.outbox.events import show_messages
from crdtrack.outbox.store import LastAttempts, is_paused
from crdtrack.outbox.webhooks import (
    SECONDS_BETWEEN_MESSAGES,
    Gone,
    send_webhook,
    slack_message,
)
from crdtrack.service import Service
from crdtrack.service.tally import Tally, log

LONGEST_TURN = timedelta(minutes=1)
"""For one receiver in a scheduled round. Retries for the others wait for the next round."""
_MOST_SILENCES = 3
_LOOK_EVERY_SECONDS = 0.5
FIRST_RETRY = timedelta(seconds=30)
LONGEST_RETRY = timedelta(hours=1)
FEWEST_ATTEMPTS = 5
"""Before a message is given up on, so that our own downtime makes no dead letters."""


@dataclass
class _Sender:
    """One destination's part in a round."""

    destination: str
    turn: timedelta
    spent: timedelta = timedelta()
    stop: Event = field(default_factory=Event)
    tried: set[int] = field(default_factory=set)
    silences: int = 0

    def run(self, service: Service, message_ids: Iterable[int], tally: Tally) -> None:
        for message_id in message_ids:
            if self.stop.is_set():
                return
            self.tried.add(message_id)
            started = service.now()
            self.silences += not deliver_one(service, message_id, tally)
            self.spent += service.now() - started
            with service.database.read() as tx:
                paused = is_paused(tx, self.destination, service.now())
            if paused or self.silences >= _MOST_SILENCES or self.spent > self.turn:
                self.stop.set()


def empty_outbox(service: Service, tally: Tally, *, due_only: bool) -> None:
    """Try each waiting message once, including those that are queued meanwhile.

    Messages for a destination that is not in the config keep waiting.
    """
    turn = LONGEST_TURN if due_only else timedelta.max
    senders = {
        each.destination: _Sender(each.destination, turn) for each in service.config.webhooks
    }
    senders |= {name: _Sender(name, timedelta.max) for name in service.config.trackers}
    with ThreadPoolExecutor(len(senders) or 1, "deliver") as threads:
        try:
            _dispatch(service, senders, threads, tally, due_only)
        finally:
            for sender in senders.values():
                sender.stop.set()


def deliver_now(service: Service, kind: MessageType, keys: Iterable[object]) -> None:
    """For someone who waits for the outcome. Earlier writes to the same bug go first."""
    with service.database.read() as tx:
        asked = [message for key in keys for message in outbox.undelivered(tx, kind, key)]
        earlier = [other for message in asked for other in outbox.ahead_of(tx, message)]
    for message_id in sorted({*asked, *earlier}):
        try:
            if message := _claim(service, message_id):
                attempt(service, message, Tally())
        except (Refused, Unreachable) as error:
            kind_of_error = Refused if isinstance(error, Refused) else Unreachable
            raise kind_of_error(f"{error}; the write stays queued for the next sync") from error


def deliver_one(service: Service, message_id: int, tally: Tally) -> bool:
    """False if the destination gave no usable answer."""
    message = _claim(service, message_id)
    if message is None:
        return True
    answered = True
    with tally.isolating(_describe(message)):
        try:
            attempt(service, message, tally)
        except Unreachable:
            answered = False
            raise
    return answered


def _dispatch(
    service: Service,
    senders: dict[str, _Sender],
    threads: ThreadPoolExecutor,
    tally: Tally,
    due_only: bool,
) -> None:
    """While a slow sender runs, the idle ones go on getting whatever is new."""
    running: dict[Future[None], _Sender] = {}
    while True:
        busy = {sender.destination for sender in running.values()}
        idle = [
            name for name, sender in senders.items() if not (name in busy or sender.stop.is_set())
        ]
        for name, waiting in _waiting(service, idle, due_only).items():
            sender = senders[name]
            if untried := [each for each in waiting if each not in sender.tried]:
                running[threads.submit(copy_context().run, sender.run, service, untried, tally)] = (
                    sender
                )
        if not running:
            return
        for finished in wait(running, _LOOK_EVERY_SECONDS, FIRST_COMPLETED).done:
            del running[finished]
            finished.result()


def _waiting(
    service: Service, destinations: Collection[str], due_only: bool
) -> dict[str, list[int]]:
    found = defaultdict(list)
    with service.database.read() as tx:
        for message_id, name in outbox.waiting(tx, destinations, service.now(), due_only=due_only):
            found[name].append(message_id)
    return found


def _claim(service: Service, message_id: int) -> Message | None:
    with service.database.write() as tx:
        return outbox.claim(tx, message_id, service.now())


def _describe(message: Message) -> str:
    if message.type is MessageType.FILE_BUG:
        return "filing a bug"
    if message.type.is_write:
        return f"writing to bug {message.bug}"
    return f"sending {message.type} to {message.destination}"


def attempt(service: Service, message: Message, tally: Tally) -> None:
    """For a message that was claimed. A failure is recorded, and raised."""
    try:
        if message.type.is_write:
            _write(service, message, tally)
        else:
            _send(service, message, tally)
    except Exception as error:
        _record_failure(service, message, error)
        raise


def _write(service: Service, message: Message, tally: Tally) -> None:
    with service.tracker(service.sites[message.destination]) as tracker:
        service.registry().writers[message.type](service, tracker, message, tally)
    with service.database.write() as tx:
        outbox.record_success(tx, message, service.now())


def _send(service: Service, message: Message, tally: Tally) -> None:
    webhook = _webhook(service, message)
    with service.database.read() as tx:
        (event,) = show_messages(service, tx, [message.body], sees_restricted=False)
    is_slack = webhook.format is WebhookFormat.SLACK
    payload = slack_message(event.headline, event.details) if is_slack else event.body
    send_to(service, webhook, message, payload)
    with service.database.write() as tx:
        outbox.finish(tx, message, service.now())
        outbox.record_success(tx, message, service.now())
    tally.sent.append(message.type)
    log.info("sent %s to %s", message.type, message.destination)


def _record_failure(service: Service, message: Message, error: Exception) -> None:
    cause = str(error) if isinstance(error, CrdtrackError) else type(error).__name__
    now = service.now()
    delay = min(FIRST_RETRY * 2 ** min(message.failures, 10), LONGEST_RETRY)
    with service.database.write() as tx:
        outbox.record_failure(tx, message, now, cause)
        if isinstance(error, Busy):
            outbox.pause_destination(tx, message.destination, now + (error.pause or FIRST_RETRY))
            delay = max(delay, error.pause or delay)
        if message.type is MessageType.WEBHOOK_TEST:
            outbox.finish(tx, message, now, note=cause)
        elif not _is_hopeless(service, message, error, now):
            refused = not isinstance(error, Unreachable)
            outbox.put_off(tx, message, now + delay, cause, refused=refused)
        elif outbox.give_up(tx, message, now, cause):
            log.error("gave up on delivery %s; crdtrack webhook replay sends it again", message.id)


def _is_hopeless(service: Service, message: Message, error: Exception, now: datetime) -> bool:
    """Whether to give the message up. A write to a tracker never is: it waits until it is made."""
    if message.type.is_write:
        return False
    is_old = now - message.queued_at >= _webhook(service, message).give_up_after
    return isinstance(error, Gone) or (is_old and message.failures + 1 >= FEWEST_ATTEMPTS)


def _webhook(service: Service, message: Message) -> WebhookConfig:
    return next(w for w in service.config.webhooks if w.destination == message.destination)


def send_to(
    service: Service, webhook: WebhookConfig, message: Message, payload: Mapping[str, Any]
) -> None:
    """Raises unless it was delivered. A URL that answered 410 gets nothing more but tests."""
    url = webhook.address()
    with service.database.read() as tx:
        last = outbox.last_attempts(tx).get(webhook.destination, LastAttempts())
    if last.gone_url == hash_of(url) and message.type is not MessageType.WEBHOOK_TEST:
        raise Gone("not sent, since the receiver answered HTTP 410 to an earlier message")
    if webhook.format is WebhookFormat.SLACK:
        _keep_pace(service, last)
    try:
        send_webhook(url, webhook.signing_keys(), message.uid, payload, webhook.timeout)
    except Gone:
        with service.database.write() as tx:
            outbox.mark_gone(tx, webhook.destination, hash_of(url))
        raise


def _keep_pace(service: Service, last: LastAttempts) -> None:
    """By the stored times, so that it also holds from one round or process to the next."""
    if latest := max(filter(None, (last.delivered_at, last.failed_at)), default=None):
        passed = max((service.now() - latest).total_seconds(), 0)
        if passed < SECONDS_BETWEEN_MESSAGES:
            service.pause(SECONDS_BETWEEN_MESSAGES - passed)
