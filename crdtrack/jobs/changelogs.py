"""Reading what went into each build, while the controller still lists both ends."""

from datetime import timedelta
from itertools import pairwise

from crdtrack.jobs.poll import Offer
from crdtrack.jobs.tally import log
from crdtrack.model.builds import BuildState, Stream
from crdtrack.model.errors import CrdtrackError
from crdtrack.service import Service
from crdtrack.sources.base import BuildSource, HasChangelogs
from crdtrack.store.builds import builds_named
from crdtrack.store.changelogs import load_changelogs, save_changelog

MOST_ATTEMPTS = 5
"""A controller answers blank while it is still working one out, and for some pairs for ever."""
LONGEST_PER_POLL = timedelta(minutes=2)


def read_changelogs(service: Service, stream: Stream, source: BuildSource, offer: Offer) -> None:
    """Each build's, from the listed build before it. A missing one holds up no scan."""
    if not isinstance(source, HasChangelogs):
        return
    with service.database.read() as tx:
        listed = [builds[-1] for builds in builds_named(tx, stream, offer.locations).values()]
        stored = load_changelogs(tx, [build.id for build in listed])
    deadline = service.now() + LONGEST_PER_POLL
    present = (build for build in listed if build.state is not BuildState.PRUNED)
    for previous, build in pairwise(sorted(present, key=lambda build: build.position)):
        known = stored.get(build.id)
        attempts = known.attempts if known and known.since.id == previous.id else 0
        # One that starts at a build which has since been pruned is closer, and stays.
        if known and known.commits is not None and not known.since.precedes(previous):
            continue
        if attempts >= MOST_ATTEMPTS:
            continue
        if service.now() >= deadline:
            return
        try:
            commits = source.changelog(previous.name, build.name)
        except CrdtrackError as error:
            log.warning("no changelog for %s yet: %s", build.name, error)
            commits, deadline = None, service.now()
        if commits is not None or known is None or known.commits is None:
            with service.database.write() as tx:
                save_changelog(tx, build, previous, commits, attempts + 1)
