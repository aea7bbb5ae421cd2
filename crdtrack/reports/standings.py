"""Gathering what `policy.backports` needs, for many families at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.history import Subject
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.policy import backports
from crdtrack.policy.backports import Reading, Standing
from crdtrack.policy.families import Family, Kinship
from crdtrack.policy.links import subject_of
from crdtrack.reports.evidence import stream_histories
from crdtrack.reports.families import gather_kinship, links_by_bug, supported_releases
from crdtrack.reports.readings import Readings
from crdtrack.service import Service
from crdtrack.store.backports import declines_of
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.links import links_on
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


def bugs_with_failing_links(service: Service, tx: Transaction, reader: Actor) -> set[int]:
    """Only their families can have a gap."""
    streams = stream_histories(service, tx, supported_releases(service), ())
    failing = failing_in(tx, filter(None, (stream.newest_eligible for stream in streams)))
    linked = _linked_bugs(
        tx, reader, {each.subject for found in failing.values() for each in found}
    )
    return {link.bug for link in backports.still_answering(service.config.workflow, linked)}


def judge_families(
    service: Service, tx: Transaction, reader: Actor, bug_ids: Collection[int]
) -> list[JudgedFamily]:
    """By the number of their lead. Nothing in them comes from a bug that `reader` may not see."""
    kinship = gather_kinship(service, tx, bug_ids, reader)
    seen = (i for i in bug_ids if i in kinship.bugs and reader.may_see(kinship.bugs[i]))
    judged = judge_each(service, tx, reader, kinship, kinship.families(seen))
    return sorted(judged, key=lambda each: each.lead.id)


def judge_each(
    service: Service, tx: Transaction, reader: Actor, kinship: Kinship, families: Sequence[Family]
) -> list[JudgedFamily]:
    """`kinship` must have been gathered for the same reader."""
    if not families:
        return []
    return list(map(_Survey(service, tx, reader, kinship, families).judge, families))


def _linked_bugs(
    tx: Transaction, reader: Actor, subjects: Collection[Subject]
) -> list[tuple[Bug, Link]]:
    links = links_on(tx, subjects)
    bugs = load_bugs(tx, {link.bug for link in links})
    pairs = ((bugs[link.bug].bug, link) for link in links)
    return [(bug, link) for bug, link in pairs if reader.may_see(bug)]


class _Survey:
    """Reads all that some families need at once. A fault is a link without its bug."""

    def __init__(
        self,
        service: Service,
        tx: Transaction,
        reader: Actor,
        kinship: Kinship,
        families: Sequence[Family],
    ) -> None:
        self._kinship, self._workflow = kinship, service.config.workflow
        self._releases, self._products = (
            supported_releases(service),
            service.config.bugzilla_products,
        )
        self._links = links_by_bug(tx, [i for i, b in kinship.bugs.items() if reader.may_see(b)])
        seen = [bug.id for family in families for bug in family.members if reader.may_see(bug)]
        self._declines = {(each.bug, each.release): each for each in declines_of(tx, seen)}
        self._faults = {family.first: self._faults_of(family) for family in families}
        self._split_off = {
            family.first: kinship.split_off([b for b in family.members if b.id in self._links])
            for family in families
        }
        faults = {fault for each in self._faults.values() for fault in each}
        self._readings = Readings(service, tx, self._releases, faults)

        unsettled = (f for f in families if any(self._needs_others(f, r) for r in self._for(f)))
        subjects = {subject_of(fault) for f in unsettled for fault in self._faults[f.first]}
        linked = _linked_bugs(tx, reader, subjects)
        self._answering = backports.still_answering(self._workflow, linked)
        self._linked = defaultdict(list)
        for bug, link in linked:
            targets = () if bug.duplicate_of else bug.targets
            for release in service.config.releases_named(bug.product, targets):
                self._linked[release, link.crd].append((bug, link))

    def judge(self, family: Family) -> JudgedFamily:
        links = self._links_of(family)
        standings = [self._stand(family, release) for release in self._for(family)]
        fixed = any(standing.state.is_fixed for standing in standings)
        fixed = fixed or any(map(self._is_fixed, family.members))
        return JudgedFamily(
            family=family,
            lead=self._kinship.bugs[links[0].bug] if links else family.members[0],
            links=list(self._faults[family.first].values()),
            strangers=self._kinship.strangers(family),
            split_off=self._split_off[family.first],
            standings=standings,
            gaps=[
                standing
                for standing in standings
                if backports.is_gap(standing, fixed_somewhere=fixed)
                and self._answers_for(family, standing)
            ],
        )

    def _links_of(self, family: Family) -> list[Link]:
        """Those that were not inherited come first."""
        links = (link for bug in family.members for link in self._links.get(bug.id, ()))
        return sorted(links, key=lambda link: link.via is not None)

    def _faults_of(self, family: Family) -> dict[Link, Link]:
        """Each with the first link that has it."""
        first = {Link(0, k.crd, k.check, k.path): k for k in reversed(self._links_of(family))}
        return {fault: first[fault] for fault in sorted(first, key=str)}

    def _for(self, family: Family) -> list[Release]:
        products = {bug.product for bug in family.members}
        return [each for each in self._releases if self._products.get(each.product) in products]

    def _own_bugs(self, family: Family, release: Release) -> list[Bug]:
        targeting = self._kinship.targeting(family, release)
        bugs = [bug for bug in targeting if bug.id not in self._split_off[family.first]]
        return [bug for bug in bugs if bug.id in self._links] or bugs

    def _read(self, family: Family, release: Release, *, has_open_bug: bool) -> list[Reading]:
        faults = self._faults[family.first]
        return [self._readings.read(release, each, has_open_bug=has_open_bug) for each in faults]

    def _needs_others(self, family: Family, release: Release) -> bool:
        """Whether bugs of other families may speak for the release."""
        readings = self._read(family, release, has_open_bug=False)
        return any(each.fails for each in readings) or not self._own_bugs(family, release)

    def _stand(self, family: Family, release: Release) -> Standing:
        kinship, bugs = self._kinship, self._own_bugs(family, release)
        readings = self._read(family, release, has_open_bug=False)
        if not bugs or any(reading.fails for reading in readings):
            linked = (
                (bug, link)
                for crd in {reading.link.crd for reading in readings}
                for bug, link in self._linked.get((release, crd), ())
                if bug.id not in family.ids
            )
            bugs += backports.helpful_outsiders(self._workflow, readings, linked)
        if any(bug.status and not bug.resolution for bug in bugs):
            readings = self._read(family, release, has_open_bug=True)
        declines = (self._declines.get((bug_id, release)) for bug_id in family.ids)
        decline = next(filter(None, declines), None) if self._declines else None
        strangers = kinship.strangers_for(family, release)
        standing = backports.judge_release(
            release, self._workflow, readings, bugs, strangers, decline
        )
        if not (dependents := kinship.dependents(family, release)):
            return standing
        unlinked = (bug for bug in dependents if bug.id not in self._links)
        likely = (bug for bug in unlinked if kinship.looks_like_backport(family, bug))
        standing = backports.presume_backport(self._workflow, standing, likely)
        return replace(standing, dependents=dependents)

    def _is_fixed(self, bug: Bug) -> bool:
        """In a release that is no longer, or was never, tracked."""
        stage = self._workflow.stage(bug)
        is_judged = any(release in self._releases for release in self._kinship.releases(bug))
        return not is_judged and (stage.is_verified or stage.is_closed_as_fixed)

    def _answers_for(self, family: Family, standing: Standing) -> bool:
        """What other families' bugs have taken on is those families' gap."""
        if standing.bugs and all(self._is_outsider(family, bug) for bug in standing.bugs):
            return False
        failing = (reading.link for reading in standing.readings if reading.fails)
        return any(replace(link, bug=i) in self._answering for link in failing for i in family.ids)

    def _is_outsider(self, family: Family, bug: Bug) -> bool:
        is_presumed = bug.id in self._kinship.bugs and bug.id not in self._links
        return bug.id not in family.ids and not is_presumed
