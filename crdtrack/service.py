"""What every report, job and action is given: the config, the database and the clock."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from crdtrack.config.load import read_config
from crdtrack.config.settings import Config
from crdtrack.model.releases import Release, find_release
from crdtrack.sources.streams import stream_sources
from crdtrack.store.counters import counting_bugzilla_errors
from crdtrack.store.database import Database, Transaction
from crdtrack.store.streams import all_streams
from crdtrack.tracker.base import Tracker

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
    from crdtrack.tracker.bugzilla import BugzillaTracker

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


@dataclass(frozen=True)
class Service:
    config: Config
    database: Database
    now: Clock = system_clock
    pause: Pause = time.sleep
    stopping: Event = field(default_factory=Event)
    """Set on SIGTERM. Work in hand is finished, and no more is begun."""

    @classmethod
    def open(
        cls, config: Config, now: Clock = system_clock, pause: Pause = time.sleep
    ) -> "Service":
        """Creates the database on first use."""
        database = open_database(config)
        try:
            database.prepare()
        except BaseException:
            database.close()
            raise
        return cls(config, database, now, pause)

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def tracker(self) -> Iterator[Tracker]:
        with counting_bugzilla_errors(self.database), open_tracker(self.config, self.pause) as it:
            yield it

    def release(self, tx: Transaction, text: str) -> Release:
        """The release that `text` names, among those that are or ever were in the config."""
        stored = {stream.release for stream in all_streams(tx).values()}
        return find_release(text, self.config.releases | stored)
