"""Tying bugs to checks."""

from collections.abc import Iterable

from crdtrack.actions.reading import read_afresh, require_sight
from crdtrack.jobs.links import relink
from crdtrack.jobs.mirror import follow_relations
from crdtrack.model.bugs import Link
from crdtrack.model.errors import BadInput, Conflict, Forbidden, NotFound
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import did_you_mean, one_line
from crdtrack.policy import whiteboard
from crdtrack.reports.bugs import BugView, show_bug
from crdtrack.rules import find_any_check
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.bugs import load_bugs
from crdtrack.store.contents import crd_names
from crdtrack.store.database import Transaction
from crdtrack.store.links import links_as_stated, links_of, state_link


def link_bug(
    service: Service, actor: Actor, bug_id: int, crd: str, check: str, path: str = ""
) -> BugView:
    """Linking again changes nothing."""
    return link_bug_to_all(service, actor, bug_id, [(crd, check, path)])


def link_bug_to_all(
    service: Service, actor: Actor, bug_id: int, targets: Iterable[tuple[str, str, str]]
) -> BugView:
    """All at once, so that no sync can verify the bug on only some of them."""
    actor.require(Role.QE, "linking a bug")
    links = [_link(bug_id, *target) for target in targets]
    with service.database.read() as tx:
        for link in links:
            only_crd = find_any_check(tx, link.check).only_crd
            require_known_crd(tx, link.crd)
            if only_crd not in (None, link.crd):
                raise BadInput(f"{link.check} is about {only_crd}, not {link.crd}")
    require_sight(actor, read_afresh(service, bug_id))
    with service.database.write() as tx:
        for link in links:
            add_link(service, tx, actor, link)
    with service.tracker() as tracker:
        follow_relations(service, tracker)
    return show_bug(service, actor, bug_id)


def add_link(service: Service, tx: Transaction, actor: Actor, link: Link) -> None:
    """To a mirrored bug that the actor may see."""
    if link not in links_as_stated(tx, [link.bug], removed=False):
        state_link(tx, link)
        audit.record(tx, service.now(), actor, "bug.link", **vars(link))
        relink(service, tx, [link.bug])


def unlink_bug(
    service: Service, actor: Actor, bug_id: int, crd: str, check: str, path: str = ""
) -> BugView:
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
        if link in whiteboard.links_in(mirrored.bug):
            raise Conflict(
                f"take {whiteboard.token_for(link)} out of the whiteboard of bug {bug_id}"
            )
        state_link(tx, link, removed=True)
        audit.record(tx, service.now(), actor, "bug.unlink", **vars(link))
        relink(service, tx, [bug_id])
    return show_bug(service, actor, bug_id)


def require_known_crd(tx: Transaction, crd: str) -> None:
    """A misspelt name would wait for ever. Before the first scan there is no way to tell."""
    known = crd_names(tx)
    if known and crd not in known:
        raise NotFound(f"no scanned build holds a CRD named {crd}{did_you_mean(crd, known)}")


def _link(bug_id: int, crd: str, check: str, path: str) -> Link:
    for name, text in (("CRD name", crd), ("path", path)):
        if text != one_line(text):
            raise BadInput(f"the {name} holds stray white space or control characters")
    if not crd:
        raise BadInput("the CRD name is empty")
    return Link(bug_id, crd, check, path.strip("."))
