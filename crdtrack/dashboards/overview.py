"""Every release at a glance, and the search box."""

import re
from collections import Counter
from collections.abc import Iterable

from pydantic import Field

from crdtrack.advisories.policy.values import AdvisoryState
from crdtrack.advisories.store import list_advisories, search_advisories
from crdtrack.advisories.views import AdvisoryView, advisory_views
from crdtrack.bugs.evidence import bugs_on_qa, target_release
from crdtrack.bugs.store.mirror import is_tracked, load_bugs
from crdtrack.bugs.views import BugBrief, bug_brief
from crdtrack.dashboards.failures import FailureBrief, briefs, by_urgency
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import known_streams
from crdtrack.history.store.builds import newest_of_streams, search_builds
from crdtrack.history.store.failures import FailureFilter, list_failures, most_urgent
from crdtrack.history.store.results import shipped_in
from crdtrack.history.views.builds import BuildView, StreamView, build_view, stream_views
from crdtrack.model.bugs import KEY_PATTERN, parse_bug_id
from crdtrack.model.errors import BadInput
from crdtrack.model.history import FailureState
from crdtrack.model.people import Actor
from crdtrack.model.releases import DEFAULT_PRODUCT, Release
from crdtrack.service import Service
from crdtrack.service.views import View

REGRESSIONS_SHOWN = 4
MOST_OF_A_KIND = 25
_BUG = re.compile(
    rf"(?:(?:bug|bz|rhbz)? ?#? ?|https?://\S+[=/])??(\d{{1,10}}|{KEY_PATTERN})(?:#c\d+)?",
    re.A | re.I,
)


class ReleaseSummary(View):
    product: str
    release: str
    streams: list[StreamView]
    open_failures: int
    regressions: int = Field(description="Among the open failures.")
    without_bug: int = Field(description="Among the open failures.")
    newest_regressions: list[FailureBrief]
    on_qa: int = Field(description="Restricted bugs count only for a reader with the grant.")
    advisories: list[AdvisoryView] = Field(description="The open ones.")


class Overview(View):
    releases: list[ReleaseSummary] = Field(description="Those in the config, the newest first.")
    retired: list[str] = Field(description="Releases that have left the config.")


def show_overview(service: Service, reader: Actor) -> Overview:
    tracked = service.config.releases
    with service.database.read() as tx:
        known = known_streams(service, tx)
        streams = stream_views(service, tx, [s for s in known if service.config.stream(s.name)])
        stored = list_failures(tx, FailureFilter(state=FailureState.OPEN), releases=tracked)
        failures = by_urgency(briefs(service, reader, tx, stored))
        advisories = advisory_views(tx, list_advisories(tx, state=AdvisoryState.OPEN))
        on_qa = _on_qa(service, reader, tx)

    def summary(release: Release) -> ReleaseSummary:
        name = release.product, release.line
        its = [each for each in failures if (each.product, each.release) == name]
        regressions = [each for each in its if each.regression]
        return ReleaseSummary(
            product=release.product,
            release=release.line,
            streams=[each for each in streams if (each.product, each.release) == name],
            open_failures=len(its),
            regressions=len(regressions),
            without_bug=sum(each.needs_bug for each in its),
            newest_regressions=regressions[:REGRESSIONS_SHOWN],
            on_qa=on_qa[release],
            advisories=[each for each in advisories if (each.product, each.release) == name],
        )

    retired = {stream.release for stream in known} - tracked
    return Overview(
        releases=[summary(release) for release in _in_order(tracked)],
        retired=[str(release) for release in _in_order(retired)],
    )


def _on_qa(service: Service, reader: Actor, tx: Transaction) -> Counter[Release | None]:
    """Only counted: the queue itself has to decide on each of its bugs."""
    seen = filter(reader.may_see, bugs_on_qa(service, tx))
    return Counter(target_release(service, bug) for bug in seen)


def _in_order(releases: Iterable[Release]) -> list[Release]:
    """The main product first, and each product's newest release first."""
    newest_first = sorted(releases, reverse=True)
    return sorted(newest_first, key=lambda each: (each.product != DEFAULT_PRODUCT, each.product))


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
    try:
        number = parse_bug_id(match[1] if match else "")
    except BadInput:
        return None
    if not is_tracked(tx, number):
        return None
    return bug_brief(service, reader, load_bugs(tx, [number])[number].bug)
