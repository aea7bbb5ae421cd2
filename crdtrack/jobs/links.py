"""Keeping the links that count in step with the bugs and with what people stated."""

from collections.abc import Iterable

from crdtrack.model.bugs import LinkOrigin
from crdtrack.model.people import SERVICE
from crdtrack.policy.inheritance import Inheritance, inherit
from crdtrack.reports.families import gather_kinship
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.database import Transaction
from crdtrack.store.links import (
    confidential_links_of,
    links_as_stated,
    links_of,
    replace_confidential,
    replace_links,
)
from crdtrack.store.relations import with_relatives


def relink(service: Service, tx: Transaction, bug_ids: Iterable[int]) -> None:
    """For these bugs and their families."""
    family, earlier = _with_sources(tx, bug_ids)
    stated, removed = (links_as_stated(tx, family, removed=flag) for flag in (False, True))
    found = inherit(gather_kinship(service, tx, family), stated, set(removed), earlier)
    before, after = earlier.links, [link for link in found.links if link.bug in family]
    replace_links(tx, family, after)
    replace_confidential(tx, family, (link for link in found.confidential if link.bug in family))
    for action, these, others in (
        ("bug.link", after, set(before)),
        ("bug.unlink", before, set(after)),
    ):
        for link in these:
            if link not in others and link.origin is not LinkOrigin.PERSON and link not in removed:
                audit.record(tx, service.now(), SERVICE, action, **vars(link))


def _with_sources(tx: Transaction, bug_ids: Iterable[int]) -> tuple[set[int], Inheritance]:
    """Their relatives and the links of all. A bug that passed one on may be tied by that alone."""
    family = with_relatives(tx, bug_ids)
    while True:
        held = Inheritance(links_of(tx, family), confidential_links_of(tx, family))
        sources = {link.via for link in (*held.links, *held.confidential) if link.via} - family
        if not sources:
            return family, held
        family |= with_relatives(tx, sources)
