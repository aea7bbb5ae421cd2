"""Every release at a glance."""

from collections import Counter
from collections.abc import Iterable

from pydantic import Field

from crdtrack.advisories.policy.values import AdvisoryState
from crdtrack.advisories.store import list_advisories
from crdtrack.advisories.views import AdvisoryView, advisory_views
from crdtrack.bugs.evidence import bugs_on_qa, target_release
from crdtrack.dashboards.failures import FailureBrief, briefs
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import known_streams
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.history.views.builds import StreamView, stream_views
from crdtrack.model.history import FailureState
from crdtrack.model.people import Actor
from crdtrack.model.releases import DEFAULT_PRODUCT, Release
from crdtrack.service import Service
from crdtrack.service.views import View

REGRESSIONS_SHOWN = 4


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
        failures = sorted(briefs(service, reader, tx, stored), key=lambda f: f.since, reverse=True)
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
        releases=[summary(release) for release in _in_order(service, tracked)],
        retired=[str(release) for release in _in_order(service, retired)],
    )


def _on_qa(service: Service, reader: Actor, tx: Transaction) -> Counter[Release | None]:
    """Only counted: the queue itself has to decide on each of its bugs."""
    seen = filter(reader.may_see, bugs_on_qa(service, tx))
    return Counter(target_release(service, bug) for bug in seen)


def _in_order(service: Service, releases: Iterable[Release]) -> list[Release]:
    """The main product first, and each product's newest release first."""
    newest_first = reversed(service.config.succession.in_order(releases))
    return sorted(newest_first, key=lambda each: (each.product != DEFAULT_PRODUCT, each.product))
