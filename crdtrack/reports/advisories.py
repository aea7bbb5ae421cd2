"""Advisories, their readiness, and waivers."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from crdtrack.model.advisories import Advisory, Readiness, Reason, ReasonType, Waiver
from crdtrack.model.bugs import Bug
from crdtrack.model.builds import Build, BuildState
from crdtrack.model.errors import NotFound
from crdtrack.model.people import Actor
from crdtrack.model.results import Outcome
from crdtrack.model.text import did_you_mean
from crdtrack.policy.links import subject_of
from crdtrack.policy.readiness import AdvisoryBug, Shipment, assess, choose_candidate
from crdtrack.reports.evidence import present_paths, release_history, stream_histories
from crdtrack.reports.updates import unsettled_write
from crdtrack.reports.views import Page, View, one_more, paged
from crdtrack.service import Service
from crdtrack.store import advisories as advisory_store
from crdtrack.store.bugs import load_bugs
from crdtrack.store.builds import list_builds
from crdtrack.store.database import Transaction
from crdtrack.store.links import links_of
from crdtrack.store.results import outcomes_in
from crdtrack.store.verifications import verifications_of


class AdvisoryView(View):
    id: int
    name: str
    product: str
    release: str
    bugs: list[int]

    @classmethod
    def of(cls, advisory: Advisory) -> "AdvisoryView":
        return cls(
            id=advisory.id,
            name=advisory.name,
            product=advisory.release.product,
            release=advisory.release.line,
            bugs=list(advisory.bugs),
        )


class Advisories(Page):
    advisories: list[AdvisoryView]


class WaivedFinding(View):
    rule: str
    path: str


class WaiverView(View):
    id: int
    product: str
    release: str
    crd: str
    check: str
    findings: list[WaivedFinding]
    author: str
    reason: str
    created_at: datetime
    expires_at: datetime

    @classmethod
    def of(cls, waiver: Waiver) -> "WaiverView":
        return cls(
            id=waiver.id,
            product=waiver.release.product,
            release=waiver.release.line,
            crd=waiver.subject.crd,
            check=waiver.subject.check,
            findings=[WaivedFinding(rule=rule, path=path) for rule, path in sorted(waiver.keys)],
            author=waiver.author,
            reason=waiver.reason,
            created_at=waiver.created_at,
            expires_at=waiver.expires_at,
        )


class Waivers(Page):
    waivers: list[WaiverView]


class OldFailure(View):
    crd: str
    check: str


class ReadinessView(View):
    advisory: AdvisoryView
    readiness: Readiness
    build: str | None
    digest: str | None
    reasons: list[Reason]
    waived: list[WaiverView]
    old_failures: list[OldFailure]


def list_advisories(
    service: Service, reader: Actor, *, after: int = 0, limit: int | None = None
) -> Advisories:
    with service.database.read() as tx:
        found = advisory_store.list_advisories(tx, after=after, limit=one_more(limit))
    advisories, cursor = paged(found, limit, lambda advisory: advisory.id)
    return Advisories(advisories=[AdvisoryView.of(each) for each in advisories], next=cursor)


def list_waivers(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    after: int = 0,
    limit: int | None = None,
) -> Waivers:
    with service.database.read() as tx:
        only = service.release(tx, release) if release else None
        found = advisory_store.list_waivers(tx, release=only, after=after, limit=one_more(limit))
    waivers, cursor = paged(found, limit, lambda waiver: waiver.id)
    return Waivers(waivers=[WaiverView.of(waiver) for waiver in waivers], next=cursor)


def find_advisory(service: Service, reader: Actor, name_or_id: str) -> Advisory:
    with service.database.read() as tx:
        if named := advisory_store.list_advisories(tx, name=name_or_id):
            return named[0]
        advisories = advisory_store.list_advisories(tx)
    for advisory in advisories:
        if str(advisory.id) == name_or_id:
            return advisory
    hint = did_you_mean(name_or_id, (advisory.name for advisory in advisories))
    raise NotFound(f"there is no advisory named {name_or_id}{hint}")


def show_readiness(
    service: Service,
    reader: Actor,
    advisory: Advisory,
    build: str | None = None,
    problem: str | None = None,
) -> ReadinessView:
    """From the mirror. `problem` is why an attempt to refresh it has just failed."""
    with service.database.read() as tx:
        shipment = _gather(service, tx, advisory, build, problem)
    assessment, candidate = assess(shipment), shipment.candidate
    bugs = {entry.bug.id: entry.bug for entry in shipment.bugs}
    return ReadinessView(
        advisory=AdvisoryView.of(advisory),
        readiness=assessment.readiness,
        build=candidate.name if candidate else None,
        digest=candidate.digest if candidate else None,
        reasons=_as_seen_by(reader, assessment.reasons, bugs),
        waived=[WaiverView.of(waiver) for waiver in assessment.waived],
        old_failures=[OldFailure(**subject._asdict()) for subject in assessment.tolerated],
    )


def _candidate(
    service: Service, tx: Transaction, advisory: Advisory, name: str | None
) -> Build | None:
    if name is None:
        return choose_candidate(stream_histories(service, tx, [advisory.release], ()))
    named = list_builds(tx, release=advisory.release, name=name)
    clusters = {stream.name for stream in service.config.streams if stream.of_clusters}
    if not named:
        raise NotFound(f"{advisory.release} has no build named {name}")
    return max(named, key=lambda build: (build.stream not in clusters, build.position))


def _clusters_running(
    service: Service, tx: Transaction, advisory: Advisory, candidate: Build
) -> list[Build]:
    """For each other stream of clusters, its last reading at the candidate's version."""
    wanted = {s.name for s in service.config.streams if s.of_clusters} - {candidate.stream}
    named = list_builds(tx, release=advisory.release, name=candidate.version or candidate.name)
    last = {b.stream: b for b in sorted(named, key=lambda b: b.position) if b.stream in wanted}
    return [build for build in last.values() if build.state is BuildState.SCANNED]


def _gather(
    service: Service,
    tx: Transaction,
    advisory: Advisory,
    pinned: str | None,
    problem: str | None,
) -> Shipment:
    links = links_of(tx, advisory.bugs)
    candidate = _candidate(service, tx, advisory, pinned)
    clusters = _clusters_running(service, tx, advisory, candidate) if candidate else []
    outcomes = [outcomes_in(tx, build.id) for build in (candidate, *clusters) if build]
    bad = {Outcome.FAIL, Outcome.ERROR}
    doubtful = {subject for each in outcomes for subject, found in each.items() if found & bad}
    history = release_history(service, tx, advisory.release, doubtful | set(map(subject_of, links)))
    verifications = verifications_of(tx, advisory.bugs)
    bugs = [
        AdvisoryBug(
            bug=each.bug,
            stage=service.config.workflow.stage(each.bug),
            targets=service.config.releases_named(each.bug.product, each.bug.targets),
            links=[link for link in links if link.bug == bug_id],
            problem=problem,
            unsettled=unsettled_write(tx, [v for v in verifications if v.plan.bug == bug_id]),
        )
        for bug_id, each in load_bugs(tx, advisory.bugs).items()
    ]
    return Shipment(
        history=history,
        candidate=candidate,
        has_results=bool(outcomes and outcomes[0]),
        bugs=bugs,
        waivers=advisory_store.list_waivers(tx, release=advisory.release),
        paths=present_paths(tx, links, history.streams),
        pinned=pinned is not None,
        clusters=clusters,
        now=service.now(),
    )


def _as_seen_by(reader: Actor, reasons: Iterable[Reason], bugs: Mapping[int, Bug]) -> list[Reason]:
    seen = (
        reason
        if reason.bug is None or reader.may_see(bugs[reason.bug])
        else Reason(
            ReasonType.RESTRICTED_BUG,
            reason.effect,
            f"Bug {reason.bug} is restricted.",
            "Ask someone who may see it.",
            reason.bug,
        )
        for reason in reasons
    )
    return list(dict.fromkeys(seen))
