"""Gathering from the store what an advisory's readiness rests on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from crdtrack.advisories.policy.bugs import NextRelease, next_release
from crdtrack.advisories.policy.readiness import choose_candidate
from crdtrack.advisories.policy.values import (
    NEVER,
    Advisory,
    AdvisoryBug,
    AdvisoryEvidence,
    AdvisoryState,
    Fault,
    NearbyBug,
    Waiver,
    faults_in,
    waivers_from_file,
)
from crdtrack.advisories.policy.waivers import BREAKS
from crdtrack.advisories.store import attestations_of, list_advisories, list_waivers
from crdtrack.backports.evidence import FamilyJudge, supported_releases
from crdtrack.backports.policy import BackportState, ReleaseStanding
from crdtrack.bugs.evidence import (
    gather_related_bugs,
    links_by_bug,
    mirrored_product,
    present_paths,
    read_times,
)
from crdtrack.bugs.policy.outcomes import subject_of
from crdtrack.bugs.store.links import links_on, withholders_of
from crdtrack.bugs.store.mirror import load_bugs
from crdtrack.db.database import Transaction
from crdtrack.db.state import unconfirmed_restore
from crdtrack.history.evidence import (
    histories_by_release,
    release_history,
    stream_histories,
    stream_waivers,
)
from crdtrack.history.policy.builds import is_overdue, names_its_place
from crdtrack.history.policy.regressions import ReleaseHistory
from crdtrack.history.policy.runs import skipped_episodes, up_to
from crdtrack.history.store.builds import builds_by_id, list_builds
from crdtrack.history.store.changelogs import load_changelogs
from crdtrack.history.store.failures import failure_states
from crdtrack.history.store.results import crd_owners, failing_in, outcomes_in
from crdtrack.model.bugs import BUGZILLA, Bug, BugAccess, BugId, Link, MirroredBug, Stage
from crdtrack.model.builds import Build, BuildState
from crdtrack.model.errors import NotFound
from crdtrack.model.history import COMPATIBILITY, FIDELITY, PRESENCE, Failure, FailureState, Subject
from crdtrack.model.people import SERVICE
from crdtrack.model.releases import Release
from crdtrack.model.results import Outcome
from crdtrack.model.writes import Action, WriteState
from crdtrack.service import Service
from crdtrack.trackers.base import Site
from crdtrack.verification.evidence import unsettled_writes
from crdtrack.verification.policy.plans import last_move
from crdtrack.verification.store import verifications_of


def gather_advisory_evidence(
    service: Service, tx: Transaction, advisory: Advisory, build: str | None = None
) -> AdvisoryEvidence:
    """From the mirror. `build` names a candidate in place of the advisory's own."""
    release, now, limit = advisory.release, service.now(), service.config.stale_after
    candidate = candidate_of(service, tx, advisory, build)
    is_pinned = bool(advisory.pinned_id and not build)
    clusters = _clusters_running(service, tx, release, candidate) if candidate else []
    read = [each.id for each in (candidate, *clusters) if each]
    newer = next_releases(service, tx, advisory.bugs)
    counted = set(advisory.bugs).union(*(each.bugs for each in newer.values()))
    mirrored = load_bugs(tx, within_reach(service, counted))
    bugs = _entries(service, tx, advisory, mirrored, newer)
    links = [link for entry in bugs for link in entry.links]

    outcomes = [(s, found) for build_id in read for s, found in outcomes_in(tx, build_id).items()]
    subjects = {subject for subject, found in outcomes if found & {Outcome.FAIL, Outcome.ERROR}}
    skipped = {subject for subject, found in outcomes if Outcome.SKIP in found}
    # These can count without a failing result in the candidate.
    failed = failure_states(tx, release)
    subjects |= {s for s in failed if s.check in (FIDELITY, PRESENCE) or s in skipped}
    # The fix of a bug on the same CRD may have brought a break.
    crds = {subject.crd for subject in subjects}
    nearby_links = links_on(tx, [subject for subject in failed if subject.crd in crds])
    subjects |= set(map(subject_of, nearby_links))
    subjects |= set(map(subject_of, links))
    history = release_history(service, tx, release, subjects)
    mirrored_at = mirrored_as_of(service, tx, release, mirrored)
    product = service.config.products.get(release.product)
    return AdvisoryEvidence(
        advisory=advisory,
        history=history,
        candidate=candidate,
        operators={operator for _, operator in crd_owners(tx, read[:1])},
        bugs=bugs,
        waivers=list_waivers(tx, release=release, crds={subject.crd for subject in subjects}),
        paths=present_paths(tx, links, history.streams),
        now=now,
        pinned=bool(build or advisory.pinned_id),
        replacement=_replacement(service, tx, candidate) if is_pinned and candidate else None,
        clusters=clusters,
        tracker_name=product.tracker if product else BUGZILLA,
        tracker=trackers_named(service, release, mirrored),
        mirrored_at=mirrored_at,
        mirror_is_stale=bool(bugs and mirrored_at and is_overdue(mirrored_at, now, limit)),
        restored_at=unconfirmed_restore(tx),
        file_waivers={
            name: waivers_from_file(stream_waivers(service, name), release, subjects)
            for name in (each.stream.name for each in history.streams)
        },
        nearby_bugs=_nearby_bugs(service, tx, history, nearby_links, bugs),
    )


def _nearby_bugs(
    service: Service,
    tx: Transaction,
    history: ReleaseHistory,
    links: Sequence[Link],
    own: Sequence[AdvisoryBug],
) -> list[NearbyBug]:
    """The bugs of these links, and any whose fix was the only change in a breaking build."""
    breaks = {
        run.first.id
        for stream in history.streams
        for subject, runs in stream.runs.items()
        if subject.check in BREAKS
        for run in runs
        if run.fails
    }
    only_changes = {
        build_id: log.commits
        for build_id, log in load_changelogs(tx, breaks).items()
        if log.commits and len({each.pull_request or each for each in log.commits}) == 1
    }
    named = {bug for commits in only_changes.values() for each in commits for bug in each.bugs}
    mirrored = load_bugs(tx, named.union(link.bug for link in links))
    bugs = {each.bug.id: each.bug for each in own} | {
        key: each.bug for key, each in mirrored.items()
    }
    return [
        NearbyBug(
            bug,
            service.stage(bug),
            [link for link in links if link.bug == bug.id],
            [
                build_id
                for build_id, commits in only_changes.items()
                if any(bug.id in c.bugs or c.pull_request in bug.pull_requests for c in commits)
            ],
        )
        for _, bug in sorted(bugs.items())
        if not bug.restricted and service.config.may_be_for(bug, history.release)
    ]


def waivable_faults(service: Service, tx: Transaction, failure: Failure) -> list[Fault]:
    """Also those in pinned candidates, which can have findings that the newest build has not."""
    release, subject = failure.release, failure.subject
    history = release_history(service, tx, release, [subject])
    current = {each.stream for each in failure.streams if each.state is FailureState.OPEN}
    runs, pasts = [], []
    for stream, episode in history.episodes(subject):
        if stream.stream.name in current or not current:
            runs.append(episode.bad[-1])
            pasts.append(stream.runs[subject])
    for build in _pinned_builds(tx, release):
        for stream in (each for each in history.streams if each.stream.name == build.stream):
            pasts.append(up_to(stream.runs.get(subject, ()), build))
            runs += pasts[-1][-1:]
    runs += [episode.bad[-1] for past in pasts for episode in skipped_episodes(past)]
    return [fault for run in runs for fault in faults_in(run)]


def failing_in_pinned(tx: Transaction, release: Release) -> set[Subject]:
    failing = failing_in(tx, _pinned_builds(tx, release))
    return {each.subject for found in failing.values() for each in found}


def _pinned_builds(tx: Transaction, release: Release) -> list[Build]:
    advisories = list_advisories(tx, release=release, state=AdvisoryState.OPEN)
    return list(builds_by_id(tx, [each.pinned_id for each in advisories]).values())


def outlived_waivers(service: Service, tx: Transaction) -> list[Waiver]:
    """The lasting `compatibility` waivers that cover no finding of any stored build."""
    active = list_waivers(tx, check=COMPATIBILITY, active_at=service.now())
    lasting = [waiver for waiver in active if waiver.expires_at == NEVER]
    subjects = defaultdict(set)
    for waiver in lasting:
        subjects[waiver.release].add(waiver.subject)
    histories = histories_by_release(service, tx, subjects) if lasting else {}
    return [
        waiver
        for waiver in lasting
        if not any(
            waiver.scopes_for(finding)
            for stream in histories[waiver.release]
            for run in stream.runs.get(waiver.subject, ())
            for result in run.results
            for finding in result.judgement.findings
        )
    ]


def bugs_that_count(service: Service, tx: Transaction, advisory: Advisory) -> set[BugId]:
    """Its own, and those that its backports wait for."""
    newer = next_releases(service, tx, advisory.bugs)
    return set(advisory.bugs).union(*(each.bugs for each in newer.values()))


def within_reach(service: Service, bug_ids: Iterable[BugId]) -> set[BugId]:
    """The bugs whose tracker is in the config. An import can bring others."""
    return {each for each in bug_ids if service.site_of(each).is_configured}


def named_build(service: Service, tx: Transaction, release: Release, name: str) -> Build:
    named = list_builds(tx, release=release, name=name)
    clusters = {stream.name for stream in service.config.streams if stream.of_clusters}
    if not named:
        raise NotFound(f"{release} has no build named {name}")
    return max(named, key=lambda build: (build.stream not in clusters, build.position))


def candidate_of(
    service: Service, tx: Transaction, advisory: Advisory, name: str | None = None
) -> Build | None:
    if name is not None:
        return named_build(service, tx, advisory.release, name)
    if advisory.pinned_id:
        return builds_by_id(tx, [advisory.pinned_id])[advisory.pinned_id]
    return choose_candidate(stream_histories(service, tx, [advisory.release], ()))


def _replacement(service: Service, tx: Transaction, pinned: Build) -> Build | None:
    """The other image that now has the pinned build's name, if there is one.

    Floating tags and clusters are expected to change, so they have none.
    """
    settings = service.config.stream(str(pinned.stream))
    if not (settings and names_its_place(pinned.name)) or settings.of_clusters:
        return None
    named = list_builds(tx, stream=pinned.stream, name=pinned.name)
    newest = max(named, key=lambda build: build.position)
    return newest if newest.digest != pinned.digest else None


def _clusters_running(
    service: Service, tx: Transaction, release: Release, candidate: Build
) -> list[Build]:
    """For each other stream of clusters, its last reading at the candidate's version."""
    wanted = {s.name for s in service.config.streams if s.of_clusters} - {candidate.stream}
    if not wanted:
        return []
    named = list_builds(tx, release=release, name=candidate.version or candidate.name)
    last = {b.stream: b for b in sorted(named, key=lambda b: b.position) if b.stream in wanted}
    return [build for build in last.values() if build.state is BuildState.SCANNED]


def _entries(
    service: Service,
    tx: Transaction,
    advisory: Advisory,
    mirrored: Mapping[BugId, MirroredBug],
    newer: Mapping[BugId, NextRelease],
) -> list[AdvisoryBug]:
    config, attested = service.config, attestations_of(tx, advisory.id)
    links, verifications = links_by_bug(tx, advisory.bugs), verifications_of(tx, mirrored)
    by_bug = defaultdict(list)
    for each in verifications:
        by_bug[each.plan.bug].append(each)
    unsettled = unsettled_writes(tx, verifications)
    withholders = withholders_of(tx, advisory.bugs)

    def entry(bug_id: BugId) -> AdvisoryBug:
        bug = mirrored[bug_id].bug if bug_id in mirrored else Bug(bug_id, BugAccess.UNREADABLE)
        last, site, stage = last_move(by_bug[bug.id]), service.site_of(bug.id), service.stage(bug)
        went_out = advisory.state is AdvisoryState.SHIPPED and stage is Stage.CLOSED_FIXED
        return AdvisoryBug(
            bug=bug,
            stage=Stage.SHIPPED if went_out else stage,
            targets=config.releases_named(bug.filed_in, bug.targets),
            links=links.get(bug.id, []),
            unsettled=unsettled.get(bug.id),
            withholders=withholders.get(bug.id, ()),
            verified_by_us=bool(
                last
                and last.plan.action is Action.VERIFY
                and last.state in (WriteState.QUEUED, WriteState.WRITTEN)
            ),
            is_flaw=bug.product in config.errata.flaw_products,
            missing_section=None if site.is_configured else site.name,
            attestation=attested.get(bug.id),
        )

    standings = _newer_releases(service, tx, advisory.release, newer, links)
    unlinked = [mirrored[i].bug for i in advisory.bugs if i in mirrored and i not in links]
    originals = _contradicted_backports(service, tx, advisory.release, unlinked)

    def with_newer(bug: BugId) -> AdvisoryBug:
        awaited, later = newer.get(bug, NextRelease([], [])), standings.get(bug, ())
        return replace(
            entry(bug),
            next_release=list(map(entry, awaited.bugs)),
            skipped=[each for each in later if each.release in awaited.skipped],
            newer=[each for each in later if each.release not in awaited.skipped],
            may_backport=originals.get(bug, ()),
        )

    return list(map(with_newer, advisory.bugs))


def _newer_releases(
    service: Service,
    tx: Transaction,
    release: Release,
    newer: Mapping[BugId, NextRelease],
    linked: Collection[BugId],
) -> dict[BugId, list[ReleaseStanding]]:
    """How each bug's fix stands in the releases that this one is upgraded to."""
    later = service.config.succession.newer(release, supported_releases(service))
    asked = {*linked, *(bug for bug, each in newer.items() if each.skipped)} if later else set()
    return {
        bug: [each for each in judged.standings if each.release in later]
        for judged in (FamilyJudge(service, tx, SERVICE).families_of(asked) if asked else ())
        for bug in asked.intersection(judged.family.ids)
    }


def _contradicted_backports(
    service: Service, tx: Transaction, release: Release, unlinked: Collection[Bug]
) -> dict[BugId, list[BugId]]:
    """For each unlinked bug, the originals that it seems to backport and that still fail here.

    Such a bug inherits no link, since only its dependency ties it to the original.
    """
    awaited, found = {each for bug in unlinked for each in bug.depends_on}, defaultdict(list)
    for judged in FamilyJudge(service, tx, SERVICE).families_of(awaited) if awaited else ():
        for standing in judged.standings:
            if standing.release == release and standing.state is BackportState.CONTRADICTED:
                for bug in {each.id for each in unlinked} & {each.id for each in standing.bugs}:
                    found[bug].append(judged.lead.id)
    return found


def trackers_named(service: Service, release: Release, bug_ids: Iterable[BugId]) -> str:
    """Those of the release and of these bugs, for a sentence."""
    titles = {site.title for site, _ in service.by_site(bug_ids)}
    if release.product in service.config.products:
        titles.add(service.site_for(release).title)
    return " or ".join(sorted(titles)) or "The tracker"


def mirrored_as_of(
    service: Service, tx: Transaction, release: Release, bugs: Mapping[BugId, MirroredBug]
) -> datetime | None:
    """A bug is as recent as its own last reading, or as its tracker's last search for changes."""
    product = service.config.products.get(release.product)

    def as_of(site: Site, its_bugs: Iterable[BugId]) -> datetime | None:
        oldest = min((bugs[each].read_at for each in its_bugs), default=None)
        if product and product.tracker == site.name:
            searched = mirrored_product(tx, site, product.name).read_at
        else:
            searched = min(filter(None, read_times(tx, site)), default=None)
        return max(filter(None, (oldest, searched)), default=None)

    if not bugs:
        return as_of(service.sites[product.tracker], ()) if product else None
    return min(filter(None, (as_of(*each) for each in service.by_site(bugs))))


def next_releases(
    service: Service, tx: Transaction, bug_ids: Collection[BugId]
) -> dict[BugId, NextRelease]:
    """For each backport among these bugs, its fix in the next release, mirrored or not."""
    relatives = gather_related_bugs(service, tx, bug_ids)
    links, tracked = links_by_bug(tx, relatives.bugs), supported_releases(service)
    bugs = (relatives.bugs[each] for each in bug_ids if each in relatives.bugs)
    found = {bug.id: next_release(relatives, bug, tracked, links) for bug in bugs}
    return {bug_id: each for bug_id, each in found.items() if each.bugs or each.skipped}
