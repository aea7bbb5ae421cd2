"""Sharing pure work among the machine's cores.

Forked processes already have the CRDs in memory, so only their answers are copied. It does not use
multiprocessing, whose import would cost a quarter of what two cores gain on a release image.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

BYTES_FOR_A_PROCESS = 500_000
"""Of CRDs. Fewer are judged in about the time that it takes to start one."""
_MOST_PROCESSES = 4
"""Each ends up with its own copy of the memory that it reads."""
_MOST_BATCHES = 256
"""A batch is named by one byte."""


def map_on_all_cores(
    work: Callable[[_Item], _Answer], items: Sequence[_Item], size: int
) -> list[_Answer]:
    """The answers in order. `work` must have no effects, and its answers must pickle.

    `size` is how many bytes of CRDs the items hold.
    """
    processes = min(_cores(), size // BYTES_FOR_A_PROCESS, len(items))
    done: dict[int, _Answer] = {}
    if processes > 1:
        with ExitStack() as stack:
            queue = _queue(len(items), stack)

            def answers() -> dict[int, _Answer]:
                return {index: work(items[index]) for index in queue}

            others = [_forked(answers, stack) for _ in range(processes - 1)]
            for collect in (answers, *others):
                done |= collect()
    # What a process took and did not answer is done here, where any error is raised as usual.
    return [done[index] if index in done else work(item) for index, item in enumerate(items)]


def _cores() -> int:
    # Elsewhere, or beside another thread, a fork can inherit a lock that nobody will release.
    if sys.platform == "linux" and threading.active_count() == 1:
        return min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    return 1


def _queue(length: int, stack: ExitStack) -> Iterator[int]:
    """The indexes below `length`. Of the processes that inherit it, only one gets each."""
    reading, writing = os.pipe()
    stack.callback(os.close, reading)
    batches = min(length, _MOST_BATCHES)
    with os.fdopen(writing, "wb") as pipe:
        pipe.write(bytes(range(batches)))
    owner = os.getpid()

    def take() -> bytes:
        """Nothing, once the process that wants the answers is gone."""
        return os.read(reading, 1) if owner in (os.getpid(), os.getppid()) else b""

    taken = (byte[0] for byte in iter(take, b""))
    return (i for n in taken for i in range(n * length // batches, (n + 1) * length // batches))


def _forked(
    answers: Callable[[], dict[int, _Answer]], stack: ExitStack
) -> Callable[[], dict[int, _Answer]]:
    """What waits for the answers of a new process. It gives none if that fails in any way."""
    import pickle

    reading, writing = os.pipe()
    received = stack.enter_context(os.fdopen(reading, "rb"))
    with os.fdopen(writing, "wb") as sent, suppress(OSError):
        if not (process := os.fork()):
            try:
                received.close()  # So that it does not wait for a parent that was killed.
                pickle.dump(answers(), sent)
                sent.flush()
            finally:
                os._exit(0)
        stack.callback(_end, process)

    def collect() -> dict[int, _Answer]:
        with suppress(EOFError, pickle.UnpicklingError):
            return dict(pickle.load(received))
        return {}

    return collect


def _end(process: int) -> None:
    import signal

    with suppress(ProcessLookupError, ChildProcessError):  # Whoever ran us may ignore SIGCHLD.
        os.kill(process, signal.SIGKILL)
        os.waitpid(process, 0)
