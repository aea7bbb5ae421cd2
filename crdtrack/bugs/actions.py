"""Reading a bug afresh, and adding and removing its links."""

from collections.abc import Iterable
from dataclasses import replace

from crdtrack.access import audit
from crdtrack.access.store import hidden_from
from crdtrack.bugs.jobs.mirror import follow_relations, record_bugs
from crdtrack.bugs.jobs.relations import relink
from crdtrack.bugs.policy.links import token_for, token_links
from crdtrack.bugs.store.links import forget_statement, links_as_stated, links_of, state_link
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import find_any_check, require_known_crd
from crdtrack.model.bugs import Bug, BugAccess, BugId, Link
from crdtrack.model.errors import BadInput, Conflict, Forbidden, NotFound, Unreachable
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import one_line
from crdtrack.service import Service


def read_afresh(service: Service, bug_id: BugId) -> Bug:
    """A bug that has moved comes under its present key."""
    read_at, site = service.now(), service.site_of(bug_id)
    with service.tracker(site) as tracker:
        bug = tracker.read_bug(bug_id)
    with service.database.write() as tx:
        if bug.access is not BugAccess.MISSING or load_bugs(tx, [bug_id]):
            record_bugs(service, tx, [bug], read_at)
    if bug.access is BugAccess.MISSING:
        raise NotFound(f"there is no bug {bug_id} in {site.title}")
    return replace(bug, id=bug.moved_to, moved_to=None) if bug.moved_to else bug


def read_in_sight(service: Service, actor: Actor, bug_id: BugId) -> BugId:
    """Read a bug afresh, and return its present key if both crdtrack and the actor can see it."""
    bug, site = read_afresh(service, bug_id), service.site_of(bug_id)
    if not actor.may_see(bug):
        raise Forbidden(f"bug {bug.id} is restricted")
    if bug.access is BugAccess.PRIVATE:
        state = "does not exist, or is private" if site.conceals_bugs else "is private,"
        raise Forbidden(f"bug {bug.id} {state} and crdtrack's {site.title} account may not read it")
    if bug.access is BugAccess.UNREADABLE:
        raise Unreachable(f"{site.title} gave no usable answer for bug {bug.id}")
    return bug.id


def add_links(
    service: Service, actor: Actor, bug_id: BugId, targets: Iterable[tuple[str, str, str]]
) -> BugId:
    """All at once, so that no sync can verify the bug on only some. Returns its present key."""
    actor.require(Role.QE, "linking a bug")
    links = [_link(bug_id, *target) for target in targets]
    with service.database.read() as tx:
        for link in links:
            _require_known(tx, link)
    bug_id = read_in_sight(service, actor, bug_id)
    with service.database.write() as tx:
        for link in links:
            add_link(service, tx, actor, replace(link, bug=bug_id))
    with service.tracker(service.site_of(bug_id)) as tracker:
        follow_relations(service, tracker)
    return bug_id


def add_link(service: Service, tx: Transaction, actor: Actor, link: Link) -> None:
    """To a mirrored bug that the actor may see."""
    if link not in links_as_stated(tx, [link.bug], removed=False):
        state_link(tx, link)
        audit.record(tx, service.now(), actor, "bug.link", **vars(link))
        relink(service, tx, [link.bug])


def remove_link(
    service: Service, actor: Actor, bug_id: BugId, crd: str, check: str, path: str
) -> None:
    """An inherited link can be removed too, and is not inherited again."""
    actor.require(Role.QE, "removing a link")
    link = _link(bug_id, crd, check, path)
    with service.database.write() as tx:
        mirrored = load_bugs(tx, [bug_id]).get(bug_id)
        if mirrored and not actor.may_see(mirrored.bug):
            raise Forbidden(f"bug {bug_id} is restricted")
        links = links_of(tx, [bug_id])
        if mirrored is None or link not in links:
            others = f", only to {'; '.join(map(str, links))}" if links else ""
            raise NotFound(f"bug {bug_id} is not linked to {link}{others}")
        if link in token_links(bug_id, service.tokens(mirrored.bug)):
            place = service.site_of(bug_id).link_field
            raise Conflict(f"take {token_for(link)} out of the {place} of bug {bug_id}")
        state_link(tx, link, removed=True)
        audit.record(tx, service.now(), actor, "bug.unlink", **vars(link))
        relink(service, tx, [bug_id])


def restore_link(
    service: Service, actor: Actor, bug_id: BugId, crd: str, check: str, path: str
) -> None:
    """Undo a removal. A link that was inherited is inherited again, and goes with its source."""
    actor.require(Role.QE, "restoring a link")
    link = _link(bug_id, crd, check, path)
    with service.database.write() as tx:
        if hidden_from(tx, actor, [bug_id]):
            raise Forbidden(f"bug {bug_id} is restricted")
        if link not in links_as_stated(tx, [bug_id], removed=True):
            raise NotFound(f"no link to {link} is removed from bug {bug_id}")
        _require_known(tx, link)
        forget_statement(tx, link)
        relink(service, tx, [bug_id])
        if link in links_of(tx, [bug_id]):
            audit.record(tx, service.now(), actor, "bug.link", **vars(link))
        else:
            add_link(service, tx, actor, link)


def _require_known(tx: Transaction, link: Link) -> None:
    only_crd = find_any_check(tx, link.check).only_crd
    require_known_crd(tx, link.crd)
    if only_crd not in (None, link.crd):
        raise BadInput(f"{link.check} is about {only_crd}, not {link.crd}")


def _link(bug_id: BugId, crd: str, check: str, path: str) -> Link:
    for name, text in (("CRD name", crd), ("path", path)):
        if text != one_line(text):
            raise BadInput(f"the {name} holds stray white space or control characters")
    if not crd:
        raise BadInput("the CRD name is empty")
    return Link(bug_id, crd, check, path.strip("."))
