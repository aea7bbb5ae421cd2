"""Gathering what `policy.backports` needs, for many families at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.policy import backports
from crdtrack.policy.backports import Reading, Standing
from crdtrack.policy.cases import Case
from crdtrack.policy.families import Family
from crdtrack.policy.links import subject_of
from crdtrack.reports.evidence import present_paths, stream_histories
from crdtrack.reports.families import gather_kinship, links_by_bug, supported_releases
from crdtrack.service import Service
from crdtrack.store.backports import declines_of, links_on
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.holders import holders_of
from crdtrack.store.summaries import failing_in


@dataclass(frozen=True)
class JudgedFamily:
    family: Family
    lead: Bug
    """The family goes by its number: the first member that was linked itself, if any was."""
    links: Sequence[Link]
    strangers: Sequence[int]
    standings: Sequence[Standing]
    """Oldest release first."""
    gaps: Sequence[Standing]
    split_off: Collection[int]
    """The members that are for other work."""

    def assignees(self, standing: Standing) -> list[str]:
        """Until a release has a bug of its own, it falls to whoever has the family's."""
        return sorted({bug.assignee for bug in standing.bugs or [self.lead] if bug.assignee})


def bugs_with_failing_links(service: Service, tx: Transaction) -> set[int]:
    """Only their families can have a gap."""
    streams = stream_histories(service, tx, supported_releases(service), ())
    failing = failing_in(tx, filter(None, (stream.newest_eligible for stream in streams)))
    subjects = {each.subject for found in failing.values() for each in found}
    return {link.bug for link in links_on(tx, subjects)}


def judge_families(
    service: Service, tx: Transaction, reader: Actor, bug_ids: Collection[int]
) -> list[JudgedFamily]:
    """By the number of their lead. Nothing in them comes from a bug that `reader` may not see."""
    survey = _Survey(service, tx, reader, bug_ids)
    return sorted(map(survey.judge, survey.families), key=lambda judged: judged.lead.id)


class _Survey:
    def __init__(
        self, service: Service, tx: Transaction, reader: Actor, bug_ids: Collection[int]
    ) -> None:
        self._service, self._reader, self._workflow = service, reader, service.config.workflow
        self._kinship = gather_kinship(service, tx, bug_ids, reader)
        bugs = self._kinship.bugs
        self.families = self._kinship.families(
            i for i in bug_ids if i in bugs and reader.may_see(bugs[i])
        )
        seen = [b.id for family in self.families for b in family.members if reader.may_see(b)]
        self._links = links_by_bug(tx, [i for i, bug in bugs.items() if reader.may_see(bug)])
        self._declines = {(each.bug, each.release): each for each in declines_of(tx, seen)}

        faults = {replace(link, bug=0) for links in self._links.values() for link in links}
        subjects = set(map(subject_of, faults))
        self._releases = supported_releases(service)
        self._streams = stream_histories(service, tx, self._releases, subjects)
        self._paths = present_paths(tx, faults, self._streams)
        self._holders = holders_of(tx, {fault.crd for fault in faults})
        self._readings: dict[tuple[Release, Link, bool], Reading] = {}
        self._tx, self._subjects = tx, subjects
        self._products = service.config.bugzilla_products

    def judge(self, family: Family) -> JudgedFamily:
        links = [link for bug_id in family.ids for link in self._links.get(bug_id, ())]
        links.sort(key=lambda link: link.via is not None)
        faults = {replace(link, bug=0): link for link in reversed(links)}
        ordered = sorted(faults, key=str)
        split_off = self._kinship.split_off([b for b in family.members if b.id in self._links])
        standings = [self._stand(family, each, ordered, split_off) for each in self._for(family)]
        fixed = any(self._is_fixed(bug) for bug in family.members)
        fixed = fixed or any(standing.state.is_fixed for standing in standings)
        return JudgedFamily(
            family=family,
            lead=self._kinship.bugs[links[0].bug] if links else family.members[0],
            links=[faults[fault] for fault in ordered],
            strangers=self._kinship.strangers(family),
            split_off=split_off,
            standings=standings,
            gaps=[
                standing
                for standing in standings
                if backports.is_gap(standing, fixed_somewhere=fixed)
                # What only other families' bugs answer for is those families' gap.
                and not (standing.bugs and all(self._is_outsider(family, b) for b in standing.bugs))
            ],
        )

    def _is_outsider(self, family: Family, bug: Bug) -> bool:
        is_presumed = bug.id in self._kinship.bugs and bug.id not in self._links
        return bug not in family.members and not is_presumed

    def _is_fixed(self, bug: Bug) -> bool:
        """In a release that is no longer, or was never, tracked."""
        stage = self._workflow.stage(bug)
        is_judged = any(release in self._releases for release in self._kinship.releases(bug))
        return not is_judged and (stage.is_verified or stage.is_closed_as_fixed)

    def _for(self, family: Family) -> list[Release]:
        products = {bug.product for bug in family.members}
        return [each for each in self._releases if self._products.get(each.product) in products]

    def _stand(
        self, family: Family, release: Release, faults: Sequence[Link], split_off: Collection[int]
    ) -> Standing:
        kinship = self._kinship
        readings = [self._read(release, link, has_open_bug=False) for link in faults]
        bugs = [bug for bug in kinship.targeting(family, release) if bug.id not in split_off]
        bugs = [bug for bug in bugs if bug.id in self._links] or bugs
        if not bugs or any(reading.fails for reading in readings):
            linked = (
                (bug, link)
                for crd in {fault.crd for fault in faults}
                for bug, link in self._linked.get((release, crd), ())
                if bug.id not in family.ids
            )
            bugs += backports.helpful_outsiders(self._workflow, readings, linked)
        if any(bug.status and not bug.resolution for bug in bugs):
            readings = [self._read(release, link, has_open_bug=True) for link in faults]
        declines = (self._declines.get((bug_id, release)) for bug_id in family.ids)
        strangers = kinship.strangers_for(family, release)
        standing = backports.judge_release(
            release, self._workflow, readings, bugs, strangers, next(filter(None, declines), None)
        )
        dependents = kinship.dependents(family, release)
        unlinked = (bug for bug in dependents if bug.id not in self._links)
        likely = (bug for bug in unlinked if kinship.looks_like_backport(family, bug))
        standing = backports.presume_backport(self._workflow, standing, likely)
        return replace(standing, dependents=dependents)

    def _read(self, release: Release, link: Link, *, has_open_bug: bool) -> Reading:
        key = release, link, has_open_bug
        if key not in self._readings:
            own = [s for s in self._streams if s.stream.release == release]
            case = Case(
                Bug(0), self._service.now(), [link], release, streams=own, paths=self._paths
            )
            absent = backports.read_absence(case, link, self._holders[link.crd])
            self._readings[key] = absent or backports.read_link(
                case, link, has_open_bug=has_open_bug
            )
        return self._readings[key]

    @cached_property
    def _linked(self) -> dict[tuple[Release, str], list[tuple[Bug, Link]]]:
        """By release and CRD, the bugs of any family that speak for them."""
        links = links_on(self._tx, self._subjects)
        bugs = load_bugs(self._tx, {link.bug for link in links})
        releases_named, found = cache(self._service.config.releases_named), defaultdict(list)
        for link in links:
            bug = bugs[link.bug].bug
            if not bug.duplicate_of and self._reader.may_see(bug):
                for release in releases_named(bug.product, bug.targets):
                    found[release, link.crd].append((bug, link))
        return found
