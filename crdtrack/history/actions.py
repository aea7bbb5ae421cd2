"""Adding and removing expectations. Stored builds are judged again at once."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from crdtrack.access import audit
from crdtrack.checks.expect import Expected, Suite, expectation_of
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import require_known_crd
from crdtrack.history.jobs.judging import rejudge
from crdtrack.history.store import contents as content_store
from crdtrack.history.store.contents import StoredExpectation, crd_names
from crdtrack.history.views.results import Expectations, list_expectations, show_expectation
from crdtrack.model.errors import BadInput, Conflict
from crdtrack.model.people import Actor, Role
from crdtrack.service import Service


def add_expectations(
    service: Service, actor: Actor, expectations: Sequence[Expected], *, replace: bool = False
) -> Expectations:
    """All or none. Adding the same one again changes nothing."""
    actor.require(Role.QE, "adding an expectation")
    with service.database.write() as tx:
        known = {each.name: each for each in content_store.list_expectations(tx)}
        _require_known_crds(tx, expectations)
        for new in expectations:
            old = known.get(new.name)
            if old and old.document == new.document:
                continue
            if old and not replace:
                raise Conflict(f"expectation {new.name} exists and differs: replace it, or rename")
            if old:
                _require_unlinked(tx, expectation_of(old.document), new)
            stored = StoredExpectation(new.name, new.crd, new.document, actor.name, service.now())
            content_store.save_expectation(tx, stored)
            audit.record(tx, service.now(), actor, "expectation.save", document=new.document)
    rejudge(service)
    return list_expectations(service, actor, {each.name for each in expectations})


def import_expectations(
    service: Service, actor: Actor, documents: Sequence[dict[str, Any]], *, replace: bool = False
) -> Expectations:
    """From the JSON form of their files."""
    new = [expectation_of(each) for each in documents]
    for name, times in Counter(each.name for each in new).items():
        if times > 1:
            raise BadInput(f"the name {name} is used twice")
    return add_expectations(service, actor, new, replace=replace)


def remove_expectation(service: Service, actor: Actor, name: str) -> None:
    actor.require(Role.QE, "removing an expectation")
    found = show_expectation(service, actor, name)
    if found.suite:
        raise BadInput(f"{found.name} is one test; remove or replace its suite, {found.suite}")
    with service.database.write() as tx:
        _require_unlinked(tx, expectation_of(found.document))
        content_store.remove_expectation(tx, found.name)
        audit.record(tx, service.now(), actor, "expectation.remove", document=found.document)
    rejudge(service)


def _require_known_crds(tx: Transaction, expectations: Sequence[Expected]) -> None:
    """A folder of suites also covers CRDs that no release ships, so one known CRD will do."""
    of_suites = [each.crd for each in expectations if isinstance(each, Suite)]
    others = [each.crd for each in expectations if not isinstance(each, Suite)]
    for crd in others + (of_suites[:1] if crd_names(tx).isdisjoint(of_suites) else []):
        require_known_crd(tx, crd)


def _require_unlinked(tx: Transaction, old: Expected, new: Expected | None = None) -> None:
    """A link to a check that is gone could never be verified, and one to another test wrongly."""
    lost = _lost_checks(old, new)
    for bug, check in content_store.linked_checks(tx, old.crd):
        if check in lost:
            raise Conflict(f"bug {bug} is linked to {check}{lost[check]}: remove that link first")


def _lost_checks(old: Expected, new: Expected | None) -> dict[str, str]:
    """By name, each with the words to add where the name itself stays."""
    if new is None or new.crd != old.crd:
        return {check.name: "" for check in old.checks}
    lost = dict.fromkeys({each.name for each in old.checks} - {c.name for c in new.checks}, "")
    if not (isinstance(old, Suite) and isinstance(new, Suite)):
        return lost
    before, after = ({k: test.asserted for k, test in each.tests.items()} for each in (old, new))
    for (name, steps), check in zip(before.items(), old.test_checks, strict=True):
        if after.get(name) == steps:
            continue
        is_kept = steps in after.values()
        # Tests of one title are numbered by their place, so a name can pass to another.
        if name in after and (is_kept or after[name] in before.values()):
            lost[check.name] = ", which would name another test"
        if check.name in lost and not is_kept:
            lost[old.check.name] = f", which would lose its test {name}"
    return lost
