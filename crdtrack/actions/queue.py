"""Working through the ON_QA queue: reading it afresh, and confirming the links that it proposes."""

from collections.abc import Collection

from crdtrack.actions.links import add_link
from crdtrack.jobs.mirror import follow_relations, mirror_with, read_descriptions, record_bugs
from crdtrack.model.bugs import Link
from crdtrack.model.errors import BadInput, Conflict, Refused, Unreachable
from crdtrack.model.people import Actor, Role
from crdtrack.reports.queue import Queue, QueuedBug, belongs_in_queue, show_queue
from crdtrack.reports.views import View
from crdtrack.service import Service


class Confirmation(View):
    linked: list[Link]
    passed_over: dict[int, str]
    """Bugs with proposals that were not linked, and why."""
    queue: Queue


def read_queue(
    service: Service,
    actor: Actor,
    release: str | None = None,
    qa_contact: str | None = None,
    *,
    after: int = 0,
    limit: int | None = None,
) -> Queue:
    """Falls back on the mirror, and says so, if Bugzilla cannot be asked."""
    actor.require(Role.QE, "reading the queue from Bugzilla")

    def shown() -> Queue:
        return show_queue(service, actor, release, qa_contact, after=after, limit=limit)

    if release:
        with service.database.read() as tx:
            service.release(tx, release)
    try:
        with service.tracker() as tracker:
            mirror_with(service, tracker, whole_queue=True)
            queue = shown()
            unlinked = {bug.id for bug in queue.bugs if not bug.links}
            return shown() if read_descriptions(service, tracker, unlinked) else queue
    except (Unreachable, Refused) as error:
        if (queue := shown()).read_at is None:
            raise
        return queue.model_copy(update={"problem": str(error)})


def confirm_queue(
    service: Service,
    actor: Actor,
    code: str,
    bugs: Collection[int] = (),
    release: str | None = None,
    qa_contact: str | None = None,
    *,
    after: int = 0,
    limit: int | None = None,
) -> Confirmation:
    """Link what the queue with this code proposed: for `bugs`, or else all that is not in doubt."""
    actor.require(Role.QE, "confirming links")
    service.config.require_bugzilla()
    shown = show_queue(service, actor, release, qa_contact, after=after, limit=limit)
    if code != shown.code:
        raise Conflict(
            "the queue no longer proposes what that code stands for, or was filtered otherwise; "
            "nothing was linked: read the queue again"
        )
    chosen, passed_over = _choose(shown, bugs)
    linked = []
    with service.tracker() as tracker:
        read_at = service.now()
        current = tracker.read_bugs(chosen)
        with service.database.write() as tx:
            record_bugs(service, tx, current, read_at)
            for bug in current:
                was = chosen[bug.id]
                if not (
                    actor.may_see(bug)
                    and belongs_in_queue(service, bug)
                    and bug.summary == was.summary
                ):
                    passed_over[bug.id] = "it has changed in Bugzilla since it was shown"
                    continue
                for each in was.proposals:
                    linked.append(each.link(bug.id))
                    add_link(service, tx, actor, linked[-1])
        follow_relations(service, tracker)
    queue = show_queue(service, actor, release, qa_contact, after=after, limit=limit)
    return Confirmation(linked=linked, passed_over=passed_over, queue=queue)


def _choose(shown: Queue, bugs: Collection[int]) -> tuple[dict[int, QueuedBug], dict[int, str]]:
    proposed = {bug.id: bug for bug in shown.bugs if bug.proposals}
    if unknown := sorted(set(bugs) - set(proposed)):
        raise BadInput(f"the queue proposes no link for bug {unknown[0]}; nothing was linked")
    if bugs:
        return {bug_id: proposed[bug_id] for bug_id in sorted(bugs)}, {}
    doubts = {b.id: each.doubt for b in proposed.values() for each in b.proposals if each.doubt}
    return {bug_id: bug for bug_id, bug in proposed.items() if bug_id not in doubts}, doubts
