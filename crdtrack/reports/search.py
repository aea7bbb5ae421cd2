"""One box for a bug's number, or a part of the name of a CRD, operator, build or advisory."""

import re

from pydantic import Field

from crdtrack.model.bugs import LARGEST_BUG_ID
from crdtrack.model.people import Actor
from crdtrack.reports.builds import BuildView, build_view
from crdtrack.reports.triage import BugBrief, FailureBrief, briefs, bug_brief, by_urgency
from crdtrack.reports.views import View
from crdtrack.service import Service
from crdtrack.store.bugs import is_tracked, load_bugs
from crdtrack.store.builds import newest_of_streams
from crdtrack.store.database import Transaction
from crdtrack.store.failures import FailureFilter, list_failures, most_urgent
from crdtrack.store.search import search_advisories, search_builds
from crdtrack.store.summaries import shipped_in

MOST_OF_A_KIND = 25

_BUG = re.compile(r"(?:(?:bug|bz|rhbz)? ?#? ?|https?://\S+[=/])(\d{1,10})(?:#c\d+)?", re.A | re.I)


class CrdHit(View):
    name: str
    operator: str
    build: str = Field(description="The newest that ships it.")
    build_id: int


class Hits(View):
    bug: BugBrief | None = None
    operators: list[str] = Field(default_factory=list)
    crds: list[CrdHit] = Field(default_factory=list)
    failures: list[FailureBrief] = Field(default_factory=list, description="Of those CRDs.")
    builds: list[BuildView] = Field(default_factory=list)
    advisories: list[str] = Field(default_factory=list)
    more: bool = Field(default=False, description="Whether some were left out.")


def search(service: Service, reader: Actor, q: str) -> Hits:
    """A bug's text is never searched, so no hit can tell what a restricted one says."""
    text, most = q.strip(), MOST_OF_A_KIND
    if not text:
        return Hits()
    with service.database.read() as tx:
        newest = sorted(newest_of_streams(tx).values(), key=lambda build: build.built_at)
        shipped = shipped_in(tx, newest, text)
        rows = [(build, each) for build in newest for each in shipped[build.id]]
        operators = sorted({e.operator for _, e in rows if text.lower() in e.operator.lower()})
        crds = {
            each.crd: CrdHit(name=each.crd, operator=each.operator, build=b.name, build_id=b.id)
            for b, each in rows
            if text.lower() in each.crd.lower()
        }
        names = sorted(crds, key=lambda name: (not name.startswith(text.lower()), name))[:most]
        # A CRD that no build ships any longer is still found by its whole name.
        stored = list_failures(tx, FailureFilter(), ids=most_urgent(tx, {*names, text}, most + 1))
        failures = by_urgency(briefs(service, reader, tx, stored))
        builds = search_builds(tx, text, most + 1)
        advisories = search_advisories(tx, text, most + 1)
        bug = _bug(service, reader, tx, text)
    return Hits(
        bug=bug,
        operators=operators[:most],
        crds=[crds[name] for name in names],
        failures=failures[:most],
        builds=[build_view(build) for build in builds[:most]],
        advisories=advisories[:most],
        more=max(map(len, (operators, crds, failures, builds, advisories))) > most,
    )


def _bug(service: Service, reader: Actor, tx: Transaction, text: str) -> BugBrief | None:
    match = _BUG.fullmatch(text)
    if not match or (number := int(match[1])) > LARGEST_BUG_ID or not is_tracked(tx, number):
        return None
    return bug_brief(service, reader, load_bugs(tx, [number])[number].bug)
