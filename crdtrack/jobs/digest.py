"""The daily list of backport gaps."""

from datetime import date, timedelta

from crdtrack.jobs.events import announce
from crdtrack.jobs.tally import Tally
from crdtrack.model.history import Subject
from crdtrack.model.people import ANONYMOUS
from crdtrack.reports.backport_views import GapView
from crdtrack.reports.backports import list_gaps
from crdtrack.reports.events.backports import BackportsDigest, DigestGap
from crdtrack.reports.events.parts import link_to
from crdtrack.service import Service
from crdtrack.store.backports import has_digest, note_digest


def send_digest(service: Service, tally: Tally) -> None:
    """At most one a day, as soon after `digest_hour` as there is a gap.

    With only one release there is nothing to backport to.
    """
    config = service.config
    if config.backports.digest and config.bugzilla and len(config.releases) > 1:
        with tally.isolating("the digest of backports"):
            _send(service, (service.now() - timedelta(hours=config.backports.digest_hour)).date())


def _send(service: Service, day: date) -> None:
    with service.database.read() as tx:
        if has_digest(tx, day):
            return
    gaps = sorted(list_gaps(service, ANONYMOUS).gaps, key=lambda gap: gap.since)
    if not gaps:
        return
    digest = BackportsDigest(
        day=day,
        count=len(gaps),
        gaps=list(map(_in_brief, gaps)),
        url=link_to(service.config.public_url, "/backports"),
    )
    with service.database.write() as tx:
        if not has_digest(tx, day):
            note_digest(tx, day)
            announce(service, tx, digest, day)


def _in_brief(gap: GapView) -> DigestGap:
    failing = sorted({str(Subject(each.crd, each.check)) for each in gap.evidence if each.fails})
    return DigestGap(**gap.model_dump(include=set(DigestGap.model_fields)), failing=failing)
