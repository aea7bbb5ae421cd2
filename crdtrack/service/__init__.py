"""What every feature is given: the config, the database, the clock and the registry."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Event
from typing import Any

from crdtrack.config.load import read_config
from crdtrack.config.settings import Config
from crdtrack.db.database import Database, Transaction
from crdtrack.db.state import counting_bugzilla_errors, stored_releases
from crdtrack.model.bugs import MirroredBug
from crdtrack.model.messages import Message, MessageType
from crdtrack.model.releases import Release, find_release
from crdtrack.service.tally import Tally
from crdtrack.sources.streams import stream_sources
from crdtrack.trackers.base import Tracker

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


def open_tracker(config: Config, pause: Pause = time.sleep) -> AbstractContextManager[Tracker]:
    """A connection of the caller's own, since one must not be shared between threads."""
    from crdtrack.trackers.bugzilla import BugzillaTracker

    settings = config.require_bugzilla()
    timeout = settings.timeout.total_seconds()
    return closing(
        BugzillaTracker(
            settings.url,
            settings.api_key(),
            settings.release_field,
            timeout,
            protocol=settings.protocol,
            flavour=settings.flavour,
            pause=pause,
        )
    )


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

    @contextmanager
    def tracker(self) -> Iterator[Tracker]:
        with counting_bugzilla_errors(self.database), open_tracker(self.config, self.pause) as it:
            yield it

    def release(self, tx: Transaction, text: str) -> Release:
        """The release that `text` names, among those that are or ever were in the config."""
        return find_release(text, self.config.releases | stored_releases(tx))
