"""Gathering what `policy.backports` needs, for many families at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass, replace

from crdtrack.model.bugs import Bug, Link
from crdtrack.model.builds import Build
from crdtrack.model.history import PRESENCE, Subject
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
from crdtrack.store.advisories import crd_owners
from crdtrack.store.backports import declines_of
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.failures import open_subjects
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


class FamilyJudge:
    """For one transaction. Nothing that it gives comes from a bug that the reader may not see."""

    def __init__(self, service: Service, tx: Transaction, reader: Actor) -> None:
        self.service, self.tx, self.reader = service, tx, reader
        self._linked: dict[Subject, list[tuple[Bug, Link]]] = {}

    def bugs_with_failing_links(self) -> set[int]:
        """Only their families can have a gap."""
        failing = failing_in(self.tx, self._newest_builds())
        subjects = {each.subject for found in failing.values() for each in found}
        # A CRD that has left has no result in any build.
        subjects |= {each for _, each in open_subjects(self.tx) if each.check == PRESENCE}
        linked = self.linked_to(subjects)
        return {
            link.bug for link in backports.still_answering(self.service.config.workflow, linked)
        }

    def crds_of(self, operator: str) -> set[str]:
        owners = crd_owners(self.tx, [build.id for build in self._newest_builds()])
        return {crd for crd, owner in owners if owner == operator}

    def families_of(self, bug_ids: Collection[int]) -> list[JudgedFamily]:
        """By the number of their lead."""
        kinship = self.kinship(bug_ids)
        seen = (i for i in bug_ids if i in kinship.bugs and self.reader.may_see(kinship.bugs[i]))
        return sorted(self.judge(kinship, kinship.families(seen)), key=lambda each: each.lead.id)

    def kinship(self, bug_ids: Collection[int]) -> Kinship:
        return gather_kinship(self.service, self.tx, bug_ids, self.reader)

    def judge(self, kinship: Kinship, families: Sequence[Family]) -> list[JudgedFamily]:
        return list(map(_Survey(self, kinship, families).judge, families)) if families else []

    def linked_to(self, subjects: Set[Subject]) -> list[tuple[Bug, Link]]:
        """The bugs of any family."""
        if unread := subjects - self._linked.keys():
            self._linked |= {subject: [] for subject in unread}
            links = links_on(self.tx, unread)
            bugs = load_bugs(self.tx, {link.bug for link in links})
            for link in links:
                if self.reader.may_see(bug := bugs[link.bug].bug):
                    self._linked[subject_of(link)].append((bug, link))
        return [pair for subject in sorted(subjects) for pair in self._linked[subject]]

    def _newest_builds(self) -> list[Build]:
        streams = stream_histories(self.service, self.tx, supported_releases(self.service), ())
        return [stream.newest_eligible for stream in streams if stream.newest_eligible]


class _Survey:
    """Reads all that some families need at once. A fault is a link without its bug."""

    def __init__(self, judge: FamilyJudge, kinship: Kinship, families: Sequence[Family]) -> None:
        service, tx, reader = judge.service, judge.tx, judge.reader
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
        linked = judge.linked_to(subjects)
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
