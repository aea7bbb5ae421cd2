"""What the story leaves to look at and to do, each with the path of its page."""

from collections.abc import Iterator
from typing import NamedTuple

from crdtrack.advisories.policy.values import Readiness
from crdtrack.advisories.views import list_advisories
from crdtrack.backports.views import list_gaps
from crdtrack.dashboards.failures import list_failures
from crdtrack.demo.narration import QE, listed
from crdtrack.model.history import FailureState
from crdtrack.service import Service
from crdtrack.triage.policy.queue import Group
from crdtrack.triage.views import show_queue

_NEEDS = {Group.WAITING_FOR_BUILD: "waits for a build", Group.NO_CHECK: "is not linked yet"}


class Sight(NamedTuple):
    what: str
    path: str


def sights(service: Service) -> Iterator[Sight]:
    for answer in (Readiness.READY, Readiness.BLOCKED):
        advisories = list_advisories(service, QE, readiness=answer).advisories
        yield Sight(f"{answer.title()}: {listed(a.name for a in advisories)}", "/advisories")

    gaps = list_gaps(service, QE).gaps
    states = listed(f"{gap.release} {gap.state}" for gap in gaps)
    yield Sight(f"Backport gaps: {states}", "/backports")

    regressions = list_failures(service, QE, state=FailureState.OPEN, regression=True).failures
    for failure in [each for each in regressions if not each.bugs][-1:]:
        yield Sight(f"{failure.crd} regressed, and has no bug", f"/failures/{failure.id}")

    for bug in show_queue(service, QE).bugs:
        yield Sight(
            f"Bug {bug.id} is ON_QA, and {_NEEDS.get(bug.group, bug.group)}", f"/bugs/{bug.id}"
        )
