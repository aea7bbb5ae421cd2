"""Gathering what the decisions on bugs rest on, for many bugs at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from crdtrack.model.history import StreamHistory, Subject
from crdtrack.model.releases import Release
from crdtrack.model.verifications import CitedBuild, Verification
from crdtrack.policy.cases import Case
from crdtrack.policy.links import runs_of, subject_of
from crdtrack.policy.taking_back import standing_verdict
from crdtrack.reports.evidence import histories_by_release, present_paths, target_release
from crdtrack.reports.families import links_by_bug
from crdtrack.reports.whiteboards import mistyped_tokens
from crdtrack.service import Service
from crdtrack.store.bugs import MirroredBug
from crdtrack.store.builds import unscanned_named
from crdtrack.store.changelogs import builds_with_pulls
from crdtrack.store.database import Transaction
from crdtrack.store.exhibits import exhibits_by_bug
from crdtrack.store.links import withholders_of
from crdtrack.store.verifications import verifications_of


def gather_cases(
    service: Service, tx: Transaction, mirrored: Mapping[int, MirroredBug]
) -> dict[int, Case]:
    """A case's streams may also hold the subjects of the other bugs of its release."""
    links, verifications = links_by_bug(tx, mirrored), defaultdict(list)
    for verification in verifications_of(tx, mirrored):
        verifications[verification.plan.bug].append(verification)
    discarded = discarded_builds(tx, filter(None, map(standing_verdict, verifications.values())))
    tracked, workflow = service.config.releases, service.config.workflow
    cases = {
        bug_id: Case(
            each.bug,
            each.status_by,
            links.get(bug_id, []),
            release if (release := target_release(service, each.bug)) in tracked else None,
            workflow,
            verifications=verifications[bug_id],
            discarded=discarded,
        )
        for bug_id, each in mirrored.items()
    }
    return cases | _with_evidence(service, tx, [case for case in cases.values() if case.release])


def discarded_builds(tx: Transaction, verdicts: Iterable[Verification]) -> dict[CitedBuild, str]:
    cited = {build for each in verdicts for build in each.plan.evidence.cited}
    gone = unscanned_named(tx, {build.name for build in cited})
    return {
        build: gone[key]
        for build in cited
        if (key := (build.stream, build.name, build.digest)) in gone
    }


def _with_evidence(service: Service, tx: Transaction, cases: Collection[Case]) -> dict[int, Case]:
    reported = {case.bug.id: _reported_elsewhere(service, case) for case in cases}
    subjects: dict[Release, set[Subject]] = defaultdict(set)
    for case in cases:
        for release in filter(None, (case.release, *reported[case.bug.id])):
            subjects[release].update(map(subject_of, case.links))
    histories = histories_by_release(service, tx, subjects)

    def streams_of(*releases: Release | None) -> list[StreamHistory]:
        return [stream for release in filter(None, releases) for stream in histories[release]]

    bugs, bug_ids = [case.bug for case in cases], [case.bug.id for case in cases]
    paths = {
        release: present_paths(
            tx,
            [link for c in cases if c.release == release for link in c.links],
            histories[release],
        )
        for release in filter(None, {case.release for case in cases})
    }
    unheard_of = [case.bug for case in cases if _is_unheard_of(case, streams_of(case.release))]
    mistakes = mistyped_tokens(tx, unheard_of)
    exhibits, landed = exhibits_by_bug(tx, bug_ids), builds_with_pulls(tx, bugs)
    withholders = withholders_of(tx, bug_ids)
    return {
        case.bug.id: replace(
            case,
            streams=histories[case.release],
            reported=streams_of(*reported[case.bug.id]),
            exhibits=exhibits[case.bug.id],
            paths=paths[case.release],
            landed=landed[case.bug.id],
            mistakes=mistakes.get(case.bug, ()),
            withholders=withholders.get(case.bug.id, ()),
        )
        for case in cases
        if case.release
    }


def _reported_elsewhere(service: Service, case: Case) -> list[Release]:
    named = service.config.releases_named(case.bug.product, case.bug.versions)
    return [release for release in named if release != case.release]


def _is_unheard_of(case: Case, streams: Collection[StreamHistory]) -> bool:
    return any(not any(runs_of(link, each) for each in streams) for link in case.links)
