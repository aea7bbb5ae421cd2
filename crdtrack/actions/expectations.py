"""Adding and removing expectations. Stored builds are judged again at once."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from crdtrack.actions.links import require_known_crd
from crdtrack.checks.expect import Expectation
from crdtrack.jobs.rejudge import rejudge
from crdtrack.model.errors import BadInput, Conflict
from crdtrack.model.people import Actor, Role
from crdtrack.reports.expectations import Expectations, list_expectations, show_expectation
from crdtrack.service import Service
from crdtrack.store import audit
from crdtrack.store import expectations as expectation_store
from crdtrack.store.database import Transaction
from crdtrack.store.expectations import StoredExpectation
from crdtrack.store.links import links_to


def add_expectations(
    service: Service, actor: Actor, expectations: Sequence[Expectation], *, replace: bool = False
) -> Expectations:
    """All or none. Adding the same one again changes nothing."""
    actor.require(Role.QE, "adding an expectation")
    with service.database.write() as tx:
        known = {each.name: each for each in expectation_store.list_expectations(tx)}
        for new in expectations:
            require_known_crd(tx, new.crd)
            old = known.get(new.name)
            if old and old.document == new.document:
                continue
            if old and not replace:
                raise Conflict(f"expectation {new.name} exists and differs: replace it, or rename")
            if old and old.crd != new.crd:
                _require_unlinked(tx, old.crd, new.check.name)
            stored = StoredExpectation(new.name, new.crd, new.document, actor.name, service.now())
            expectation_store.save_expectation(tx, stored)
            audit.record(tx, service.now(), actor, "expectation.save", document=new.document)
    rejudge(service)
    names = {each.name for each in expectations}
    every = list_expectations(service, actor).expectations
    return Expectations(expectations=[each for each in every if each.name in names])


def import_expectations(
    service: Service, actor: Actor, documents: Sequence[dict[str, Any]], *, replace: bool = False
) -> Expectations:
    """From the JSON form of their files."""
    new = [Expectation.from_document(each) for each in documents]
    for name, times in Counter(each.name for each in new).items():
        if times > 1:
            raise BadInput(f"the name {name} is used twice")
    return add_expectations(service, actor, new, replace=replace)


def remove_expectation(service: Service, actor: Actor, name: str) -> None:
    actor.require(Role.QE, "removing an expectation")
    found = show_expectation(service, actor, name)
    with service.database.write() as tx:
        _require_unlinked(tx, found.crd, found.check)
        expectation_store.remove_expectation(tx, found.name)
        audit.record(tx, service.now(), actor, "expectation.remove", document=found.document)
    rejudge(service)


def _require_unlinked(tx: Transaction, crd: str, check: str) -> None:
    for link in links_to(tx, [crd]):
        if link.check == check:
            raise Conflict(f"bug {link.bug} is linked to {check}: remove that link first")
