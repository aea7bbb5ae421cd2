"""Gathering what the policy needs, for many families at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass, replace
from itertools import product

from crdtrack.backports.policy import (
    LinkResult,
    ReleaseStanding,
    helpful_outsiders,
    is_gap,
    judge_release,
    plainly_fails,
    plainly_passes,
    presume_backport,
    read_absence,
    read_link,
    read_plain_pass,
    still_answering,
)
from crdtrack.backports.store import declines_of
from crdtrack.bugs.evidence import gather_related_bugs, links_by_bug, present_paths
from crdtrack.bugs.policy.families import Family, RelatedBugs
from crdtrack.bugs.policy.outcomes import ReleaseEvidence, subject_of
from crdtrack.bugs.store.links import links_on
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.db.database import Transaction
from crdtrack.history.evidence import histories_by_release, stream_histories
from crdtrack.history.store.failures import failed_variants, first_bad_builds, open_subjects
from crdtrack.history.store.results import crd_owners, failing_in, load_results_of_builds
from crdtrack.history.store.runs import holders_of
from crdtrack.model.bugs import Bug, BugId, Fault, Link
from crdtrack.model.builds import Build
from crdtrack.model.history import PRESENCE, Run, StreamHistory, Subject
from crdtrack.model.people import Actor
from crdtrack.model.releases import Release
from crdtrack.service import Service


def supported_releases(service: Service) -> list[Release]:
    """Oldest first."""
    config = service.config
    return config.backports.supported(
        config.succession.in_order(config.releases), service.now().date()
    )


@dataclass(frozen=True)
class JudgedFamily:
    family: Family
    lead: Bug
    """The family goes by its number: the first member that was linked itself, if any was."""
    links: Sequence[Link]
    unreadable_bugs: Sequence[BugId]
    standings: Sequence[ReleaseStanding]
    """Oldest release first."""
    gaps: Sequence[ReleaseStanding]
    split_off: Collection[BugId]
    """The members that are for other work."""

    def assignees(self, standing: ReleaseStanding) -> list[str]:
        """The assignees of the release's bugs or, if it has none, of the family's lead bug."""
        return sorted({bug.assignee for bug in standing.bugs or [self.lead] if bug.assignee})


class FamilyJudge:
    """For one transaction. Nothing that it gives comes from a bug that the reader may not see."""

    def __init__(self, service: Service, tx: Transaction, reader: Actor) -> None:
        self.service, self.tx, self.reader = service, tx, reader
        self._linked: dict[Subject, list[tuple[Bug, Link]]] = {}

    def bugs_with_failing_links(self) -> set[BugId]:
        """Only their families can have a gap."""
        linked = self.linked_to(self.failing_subjects())
        return {link.bug for link in still_answering(self.service, linked)}

    def failing_subjects(self) -> set[Subject]:
        failing = failing_in(self.tx, self._newest_builds())
        subjects = {each.subject for found in failing.values() for each in found}
        # A CRD that has left has no result in any build.
        return subjects | {each for _, each in open_subjects(self.tx) if each.check == PRESENCE}

    def crds_of(self, operator: str) -> set[str]:
        owners = crd_owners(self.tx, [build.id for build in self._newest_builds()])
        return {crd for crd, owner in owners if owner == operator}

    def families_of(self, bug_ids: Collection[BugId]) -> list[JudgedFamily]:
        """By the number of their lead."""
        relatives = self.relatives(bug_ids)
        seen = (
            i for i in bug_ids if i in relatives.bugs and self.reader.may_see(relatives.bugs[i])
        )
        return sorted(
            self.judge(relatives, relatives.families(seen)), key=lambda each: each.lead.id
        )

    def relatives(self, bug_ids: Collection[BugId]) -> RelatedBugs:
        return gather_related_bugs(self.service, self.tx, bug_ids, self.reader)

    def judge(self, relatives: RelatedBugs, families: Sequence[Family]) -> list[JudgedFamily]:
        return (
            list(map(_FamilyEvidence(self, relatives, families).judge, families))
            if families
            else []
        )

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


class _FamilyEvidence:
    """Reads the evidence on several families at once."""

    def __init__(
        self, judge: FamilyJudge, relatives: RelatedBugs, families: Sequence[Family]
    ) -> None:
        service, tx, reader = judge.service, judge.tx, judge.reader
        self._relatives, self._stages = relatives, service
        self._releases, self._config = supported_releases(service), service.config
        self._links = links_by_bug(tx, [i for i, b in relatives.bugs.items() if reader.may_see(b)])
        seen = [bug.id for family in families for bug in family.members if reader.may_see(bug)]
        self._declines = {(each.bug, each.release): each for each in declines_of(tx, seen)}
        self._faults = {family.first: self._faults_of(family) for family in families}
        self._split_off = {
            family.first: relatives.split_off([b for b in family.members if b.id in self._links])
            for family in families
        }
        faults = {fault for each in self._faults.values() for fault in each}
        self._link_results = LinkResults(service, tx, self._releases, faults)

        unsettled = (f for f in families if any(self._needs_others(f, r) for r in self._for(f)))
        subjects = {subject_of(fault) for f in unsettled for fault in self._faults[f.first]}
        linked = judge.linked_to(subjects)
        self._answering = {(link.bug, link.fault) for link in still_answering(service, linked)}
        self._linked = defaultdict(list)
        for bug, link in linked:
            targets = () if bug.duplicate_of else bug.targets
            for release in service.config.releases_named(bug.filed_in, targets):
                self._linked[release, link.crd].append((bug, link))

    def judge(self, family: Family) -> JudgedFamily:
        links = self._links_of(family)
        standings = [self._stand(family, release) for release in self._for(family)]
        fixed = any(standing.state.is_fixed for standing in standings)
        fixed = fixed or any(map(self._is_fixed, family.members))
        return JudgedFamily(
            family=family,
            lead=self._relatives.bugs[links[0].bug] if links else family.members[0],
            links=list(self._faults[family.first].values()),
            unreadable_bugs=self._relatives.unreadable_bugs(family),
            split_off=self._split_off[family.first],
            standings=standings,
            gaps=[
                standing
                for standing in standings
                if is_gap(standing, fixed_somewhere=fixed) and self._answers_for(family, standing)
            ],
        )

    def _links_of(self, family: Family) -> list[Link]:
        """Those that were not inherited come first."""
        links = (link for bug in family.members for link in self._links.get(bug.id, ()))
        return sorted(links, key=lambda link: link.via is not None)

    def _faults_of(self, family: Family) -> dict[Fault, Link]:
        """Each with the first link that has it."""
        first = {k.fault: k for k in reversed(self._links_of(family))}
        return {fault: first[fault] for fault in sorted(first, key=str)}

    def _for(self, family: Family) -> list[Release]:
        places = {bug.filed_in for bug in family.members}
        products = {product for each in places for product in self._config.products_at(each)}
        return [each for each in self._releases if each.product in products]

    def _own_bugs(self, family: Family, release: Release) -> list[Bug]:
        targeting = self._relatives.targeting(family, release)
        bugs = [bug for bug in targeting if bug.id not in self._split_off[family.first]]
        return [bug for bug in bugs if bug.id in self._links] or bugs

    def _read(self, family: Family, release: Release, *, has_open_bug: bool) -> list[LinkResult]:
        faults = self._faults[family.first]
        return [
            self._link_results.read(release, each, has_open_bug=has_open_bug) for each in faults
        ]

    def _needs_others(self, family: Family, release: Release) -> bool:
        """Whether bugs of other families could decide the release's state."""
        results = self._read(family, release, has_open_bug=False)
        return any(each.fails for each in results) or not self._own_bugs(family, release)

    def _stand(self, family: Family, release: Release) -> ReleaseStanding:
        relatives, bugs = self._relatives, self._own_bugs(family, release)
        results = self._read(family, release, has_open_bug=False)
        if not bugs or any(result.fails for result in results):
            linked = (
                (bug, link)
                for crd in {result.link.crd for result in results}
                for bug, link in self._linked.get((release, crd), ())
                if bug.id not in family.ids
            )
            bugs += helpful_outsiders(self._stages, results, linked)
        if any(bug.status and not bug.resolution for bug in bugs):
            results = self._read(family, release, has_open_bug=True)
        declines = (self._declines.get((bug_id, release)) for bug_id in family.ids)
        decline = next(filter(None, declines), None) if self._declines else None
        unreadable_bugs = relatives.unreadable_bugs_for(family, release)
        standing = judge_release(release, self._stages, results, bugs, unreadable_bugs, decline)
        if not (dependents := relatives.dependents(family, release)):
            return standing
        unlinked = (bug for bug in dependents if bug.id not in self._links)
        likely = (bug for bug in unlinked if relatives.looks_like_backport(family, bug))
        standing = presume_backport(self._stages, standing, likely)
        return replace(standing, dependents=dependents)

    def _is_fixed(self, bug: Bug) -> bool:
        """In a release that is no longer, or was never, tracked."""
        stage = self._stages.stage(bug)
        is_judged = any(release in self._releases for release in self._relatives.releases(bug))
        return not is_judged and (stage.is_verified or stage.is_closed_as_fixed)

    def _answers_for(self, family: Family, standing: ReleaseStanding) -> bool:
        """Whether the gap is this family's. It is not if other families' bugs cover the fault."""
        if standing.bugs and all(self._is_outsider(family, bug) for bug in standing.bugs):
            return False
        failing = (result.link for result in standing.results if result.fails)
        return any((i, fault) in self._answering for fault in failing for i in family.ids)

    def _is_outsider(self, family: Family, bug: Bug) -> bool:
        is_presumed = bug.id in self._relatives.bugs and bug.id not in self._links
        return bug.id not in family.ids and not is_presumed


class LinkResults:
    """Most links plainly pass or fail in the newest builds. History is read only for the others."""

    def __init__(
        self,
        service: Service,
        tx: Transaction,
        releases: Sequence[Release],
        links: Collection[Fault],
    ) -> None:
        subjects = set(map(subject_of, links))
        newest = _newest_results(service, tx, releases, subjects)
        failed = failed_variants(tx, subjects)
        self._plain: dict[tuple[Release, Fault], LinkResult] = {}
        wanted: dict[Release, set[Subject]] = defaultdict(set)
        doubted = set()
        for (release, evidence), link in product(_with_paths(tx, newest, links).items(), links):
            if plainly_passes(evidence, link, failed.get((release, subject_of(link)), ())):
                self._plain[release, link] = read_plain_pass(evidence, link)
            elif plainly_fails(evidence, link):
                self._plain[release, link] = read_link(evidence, link)
            else:
                wanted[release].add(subject_of(link))
                doubted.add(link)
        self._whole = _with_paths(tx, histories_by_release(service, tx, wanted), doubted)
        self._holders = holders_of(tx, {link.crd for link in doubted})
        self._known: dict[tuple[Release, Fault, bool], LinkResult] = {}

    def read(self, release: Release, link: Fault, *, has_open_bug: bool) -> LinkResult:
        key = release, link, has_open_bug
        if found := self._plain.get((release, link)) or self._known.get(key):
            return found
        evidence = self._whole[release]
        absent = read_absence(evidence, release, link, self._holders[link.crd])
        self._known[key] = absent or read_link(evidence, link, has_open_bug=has_open_bug)
        return self._known[key]


def _newest_results(
    service: Service, tx: Transaction, releases: Sequence[Release], subjects: Collection[Subject]
) -> dict[Release, list[StreamHistory]]:
    """Each stream with one run for a subject: its newest eligible build, or its open failure."""
    streams = histories_by_release(service, tx, dict.fromkeys(releases, ()))
    heads = (stream.newest_eligible for each in streams.values() for stream in each)
    results_by_build = load_results_of_builds(tx, (build.id for build in heads if build), subjects)
    began = first_bad_builds(tx, subjects)

    def with_results(stream: StreamHistory) -> StreamHistory:
        if not (head := stream.newest_eligible):
            return stream
        since = began.get(stream.stream.id, {}) if head == stream.newest else {}
        runs = {
            subject: (Run(since.get(subject, head), head, results),)
            for subject, results in results_by_build[head.id].items()
        }
        return replace(stream, runs=runs)

    return {release: list(map(with_results, each)) for release, each in streams.items()}


def _with_paths(
    tx: Transaction,
    streams: dict[Release, list[StreamHistory]],
    links: Collection[Fault],
) -> dict[Release, ReleaseEvidence]:
    paths = present_paths(tx, links, [stream for each in streams.values() for stream in each])
    return {
        release: ReleaseEvidence(streams=each, paths=paths) for release, each in streams.items()
    }
