"""Keeping the links that count in step with the bugs and with what people stated."""

from collections.abc import Iterable

from crdtrack.model.bugs import LinkOrigin
from crdtrack.model.people import SERVICE
from crdtrack.policy.inheritance import effective_links
from crdtrack.reports.families import gather_kinship
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store.database import Transaction
from crdtrack.store.links import links_as_stated, links_of, replace_links
from crdtrack.store.relations import with_relatives


def relink(service: Service, tx: Transaction, bug_ids: Iterable[int]) -> None:
    """For these bugs and their families."""
    family = with_relatives(tx, bug_ids)
    stated, removed = (links_as_stated(tx, family, removed=flag) for flag in (False, True))
    found = effective_links(gather_kinship(service, tx, family), stated, set(removed))
    before, after = links_of(tx, family), [link for link in found if link.bug in family]
    replace_links(tx, family, after)
    for action, these, others in (
        ("bug.link", after, set(before)),
        ("bug.unlink", before, set(after)),
    ):
        for link in these:
            if link not in others and link.origin is not LinkOrigin.PERSON and link not in removed:
                audit.record(tx, service.now(), SERVICE, action, **vars(link))
