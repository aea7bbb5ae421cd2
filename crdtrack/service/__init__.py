"""What every feature is given: the config, the database, the clock and the registry."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path
from threading import Event
from typing import Any

from crdtrack.config.settings import Config, read_config
from crdtrack.db.database import Database, Transaction
from crdtrack.db.state import counting_errors, honouring_pauses, stored_releases
from crdtrack.model.bugs import BUGZILLA, JIRA, Bug, BugId, MirroredBug, Stage, tracker_of
from crdtrack.model.messages import Message, MessageType
from crdtrack.model.releases import Release, find_release
from crdtrack.service.tally import Tally
from crdtrack.sources.streams import stream_sources
from crdtrack.trackers.base import Site, Tracker, configured, parse_bug
from crdtrack.trackers.bugzilla.site import BugzillaSite
from crdtrack.trackers.jira.site import JiraSite

Clock = Callable[[], datetime]
Pause = Callable[[float], None]


def system_clock() -> datetime:
    return datetime.now(UTC)


def load_config(path: Path | None = None) -> Config:
    """`config` lies below `sources`, so it is told here which sources a stream can have."""
    return read_config(path, stream_sources())


def open_database(config: Config, *, checked: bool = False) -> Database:
    """Without connecting yet. `checked` says that its format was found to be ours."""
    return Database(config.database, config.operations.database_password(), checked=checked)


def sites_of(config: Config) -> dict[str, Site]:
    """By the name of each tracker's section."""
    return {
        BUGZILLA: BugzillaSite(config.bugzilla, config.products_in(BUGZILLA)),
        JIRA: JiraSite(config.jira, config.products_in(JIRA)),
    }


Writer = Callable[["Service", Tracker, Message, Tally], None]
"""Makes the write to the tracker that a message asks for, and finishes the message."""


@dataclass(frozen=True)
class Registry:
    """What the features hand to the layers below them, which never import them."""

    events: Mapping[MessageType, type[Any]]
    writers: Mapping[MessageType, Writer]
    on_bug_change: Callable[["Service", Transaction, MirroredBug], None]
    """Runs in the transaction that mirrors the change."""
    is_in_an_advisory: Callable[[Transaction, BugId], bool]


@dataclass(frozen=True)
class Service:
    config: Config
    database: Database
    registry: Callable[[], Registry]
    now: Clock = system_clock
    pause: Pause = time.sleep
    stopping: Event = field(default_factory=Event)
    """Set on SIGTERM. Work in hand is finished, and no more is begun."""

    def close(self) -> None:
        self.database.close()

    @cached_property
    def sites(self) -> dict[str, Site]:
        return sites_of(self.config)

    @property
    def configured_sites(self) -> list[Site]:
        return [site for site in self.sites.values() if site.is_configured]

    def require_tracker(self) -> None:
        configured(self.sites.values())

    def site_of(self, bug_id: BugId) -> Site:
        return self.sites[tracker_of(bug_id)]

    def site_for(self, release: Release) -> Site:
        self.require_tracker()
        return self.sites[self.config.product_of(release).tracker]

    def by_site(self, bug_ids: Iterable[BugId]) -> list[tuple[Site, list[BugId]]]:
        """The trackers that have any of these bugs, each with its own in order."""
        grouped = groupby(sorted(bug_ids), tracker_of)
        return [(self.sites[name], list(its_bugs)) for name, its_bugs in grouped]

    def parse_bug(self, text: str) -> BugId:
        return parse_bug(self.sites.values(), text)

    def bug_url(self, bug_id: BugId) -> str | None:
        site = self.site_of(bug_id)
        return site.bug_url(bug_id) if site.is_configured else None

    def stage(self, bug: Bug) -> Stage:
        return self.site_of(bug.id).workflow.stage(bug)

    def tokens(self, bug: Bug) -> list[str]:
        return self.site_of(bug.id).tokens(bug)

    @contextmanager
    def tracker(self, site: Site) -> Iterator[Tracker]:
        """A connection of the caller's own, since one must not be shared between threads."""
        with (
            honouring_pauses(self.database, site.name, self.now, self.pause),
            counting_errors(self.database, site.name),
            closing(site.connect(self.pause)) as opened,
        ):
            yield opened

    def release(self, tx: Transaction, text: str) -> Release:
        """The release that `text` names, among those that are or ever were in the config."""
        return find_release(text, self.config.releases | stored_releases(tx))
