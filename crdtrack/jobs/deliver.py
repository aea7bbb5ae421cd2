"""Emptying the outbox. Each destination has a thread, so that none waits for another."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Event

from crdtrack.jobs.attempts import attempt
from crdtrack.jobs.staleness import announce_stale_streams
from crdtrack.jobs.tally import Tally
from crdtrack.model.errors import Refused, Unreachable
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.service import Service
from crdtrack.store import outbox
from crdtrack.store.deliveries import is_paused

LONGEST_TURN = timedelta(minutes=1)
"""For one receiver in a scheduled round. Retries for the others wait for the next round."""

_MOST_SILENCES = 3
_LOOK_EVERY_SECONDS = 0.5


@dataclass
class _Lane:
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


def deliver(service: Service, tally: Tally, *, due_only: bool) -> None:
    """Try each waiting message once, including those that are queued meanwhile.

    Messages for a destination that is not in the config keep waiting.
    """
    with tally.isolating("looking for stale streams"):
        announce_stale_streams(service)
    turn = LONGEST_TURN if due_only else timedelta.max
    lanes = {each.destination: _Lane(each.destination, turn) for each in service.config.webhooks}
    lanes |= {BUGZILLA: _Lane(BUGZILLA, timedelta.max)} if service.config.bugzilla else {}
    with ThreadPoolExecutor(len(lanes) or 1, "deliver") as threads:
        try:
            _dispatch(service, lanes, threads, tally, due_only)
        finally:
            for lane in lanes.values():
                lane.stop.set()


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
    lanes: dict[str, _Lane],
    threads: ThreadPoolExecutor,
    tally: Tally,
    due_only: bool,
) -> None:
    """While a slow lane runs, the idle ones go on getting whatever is new."""
    running: dict[Future[None], _Lane] = {}
    while True:
        busy = {lane.destination for lane in running.values()}
        idle = [name for name, lane in lanes.items() if not (name in busy or lane.stop.is_set())]
        for name, waiting in _waiting(service, idle, due_only).items():
            lane = lanes[name]
            if untried := [each for each in waiting if each not in lane.tried]:
                running[threads.submit(copy_context().run, lane.run, service, untried, tally)] = (
                    lane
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
    if message.destination == BUGZILLA:
        return f"writing to bug {message.body['bug']}"
    return f"sending {message.type} to {message.destination}"
