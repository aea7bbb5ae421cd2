"""Which families a filter could admit.

Judging a family is costly, and a filter that matches few would have all of history judged. Each
function here gives bugs of every family that can match, and perhaps of others. None stands for all.
"""

from collections.abc import Collection, Iterable

from crdtrack.backports.evidence import FamilyJudge, LinkResults, supported_releases
from crdtrack.backports.policy import BackportState
from crdtrack.backports.store import bugs_with_declines
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.bugs.store import mirror
from crdtrack.bugs.store.links import links_of, links_on, with_relatives
from crdtrack.model.bugs import BugId, BugTarget, Workflow
from crdtrack.model.releases import Release

_FEW = 200
"""Among more bugs than this, a page soon fills without a shortlist."""
_LONGEST = 5000


def shortlist(
    judge: FamilyJudge, release: Release | None, state: BackportState | None
) -> set[BugId] | None:
    """Whole families. A state that takes a failure or an unclosed bug is not narrowed here."""
    releases = [each for each in supported_releases(judge.service) if release in (None, each)]
    if not releases:
        return set()
    if judge.service.config.former_place:
        return None  # The queries below know one place for each product.
    match state:
        case BackportState.SHIPPED:
            found = _with_a_fix(judge, releases)
        case BackportState.WONT_FIX:
            declined = _spoken_for(judge, _closed_unfixed(judge))
            found = _not_passing(judge, releases, {*declined, *bugs_with_declines(judge.tx)})
        case BackportState.UNAFFECTED:
            found = _perhaps_without_a_bug(judge, releases)
        case BackportState.UNKNOWN:
            found = _not_passing(judge, releases, _perhaps_without_a_bug(judge, releases))
            found |= {*mirror.unreadable_relatives(judge.tx), *_failing_beside_unreadable(judge)}
        case _:
            found = _of_product(judge, release.product) if release else None
    return None if found is None or len(found) > _LONGEST else with_relatives(judge.tx, found)


def _of_product(judge: FamilyJudge, product: str) -> set[BugId] | None:
    """The bugs that may be the product's, unreadable ones included. None if there are many."""
    targets = mirror.targets_in_use(judge.tx, judge.service.config.products.get(product))
    found = mirror.bugs_targeting(judge.tx, targets, None, _FEW)
    return {*found, *mirror.unreadable_relatives(judge.tx)} if len(found) < _FEW else None


def _with_a_fix(judge: FamilyJudge, releases: Collection[Release]) -> set[BugId] | None:
    targets = {
        target
        for product in {each.product for each in releases}
        for target, named in _targets(judge, product, releases).items()
        if named
    }
    fixed = {name for site in judge.service.sites.values() for name in _fixed(site.workflow)}
    found = mirror.bugs_targeting(judge.tx, targets, fixed, _FEW)
    return _spoken_for(judge, found) if len(found) < _FEW else None


def _perhaps_without_a_bug(judge: FamilyJudge, releases: Collection[Release]) -> set[BugId]:
    """A release has a bug if each link has a fixed one there, whether of the family or not.

    That fails only if the family's own was declined, or if its product is not its links' bugs'.
    """
    service, tx, subjects = judge.service, judge.tx, set()
    for name in {each.product for each in releases} & service.config.products.keys():
        own = [each for each in releases if each.product == name]
        targets = _targets(judge, name, own)
        subjects |= mirror.partly_fixed_subjects(
            tx,
            {target: own.index(named[0]) if named else None for target, named in targets.items()},
            len(own),
            _fixed(service.site_for(own[0]).workflow),
            with_restricted=judge.reader.sees_restricted,
        )
    linked = (link.bug for link in links_on(tx, subjects))
    return {*linked, *_closed_unfixed(judge), *mirror.unreadable_relatives(tx)}


def _not_passing(
    judge: FamilyJudge, releases: list[Release], bug_ids: Iterable[BugId]
) -> set[BugId]:
    """Of the families of these, those with a link that fails or has no verdict somewhere."""
    links = links_of(judge.tx, with_relatives(judge.tx, bug_ids))
    faults = {link.fault for link in links}
    results = LinkResults(judge.service, judge.tx, releases, faults)
    doubted = {
        fault
        for fault in faults
        if any(results.read(r, fault, has_open_bug=False).fails is not False for r in releases)
    }
    return {link.bug for link in links if link.fault in doubted}


def _failing_beside_unreadable(judge: FamilyJudge) -> set[BugId]:
    """The failing families that name an unreadable bug, which may be the missing backport."""
    linked = {bug.id for bug, _ in judge.linked_to(judge.failing_subjects())}
    relatives = judge.relatives(linked)
    return {each.first for each in relatives.families(linked) if relatives.unreadable_bugs(each)}


def _spoken_for(judge: FamilyJudge, bug_ids: Collection[BugId]) -> set[BugId]:
    """These bugs, and others whose state they can decide: blockers, and bugs with their links."""
    tx = judge.tx
    awaited = (i for each in mirror.load_bugs(tx, bug_ids).values() for i in each.bug.depends_on)
    alike = links_on(tx, set(map(subject_of, links_of(tx, bug_ids))))
    return {*bug_ids, *awaited, *(link.bug for link in alike)}


def _closed_unfixed(judge: FamilyJudge) -> list[BugId]:
    """Declined bugs and duplicates."""
    return [
        bug_id
        for site in judge.service.sites.values()
        for bug_id in mirror.closed_otherwise(judge.tx, site.name, _fixed(site.workflow))
    ]


def _targets(
    judge: FamilyJudge, product: str, releases: Collection[Release]
) -> dict[BugTarget, list[Release]]:
    """The product's, each with those of the releases that it names."""
    config = judge.service.config
    return {
        target: [each for each in config.releases_named(*target) if each in releases]
        for target in mirror.targets_in_use(judge.tx, config.products.get(product))
    }


def _fixed(workflow: Workflow) -> tuple[str, ...]:
    return (*workflow.shipped, *workflow.fixed)
