"""Drafting and filing the clone that closes a gap, and sending the daily digest."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from functools import partial

from crdtrack.backports.events import BackportsDigest, DigestGap
from crdtrack.backports.evidence import FamilyJudge, JudgedFamily
from crdtrack.backports.policy import (
    REOPENED,
    Neighbours,
    ReleaseStanding,
    clone_description,
    neighbours,
    objection_to_cloning,
)
from crdtrack.backports.store import has_digest, note_digest
from crdtrack.backports.views import GapView, list_gaps
from crdtrack.bugs.evidence import mirrored_product
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.db.database import Transaction
from crdtrack.history.policy.wording import reproduce_command
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.model.bugs import Bug, BugId, NewBug
from crdtrack.model.errors import BadInput, Conflict, MayBeFiled
from crdtrack.model.history import Subject
from crdtrack.model.messages import MessageType
from crdtrack.model.people import ANONYMOUS, SERVICE
from crdtrack.model.releases import Release
from crdtrack.outbox.events import announce, link_to
from crdtrack.service import Service, Writer
from crdtrack.service.jobs import Job
from crdtrack.service.tally import Tally
from crdtrack.trackers.base import Site
from crdtrack.triage.evidence import Draft, draft_again, has_shipped, original_of, proposed_in
from crdtrack.triage.jobs import write_disowning, write_filing
from crdtrack.triage.policy.filing import Filing, FilingRequest, objection_to_doubling, target_for
from crdtrack.triage.store import queued_filings


def backport_jobs(service: Service) -> list[Job]:
    return [Job("digest", partial(send_digest, service), 5 * 60)]


def send_digest(service: Service, tally: Tally) -> None:
    """At most one a day, as soon after `digest_hour` as there is a gap.

    With only one release there is nothing to backport to.
    """
    config = service.config
    if config.backports.digest and config.trackers and len(config.releases) > 1:
        with tally.isolating("the digest of backports"):
            _send_digest(
                service, (service.now() - timedelta(hours=config.backports.digest_hour)).date()
            )


def _send_digest(service: Service, day: date) -> None:
    with service.database.read() as tx:
        if has_digest(tx, day):
            return
    gaps = sorted(list_gaps(service, ANONYMOUS).gaps, key=lambda gap: gap.since)
    if not gaps:
        return
    digest = BackportsDigest(
        day=day,
        count=len(gaps),
        gaps=list(map(_digest_gap, gaps)),
        url=link_to(service.config.public_url, "/backports"),
    )
    with service.database.write() as tx:
        if not has_digest(tx, day):
            note_digest(tx, day)
            announce(service, tx, digest, day)


def _digest_gap(gap: GapView) -> DigestGap:
    failing = sorted({str(Subject(each.crd, each.check)) for each in gap.evidence if each.fails})
    return DigestGap(**gap.model_dump(include=set(DigestGap.model_fields)), failing=failing)


def standing_in(judged: JudgedFamily, release: Release) -> ReleaseStanding:
    for standing in judged.standings:
        if standing.release == release:
            return standing
    raise BadInput(f"{release} is not a supported release of the product of bug {judged.lead.id}")


def queued_for(tx: Transaction, standing: ReleaseStanding) -> Filing | None:
    """A filing for any failure that the clone would be for."""
    failures = _failures(tx, standing)
    return next((each for each in queued_filings(tx) if each.failure in failures), None)


def objection_to_clone(service: Service, judged: JudgedFamily, release: Release) -> str | None:
    standing, site = standing_in(judged, release), service.site_of(judged.lead.id)
    objection = objection_to_cloning(judged.family, judged.unreadable_bugs, standing, site.title)
    if not objection and (present := service.site_for(release)) is not site:
        return f"its bugs are now in {present.title}, so file one for its failure"
    return objection


def clone_neighbours(service: Service, judged: JudgedFamily, release: Release) -> Neighbours:
    """Raises Conflict unless the release needs a clone."""
    if objection := objection_to_clone(service, judged, release):
        raise Conflict(f"no clone is filed for {release}: {objection}")
    config = service.config
    placed = [
        (target, bug)
        for bug in judged.family.members
        if (bug.product, bug.component) == (judged.lead.product, judged.lead.component)
        and bug.id not in judged.split_off
        for target in config.releases_named(bug.filed_in, bug.targets)
    ]
    found = neighbours(release, placed, judged.lead, config.succession)
    if found.original.restricted:
        advice = f"clone it in {service.site_for(release).title}, which keeps its groups"
        raise Conflict(f"bug {found.original.id} is restricted: {advice}")
    if ban := service.site_of(found.original.id).clone_ban(found.original):
        raise Conflict(f"no clone is filed for {release}: bug {found.original.id} {ban}")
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
    near, standing = clone_neighbours(service, judged, release), standing_in(judged, release)
    proposed = () if request.force else proposed_in(service, tx, release)
    if objection := objection_to_doubling([each.link for each in standing.results], proposed):
        raise MayBeFiled(f"no clone is filed for {release}", objection)
    original, site = near.original, service.site_for(release)
    choices = mirrored_product(tx, site, original.product).choices
    assert choices
    target = target_for(release, choices.targets, shipped=has_shipped(tx, release))
    if target is None:
        raise BadInput(f"{original.product} has no target for {release.line} in {site.title}")
    red = [result for result in standing.results if result.fails]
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
        description=clone_description(
            site.clone_header(original.id), description, release, evidence
        ),
        version=_version(site, original, choices.versions, release),
        target=target,
        severity=original.severity or None,
        keywords=tuple(k for k in original.keywords if k != REOPENED),
        depends_on=near.depends_on,
        blocks=near.blocks,
        further_fields=site.settings.new_bug_fields,
    )
    first_bad = red[0].first_bad
    return Draft(
        _failures(tx, standing)[0], first_bad.name if first_bad else "", clone, tracker=site.name
    )


def redraft_bug_or_clone(service: Service, tx: Transaction, filing: Filing) -> Draft:
    if original := original_of(service, filing):
        return _draft_clone_again(service, tx, filing, original)
    return draft_again(service, tx, filing)


def _draft_clone_again(service: Service, tx: Transaction, filing: Filing, original: BugId) -> Draft:
    """The same text under the original's present fields, unless the gap has closed since."""
    failure = list_failures(tx, FailureFilter(id=filing.failure)).get(filing.failure)
    judged = FamilyJudge(service, tx, SERVICE).families_of([original])[0]
    try:
        if failure is None:
            raise Conflict("the check no longer finds the fault")
        if objection_to_clone(service, judged, failure.release):
            raise Conflict("the backport is no longer missing")  # Saying why could tell of a bug.
        if clone_neighbours(service, judged, failure.release).original.id != original:
            raise Conflict("its family has changed")
        request = filing.request or FilingRequest()
        clone = draft_clone(service, tx, judged, failure.release, "", request).new_bug
    except (BadInput, Conflict) as error:
        return Draft(filing.failure, objection=str(error), is_needed=False)
    assert clone
    clone = replace(clone, description=filing.new_bug.description)
    return Draft(filing.failure, filing.first_bad, clone, tracker=filing.tracker)


def _failures(tx: Transaction, standing: ReleaseStanding) -> list[int]:
    subjects = (subject_of(result.link) for result in standing.results if result.fails)
    wanted = (FailureFilter(release=standing.release, **each._asdict()) for each in subjects)
    return list(dict.fromkeys(found for each in wanted for found in list_failures(tx, each)))


def _version(site: Site, original: Bug, offered: Sequence[str], release: Release) -> str:
    """The clone's version: the original's if the tracker offers it, or else its release's.

    The original's comes first, since the failing build of a verification may be of that release.
    """
    own = (each for each in offered if Release.of(release.product, each) == release)
    version = next((each for each in (*original.versions, *own) if each in offered), None)
    if version is None:
        raise BadInput(f"{original.product} has no version for {release.line} in {site.title}")
    return version


# A clone is queued as any new bug is, so this one writer files both.
WRITERS: dict[MessageType, Writer] = {
    MessageType.FILE_BUG: partial(write_filing, redraft=redraft_bug_or_clone),
    MessageType.DISOWN_BUG: write_disowning,
}
