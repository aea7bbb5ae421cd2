"""The story played twice: undisturbed, and then on processes that are killed."""

import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from types import SimpleNamespace
from urllib.parse import urlsplit

import requests

from crdtrack.db.database import DatabaseUnavailable
from crdtrack.demo.stage import Receiver
from crdtrack.scheduler.jobs import START
from tests.faults import waits
from tests.faults.fleet import Fleet
from tests.faults.outcome import IRREVOCABLE, describe, outcome
from tests.faults.relay import listening, relaying
from tests.faults.saboteur import NEW_CHAPTER, STRANDED, Saboteur
from tests.faults.story import Story, settings
from tests.support.jira import JiraStandIn
from tests.support.jira_world import JiraWorld
from tests.support.registry import PATH, FakeRegistry
from tests.support.standin import StandIn
from tests.support.world import World

PATIENCE_SECONDS = 600
"""For one chapter."""
SEARCH_LAG = timedelta(seconds=1)
_BEAT_SECONDS = 0.25
_BEATS_PER_ROUND = 4

SERVE = ("serve", "--port", 0, "--processes", 1)
ON_SQLITE = (SERVE, ("sync",))
ON_POSTGRES = ((*SERVE, "--no-worker"), *[("worker",)] * 3)


@dataclass
class Figures:
    faults: Counter = field(default_factory=Counter)
    """By fault and moment."""
    victims: Counter = field(default_factory=Counter)
    """Kills by command."""
    repeated_webhooks: int = 0


@contextmanager
def _installation(folder, tracker, database=None, saboteur=None):
    """With a saboteur, each server is behind a relay, and Jira has lag and short pages."""
    served = folder / "served"
    served.mkdir(parents=True)
    (served / "blobs").symlink_to(folder / "images" / "blobs")
    with ExitStack() as stack:
        enter = stack.enter_context

        def address(server, place):
            return enter(relaying(server.url, getattr(saboteur, place))) if saboteur else server.url

        on_jira = tracker != "bugzilla"
        stand_in = enter(JiraStandIn(tracker == "jira-cloud") if on_jira else StandIn())
        if on_jira and saboteur:
            stand_in.search_lag, stand_in.page_size = SEARCH_LAG.total_seconds(), 5
        registry = enter(FakeRegistry(served))
        receivers = [enter(Receiver()), enter(Receiver())]
        front = SimpleNamespace(url=address(stand_in, "at_tracker"))
        kind, section = (JiraWorld, "jira") if on_jira else (World, "bugzilla")
        world = enter(closing(kind(folder, stand_in, front, receivers[0], database=database)))
        webhooks = []
        for number, receiver in enumerate(receivers):
            (folder / f"secret{number}").write_text(receiver.secret)
            url = address(receiver, "at_receiver")
            webhooks.append({"url": url, "secret_file": f"secret{number}", "timeout": "60s"})
        world.settings[section] |= {"actions": ["verify", "notify", "file"], "timeout": "60s"}
        world.configure(
            **settings(f"{urlsplit(address(registry, 'at_registry')).netloc}/{PATH}"),
            webhooks=webhooks,
        )
        yield world, receivers, served


def undisturbed(folder, size, chapters=None, tracker="bugzilla"):
    """The outcome after each chapter."""
    outcomes = []
    with _installation(folder, tracker) as (world, receivers, served):
        story = Story(world, size)
        for chapter in story.chapters[:chapters]:
            commands = chapter()
            story.push(served)
            for command in commands:
                done = world.run(*command)
                assert done.status == 0, done.stderr
            assert world.sync().problems == []
            outcomes.append(outcome(world, receivers))
    return outcomes


def disturbed(
    folder,
    size,
    expected,
    *,
    services,
    seed=1,
    zeal=1,
    postgres=None,
    crashes=0,
    tracker="bugzilla",
):
    """Fails unless each chapter comes to its `expected` outcome, and the last one stays there."""
    folder.mkdir(parents=True)
    fleet = Fleet(folder / "crdtrack.yaml")
    saboteur = Saboteur(fleet, seed, zeal, postgres, crashes)

    def hear(pid, word, *details):
        if details:
            {"lease": fleet.note_lease, "lane": fleet.note_lane}[word](pid, *details)
        else:
            saboteur.spares(pid, "before a commit" if word == "committing" else "after a commit")

    with (
        postgres.database() if postgres else nullcontext() as database,
        _installation(folder, tracker, database, saboteur) as (world, receivers, served),
        listening(hear) as fleet.port,
        closing(fleet),
    ):
        story, trial = Story(world, size), _Trial(world, receivers, fleet, saboteur, services)
        try:
            for chapter, wanted in zip(story.chapters, expected, strict=False):
                commands = chapter()
                story.push(served)
                trial.play(chapter.__name__, commands, wanted)
        finally:
            saboteur.retire()
        fleet.close()
        assert world.sync().problems == []
        difference = describe(expected[-1], outcome(world, receivers))
        assert not difference, f"after one more sync:\n{difference}"
        assert fleet.tracebacks() == [], fleet.tracebacks()[0]
        repeats = sum(len(r.messages) - len({m["id"] for m in r.messages}) for r in receivers)
    return Figures(saboteur.struck, saboteur.victims, repeats)


class _Trial:
    def __init__(self, world, receivers, fleet, saboteur, services):
        self._world, self._receivers = world, receivers
        self._fleet, self._saboteur = fleet, saboteur
        self._services = [fleet.start(*each) for each in services]
        self._workers = None
        if world.service.database.is_postgres:
            from crdtrack.scheduler.workers import Workers

            self._workers = Workers(world.service)
            self._workers.enqueue(self._workers.jobs[START])

    def play(self, name, commands, expected):
        self._saboteur.begin_chapter()
        for member in self._services:
            if member.arguments == SERVE:  # Or it would sleep through the chapter.
                self._saboteur.kill(member.process.pid, NEW_CHAPTER)
        running = [self._fleet.start(*command) for command in commands]
        deadline, difference = time.monotonic() + PATIENCE_SECONDS, "a command has not finished"
        while time.monotonic() < deadline:
            with suppress(DatabaseUnavailable):
                self._hasten_workers()
                for _ in range(_BEATS_PER_ROUND):
                    running = self._beat(running)
                    if running or waits.waiting_messages(self._world.service):
                        continue
                    if not (difference := self._compare(name, expected)):
                        return
        raise AssertionError(f"{name}: it never caught up:\n{difference}")

    def _beat(self, commands):
        """Returns the commands that have not had their effect yet."""
        time.sleep(_BEAT_SECONDS)
        self._saboteur.is_resting = waits.is_close_to_setting_aside(self._world.service)
        self._saboteur.at_any_time()
        self._hasten_messages()
        living = self._fleet.living()

        def revived(member):
            return member if member.process.pid in living else self._fleet.start(*member.arguments)

        self._services = list(map(revived, self._services))
        return [revived(each) for each in commands if each.process.pid in living or _failed(each)]

    def _hasten_messages(self):
        service, (leases, _) = self._world.service, self._fleet.orphans()
        if leases & {each.leased_until for each in waits.waiting_messages(service)}:
            # A write that the dead have sent lands before their lease ends, as it would in minutes.
            requests.get(self._world.proxy.url, timeout=120)
        waits.hasten_messages(service, leases)
        waits.hasten_filings(service, SEARCH_LAG)

    def _hasten_workers(self):
        if not self._workers:
            return
        service, crashed_at = self._world.service, self._saboteur.crashed_at
        waits.hasten_sweep(service, self._fleet.orphans()[1])
        waits.hasten_schedule(service, self._workers)
        # A holder that could not reach the database leaves its lease to run out.
        if crashed_at and (service.now() - crashed_at).total_seconds() > 2:
            stranded = waits.leases_taken_before(service, crashed_at)
            for pid, member in self._fleet.living().items():
                if member.leases & stranded:
                    self._saboteur.kill(pid, STRANDED)

    def _compare(self, name, expected):
        found = outcome(self._world, self._receivers)
        difference = describe(expected, found)
        is_harmed = any(kind in IRREVOCABLE for kind, _ in found - expected)
        assert not is_harmed, f"{name}:\n{difference}"
        return difference


def _failed(command):
    """Its user runs it again, unless it is a `backport clone` that an earlier try has done."""
    return command.process.exitcode != 0 and "it is in_progress" not in command.log.read_text()
