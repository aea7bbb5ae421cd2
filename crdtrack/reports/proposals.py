"""The links that unlinked ON_QA bugs seem to call for, from the mirror alone."""

from collections.abc import Collection

from pydantic import Field

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.history import FailureState
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.policy.links import subject_of
from crdtrack.policy.mentions import faults_in
from crdtrack.policy.proposals import propose_links
from crdtrack.reports.evidence import target_release
from crdtrack.reports.views import View
from crdtrack.service import Service
from crdtrack.store.builds import newest_of_streams
from crdtrack.store.database import Transaction
from crdtrack.store.failures import failure_states
from crdtrack.store.links import links_as_stated, links_of
from crdtrack.store.names import names_in_builds
from crdtrack.store.queued_bugs import load_descriptions, load_queue
from crdtrack.store.streams import all_streams


class ProposalView(View):
    crd: str
    check: str
    path: str
    reason: str
    doubt: str | None = Field(description="If set, it is linked only when its bug is chosen.")
    failure: int | None = Field(description="Null if the check never failed in this release.")
    state: FailureState | None

    def link(self, bug_id: int) -> Link:
        return Link(bug_id, self.crd, self.check, self.path)


def show_proposals(service: Service, reader: Actor, bug_id: int) -> tuple[ProposalView, ...]:
    """What the queue proposes for one bug."""
    with service.database.read() as tx:
        bugs = [bug for bug in _unlinked(tx) if bug.id == bug_id and reader.may_see(bug)]
        return proposals_for(service, tx, bugs).get(bug_id, ())


def unlinked_in(service: Service, tx: Transaction, release: Release) -> list[Bug]:
    """The release's ON_QA bugs that have no link."""
    return [bug for bug in _unlinked(tx) if target_release(service, bug) == release]


def proposed_in(service: Service, tx: Transaction, release: Release) -> list[Link]:
    proposals = proposals_for(service, tx, unlinked_in(service, tx, release))
    return [each.link(bug_id) for bug_id, its in proposals.items() for each in its]


def proposals_for(
    service: Service, tx: Transaction, bugs: Collection[Bug]
) -> dict[int, tuple[ProposalView, ...]]:
    bug_ids = [bug.id for bug in bugs]
    texts = dict.fromkeys(bug_ids, "")
    texts |= {bug_id: each.text for bug_id, each in load_descriptions(tx, bug_ids).items()}
    by_release: dict[Release | None, list[Bug]] = {}
    for bug in bugs:
        if faults_in(f"{bug.summary}\n{texts[bug.id]}"):
            by_release.setdefault(target_release(service, bug), []).append(bug)
    removed = set(links_as_stated(tx, bug_ids, removed=True))
    streams, newest, found = all_streams(tx), newest_of_streams(tx), {}
    for release, its_bugs in by_release.items():
        heads = [build.id for name, build in newest.items() if streams[name].release == release]
        crds = names_in_builds(tx, heads)
        failed = failure_states(tx, release) if release else {}
        for bug in its_bugs:
            found[bug.id] = tuple(
                ProposalView(
                    crd=each.link.crd,
                    check=each.link.check,
                    path=each.link.path,
                    reason=each.reason,
                    doubt=each.doubt,
                    failure=number,
                    state=state,
                )
                for each in propose_links(bug, texts[bug.id], crds, failed)
                for number, state in [failed.get(subject_of(each.link), (None, None))]
                if each.link not in removed
            )
    return found


def _unlinked(tx: Transaction) -> list[Bug]:
    queue = load_queue(tx)
    linked = {link.bug for link in links_of(tx, [bug.id for bug in queue])}
    return [bug for bug in queue if bug.id not in linked]
