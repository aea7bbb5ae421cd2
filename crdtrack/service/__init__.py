"""What every feature is given: the config, the database, the clock and the registry."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any

from crdtrack.config.settings import Config, read_config
from crdtrack.db.database import Database, Transaction
from crdtrack.db.state import counting_bugzilla_errors, stored_releases
from crdtrack.model.bugs import MirroredBug
from crdtrack.model.messages import BUGZILLA, Message, MessageType
from crdtrack.model.releases import Release, find_release
from crdtrack.service.tally import Tally
from crdtrack.sources.streams import stream_sources
from crdtrack.trackers.base import Site, Tracker
from crdtrack.trackers.bugzilla.site import BugzillaSite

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
    names = {each.name for each in config.products.values() if each.tracker == BUGZILLA}
    return {BUGZILLA: BugzillaSite(config.bugzilla, tuple(sorted(names)))}


Writer = Callable[["Service", Tracker, Message, Tally], None]
"""Makes the write to the tracker that a message asks for, and finishes the message."""


@dataclass(frozen=True)
class Registry:
    """What the features hand to the layers below them, which never import them."""

    events: Mapping[MessageType, type[Any]]
    writers: Mapping[MessageType, Writer]
    on_bug_change: Callable[["Service", Transaction, MirroredBug], None]
    """Runs in the transaction that mirrors the change."""
    is_in_an_advisory: Callable[[Transaction, int], bool]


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
    def site(self) -> Site:
        """The tracker of the stored bugs. They are stored by number, so all are Bugzilla's."""
        return self.sites[BUGZILLA]

    def require_tracker(self) -> None:
        _ = self.site.settings  # Raises if the config has none.

    def site_for(self, release: Release) -> Site:
        return self.sites[self.config.product_of(release).tracker]

    @contextmanager
    def tracker(self, site: Site | None = None) -> Iterator[Tracker]:
        """A connection of the caller's own, since one must not be shared between threads."""
        connect = (site or self.site).connect
        with counting_bugzilla_errors(self.database), closing(connect(self.pause)) as tracker:
            yield tracker

    def release(self, tx: Transaction, text: str) -> Release:
        """The release that `text` names, among those that are or ever were in the config."""
        return find_release(text, self.config.releases | stored_releases(tx))
