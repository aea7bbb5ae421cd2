"""Which fault strikes when."""

from collections import Counter
from datetime import UTC, datetime
from random import Random
from threading import Lock

KILL, DROP, CRASH = "SIGKILL", "reply dropped", "PostgreSQL crashed"
ANY_TIME = "at a random time"
NEW_CHAPTER = "serve, to start it afresh"
STRANDED = "holding a lease from before a crash"

_CHANCES = {
    "reading a layer": {KILL: 0.1, CRASH: 0.01},
    "reading the tracker": {KILL: 0.01},
    "before a commit": {KILL: 0.06, CRASH: 0.01},
    "after a commit": {KILL: 0.06},
    "bug update, not applied": {KILL: 0.2},
    "bug update, applied": {KILL: 0.5, DROP: 0.6, CRASH: 0.3},
    "new bug, not applied": {KILL: 0.2},
    "new bug, applied": {KILL: 0.5, DROP: 0.6, CRASH: 0.3},
    "comment, not applied": {KILL: 0.2},
    "comment, applied": {KILL: 0.4, DROP: 0.4, CRASH: 0.3},
    "link, not applied": {KILL: 0.3},
    "link, applied": {KILL: 0.4, DROP: 0.4},
    "webhook, not received": {KILL: 0.08},
    "webhook, received": {KILL: 0.2, DROP: 0.25, CRASH: 0.05},
    ANY_TIME: {KILL: 0.03},
}
_WRITES = {"bug": "new bug", "issue": "new bug", "comment": "comment", "issueLink": "link"}
"""By the end of the path. Only Jira takes comments and links in calls of their own."""
AFTER_AN_EFFECT = (
    "bug update, applied",
    "new bug, applied",
    "comment, applied",
    "webhook, received",
)
_MOST_IN_A_CHAPTER = 3
"""Of one fault at one kind of moment, so that each chapter ends."""


class Saboteur:
    """`zeal` scales the chances. Where a repeat would do harm, each fault strikes once for sure."""

    def __init__(self, fleet, seed, zeal, postgres=None, crashes=0):
        self.struck, self.victims = Counter(), Counter()
        self.is_resting = True
        self.crashed_at = None
        self._may_crash = False
        self._fleet, self._random, self._zeal = fleet, Random(seed), zeal
        self._postgres, self._crashes_left = postgres, crashes
        self._in_chapter, self._striking = Counter(), Lock()

    def begin_chapter(self):
        self._in_chapter.clear()
        self._may_crash = self._crashes_left > 0

    def retire(self):
        """Returns when the fault in hand is over."""
        with self._striking:
            self.is_resting = True

    def at_registry(self, pid, _method, path, applied):
        return not (applied and "/blobs/" in path) or self.spares(pid, "reading a layer")

    def at_tracker(self, pid, method, path, applied):
        if method == "GET" or path.endswith(("/search", "/search/jql", "/bulkfetch")):
            return not applied or self.spares(pid, "reading the tracker")
        resource = path.partition("?")[0].rpartition("/")[2]
        write = _WRITES.get(resource, "bug update")
        return self.spares(pid, f"{write}, {'applied' if applied else 'not applied'}")

    def at_receiver(self, pid, _method, _path, applied):
        return self.spares(pid, f"webhook, {'received' if applied else 'not received'}")

    def at_any_time(self):
        if living := sorted(self._fleet.living()):
            self.spares(self._random.choice(living), ANY_TIME)

    def spares(self, pid, moment):
        """False if the process was killed, or must get no reply."""
        if not pid:
            return True
        with self._striking:
            fault = None if self.is_resting else self._choose(moment)
            if fault == KILL:
                self.kill(pid, moment)
            elif fault:
                self.struck[fault, moment] += 1
            if fault == CRASH:
                self._crash()
        return fault in (None, CRASH)

    def kill(self, pid, moment):
        if member := self._fleet.kill(pid):
            self.struck[KILL, moment] += 1
            self.victims[member.arguments[0]] += 1

    def _choose(self, moment):
        for fault, chance in _CHANCES[moment].items():
            is_possible = fault != CRASH or self._may_crash
            has_room = self._in_chapter[fault, moment] < _MOST_IN_A_CHAPTER
            is_owed = moment in AFTER_AN_EFFECT and not self.struck[fault, moment]
            is_due = is_owed or self._random.random() < chance * self._zeal
            if is_possible and has_room and is_due:
                self._in_chapter[fault, moment] += 1
                return fault
        return None

    def _crash(self):
        self._may_crash, self._crashes_left = False, self._crashes_left - 1
        self._postgres.restart("immediate")
        self.crashed_at = datetime.now(UTC)
