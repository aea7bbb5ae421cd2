"""The processes of one installation, and what each of them holds."""

import multiprocessing
import os
import signal
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from threading import RLock

from tests.faults.launcher import launch

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.preloaded"])


@dataclass
class Member:
    arguments: tuple
    process: multiprocessing.Process
    log: object
    leases: set = field(default_factory=set)
    """The end of each lease that it took, to the microsecond, which tells it from others'."""
    lanes: dict = field(default_factory=dict)
    """The id that Procrastinate gave each of its lanes."""


class Fleet:
    def __init__(self, config_file):
        self.port = None
        self._config_file = config_file
        self._logs = config_file.parent / "logs"
        self._logs.mkdir()
        self._living, self._lock = {}, RLock()
        self._orphaned_leases, self._orphaned_lanes = set(), set()

    def start(self, *arguments):
        with self._lock:
            log = self._logs / f"{len(list(self._logs.iterdir())):04}-{arguments[0]}"
            log.touch()
            command = [*map(str, arguments), "--config", str(self._config_file)]
            process = _FORKS.Process(target=launch, args=(command, log, self.port))
            process.start()
            self._living[process.pid] = Member(arguments, process, log)
            return self._living[process.pid]

    def living(self):
        with self._lock:
            for pid, member in list(self._living.items()):
                if not member.process.is_alive():
                    self._orphaned_leases |= self._living.pop(pid).leases
                    self._orphaned_lanes |= set(member.lanes.values())
            return dict(self._living)

    def kill(self, pid):
        """The member, or None if it had ended already."""
        with self._lock:
            if member := self.living().get(pid):
                with suppress(ProcessLookupError):  # It has no group yet.
                    os.killpg(pid, signal.SIGKILL)
                member.process.kill()
                member.process.join()
                if member.process.exitcode == -signal.SIGKILL:
                    return member
        return None

    def close(self):
        for pid in self.living():
            self.kill(pid)

    def note_lease(self, pid, until):
        with self._lock:
            if member := self._living.get(pid):
                member.leases.add(datetime.fromisoformat(until))

    def note_lane(self, pid, name, worker_id):
        """A lane that lost the server comes back under a new id."""
        with self._lock:
            if member := self._living.get(pid):
                if name in member.lanes:
                    self._orphaned_lanes.add(member.lanes[name])
                member.lanes[name] = int(worker_id)

    def orphans(self):
        """The leases and the lanes that are known to have no holder any more."""
        with self._lock:
            self.living()
            return set(self._orphaned_leases), set(self._orphaned_lanes)

    def tracebacks(self):
        return [text for log in self._logs.iterdir() if "Traceback" in (text := log.read_text())]
