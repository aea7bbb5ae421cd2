"""Opening a service, with what each feature registers for the layers below it."""

import time
from functools import cache

from crdtrack.config.settings import Config
from crdtrack.service import Clock, Pause, Registry, Service, open_database, system_clock


def open_service(config: Config, now: Clock = system_clock, pause: Pause = time.sleep) -> Service:
    """Creates the database on first use."""
    database = open_database(config)
    try:
        database.prepare()
    except BaseException:
        database.close()
        raise
    return Service(config, database, registry, now, pause)


@cache
def registry() -> Registry:
    """Imports every feature, so a command that only reads does not call it."""
    from crdtrack.advisories import events as advisory_events
    from crdtrack.advisories.store import is_in_an_advisory
    from crdtrack.backports import events as backport_events
    from crdtrack.backports import jobs as backport_jobs
    from crdtrack.history import events as history_events
    from crdtrack.outbox import events as outbox_events
    from crdtrack.verification import events as verification_events
    from crdtrack.verification.jobs import settling, writing

    events = (advisory_events, backport_events, history_events, outbox_events, verification_events)
    return Registry(
        events={event.TYPE: event for module in events for event in module.EVENTS},
        writers={**writing.WRITERS, **backport_jobs.WRITERS},
        on_bug_change=settling.notice_overruling,
        is_in_an_advisory=is_in_an_advisory,
    )
