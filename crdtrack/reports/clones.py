"""The clone that would close a backport gap, or why none would."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from pydantic import Field

from crdtrack.model.bugs import Bug, NewBug
from crdtrack.model.errors import BadInput, Conflict
from crdtrack.model.filings import Filing, FilingRequest
from crdtrack.model.messages import MessageType
from crdtrack.model.people import SERVICE, Actor
from crdtrack.model.releases import Release
from crdtrack.policy import cloning
from crdtrack.policy.backports import Standing
from crdtrack.policy.clones import ancestors_in
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.filing import objection_to_doubling, target_for
from crdtrack.policy.links import subject_of
from crdtrack.reports.evidence import mirrored_product
from crdtrack.reports.filings import Draft, has_shipped
from crdtrack.reports.proposals import proposed_in
from crdtrack.reports.standings import FamilyJudge, JudgedFamily
from crdtrack.reports.views import View
from crdtrack.service import Service
from crdtrack.store.bugs import hidden_from
from crdtrack.store.database import Transaction
from crdtrack.store.failures import FailureFilter, list_failures
from crdtrack.store.filings import queued_filings
from crdtrack.store.outbox import undelivered


class WaitingFiling(View):
    """A bug or clone that is decided on, and that Bugzilla does not have yet."""

    failure: int
    new_bug: NewBug | None
    asked_by: str | None = Field(description="Null if the schedule decided on it.")
    since: datetime
    problem: str | None = Field(description="Why the last attempt failed.")
    cancelled_by: str | None = Field(description="It only waits to hear that it never arrived.")


def original_of(filing: Filing) -> int | None:
    """The bug that it clones, if any."""
    return next(iter(ancestors_in(filing.new_bug.description)), None)


def standing_in(judged: JudgedFamily, release: Release) -> Standing:
    for standing in judged.standings:
        if standing.release == release:
            return standing
    raise BadInput(f"{release} is not a supported release of the product of bug {judged.lead.id}")


def queued_for(tx: Transaction, standing: Standing) -> Filing | None:
    """A filing for any failure that the clone would be for."""
    failures = _failures(tx, standing)
    return next((each for each in queued_filings(tx) if each.failure in failures), None)


def neighbours(service: Service, judged: JudgedFamily, release: Release) -> cloning.Neighbours:
    """Raises Conflict unless the release needs a clone."""
    standing = standing_in(judged, release)
    if objection := cloning.objection_to_cloning(judged.family, judged.strangers, standing):
        raise Conflict(f"no clone is filed for {release}: {objection}")
    config = service.config
    placed = [
        (target, bug)
        for bug in judged.family.members
        if (bug.product, bug.component) == (judged.lead.product, judged.lead.component)
        and bug.id not in judged.split_off
        for target in config.releases_named(bug.product, bug.targets)
    ]
    found = cloning.neighbours(release, placed, judged.lead)
    if found.original.restricted:
        advice = "clone it in Bugzilla, which keeps its groups"
        raise Conflict(f"bug {found.original.id} is restricted: {advice}")
    return found


def draft_clone(
    service: Service,
    tx: Transaction,
    judged: JudgedFamily,
    release: Release,
    description: str,
    request: FilingRequest,
) -> Draft:
    """`description` is the original's."""
    near, standing = neighbours(service, judged, release), standing_in(judged, release)
    proposed = () if request.force else proposed_in(service, tx, release)
    if objection := objection_to_doubling([each.link for each in standing.readings], proposed):
        raise Conflict(f"no clone is filed for {release}: {objection}")
    original = near.original
    choices = mirrored_product(service, tx, original.product).choices
    assert choices
    target = target_for(release, choices.targets, shipped=has_shipped(tx, release))
    if target is None:
        raise BadInput(f"{original.product} has no target for {release.line} in Bugzilla")
    red = [reading for reading in standing.readings if reading.fails]
    evidence = [
        (each.message, reproduce_command(each.build, subject_of(each.link)))
        for each in red
        if each.build
    ]
    clone = NewBug(
        product=original.product,
        component=original.component,
        sub_component=original.sub_component or None,
        summary=original.summary,
        description=cloning.describe(original, description, release, evidence),
        version=_version(original, choices.versions, release),
        target=target,
        severity=original.severity or None,
        keywords=tuple(k for k in original.keywords if k != cloning.REOPENED),
        depends_on=near.depends_on,
        blocks=near.blocks,
        further_fields=service.config.require_bugzilla().new_bug_fields,
    )
    first_bad = red[0].first_bad
    return Draft(_failures(tx, standing)[0], first_bad.name if first_bad else "", clone)


def draft_clone_again(service: Service, tx: Transaction, filing: Filing, original: int) -> Draft:
    """The same text under the original's present fields, unless the gap has closed since."""
    failure = list_failures(tx, FailureFilter(id=filing.failure)).get(filing.failure)
    judged = FamilyJudge(service, tx, SERVICE).families_of([original])[0]
    try:
        if failure is None:
            raise Conflict("the check no longer finds the fault")
        if cloning.objection_to_cloning(
            judged.family, judged.strangers, standing_in(judged, failure.release)
        ):
            raise Conflict("the backport is no longer missing")  # Saying why could tell of a bug.
        if neighbours(service, judged, failure.release).original.id != original:
            raise Conflict("its family has changed")
        request = filing.request or FilingRequest()
        clone = draft_clone(service, tx, judged, failure.release, "", request).new_bug
    except (BadInput, Conflict) as error:
        return Draft(filing.failure, objection=str(error), is_needed=False)
    assert clone
    clone = replace(clone, description=filing.new_bug.description)
    return Draft(filing.failure, filing.first_bad, clone)


def waiting_filings(service: Service, reader: Actor) -> list[WaitingFiling]:
    """The text of a clone is withheld once its original is hidden from the reader."""
    with service.database.read() as tx:
        filings = queued_filings(tx)
        hidden = hidden_from(tx, reader, map(original_of, filings))
        return [
            WaitingFiling(
                failure=each.failure,
                new_bug=None if original_of(each) in hidden else each.new_bug,
                asked_by=each.asked_by,
                since=each.decided_at,
                problem=next(iter(undelivered(tx, MessageType.FILE_BUG, each.id).values()), None),
                cancelled_by=each.cancelled_by,
            )
            for each in filings
        ]


def _failures(tx: Transaction, standing: Standing) -> list[int]:
    subjects = (subject_of(reading.link) for reading in standing.readings if reading.fails)
    wanted = (FailureFilter(release=standing.release, **each._asdict()) for each in subjects)
    return list(dict.fromkeys(found for each in wanted for found in list_failures(tx, each)))


def _version(original: Bug, offered: Sequence[str], release: Release) -> str:
    """The original's, since the red half of a verification may come from that release."""
    own = (each for each in offered if Release.of(release.product, each) == release)
    version = next((each for each in (*original.versions, *own) if each in offered), None)
    if version is None:
        raise BadInput(f"{original.product} has no version for {release.line} in Bugzilla")
    return version
