"""Recording events and queueing their webhooks, in the transaction that made them true."""

from collections.abc import Sequence
from typing import Any

from crdtrack.model.bugs import Link
from crdtrack.model.builds import Build
from crdtrack.model.history import Failure, StreamFailure
from crdtrack.model.messages import MessageType
from crdtrack.model.releases import Release
from crdtrack.model.verifications import Disproof, Proof, Retraction, Verification
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.news import News
from crdtrack.reports.changelogs import ChangesView, changes_in
from crdtrack.reports.events.base import Event
from crdtrack.reports.events.bugs import BugFailedQa, BugTakenBack, BugVerified, VerifiedLink
from crdtrack.reports.events.builds import (
    MOST_COMMITS,
    BuildRecovered,
    BuildRegressed,
    NamedFailure,
    RegressedFailure,
)
from crdtrack.reports.events.envelope import seal
from crdtrack.reports.events.parts import brief, link_to
from crdtrack.reports.failures import stream_failure_view
from crdtrack.service import Service
from crdtrack.store import outbox
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction
from crdtrack.store.events import is_recorded, record_event
from crdtrack.store.failures import FailureFilter, list_failures
from crdtrack.store.verifications import verifications_of


def announce(service: Service, tx: Transaction, event: Event, key: object) -> None:
    """Once for each type and key, so a destination that is added later gets no old news."""
    whole = event.narrowed(lambda release, operator: True)
    if whole is None or is_recorded(tx, event.TYPE, key):
        return
    now = service.now()
    record_event(tx, event.TYPE, key, seal(whole, now), now)
    for webhook in service.config.webhooks:
        if webhook.takes(event.TYPE) and (part := event.narrowed(webhook.wants)):
            outbox.enqueue(tx, event.TYPE, key, webhook.destination, seal(part, now), now)


def announce_regressions(
    service: Service,
    tx: Transaction,
    release: Release,
    build: Build,
    items: Sequence[tuple[int, Failure, News]],
) -> None:
    event = BuildRegressed(
        **_build(service, release, build),
        count=len(items),
        changes=_changes(tx, build, [failure for _, failure, _ in items]),
        failures=[_regressed(service, *item) for item in items],
    )
    announce(service, tx, event, build.id)


def announce_recoveries(
    service: Service,
    tx: Transaction,
    release: Release,
    build: Build,
    items: Sequence[tuple[int, Failure]],
) -> None:
    failures = [NamedFailure(**_named(service, *item, build)) for item in items]
    event = BuildRecovered(**_build(service, release, build), count=len(items), failures=failures)
    announce(service, tx, event, build.id)


def announce_verdict(service: Service, tx: Transaction, verification: Verification) -> None:
    bug, evidence = verification.plan.bug, verification.plan.evidence
    assert not isinstance(evidence, Retraction)
    common = _verdict(service, tx, bug, evidence)
    release = Release.of(common["product"], common["release"])
    event: Event
    if isinstance(evidence, Proof):
        links = [
            VerifiedLink(**_link(service, tx, release, each.link), failed_in=each.red.name)
            for each in evidence.links
        ]
        event = BugVerified(**common, nightlies_without_the_fix=list(evidence.lagging), links=links)
    else:
        event = BugFailedQa(
            **common,
            **_link(service, tx, release, evidence.link),
            passed_in=evidence.last_green.name if evidence.last_green else None,
            pull_requests=list(evidence.pull_requests),
            findings=brief(evidence.findings),
            findings_count=len(evidence.findings),
            reproduce=evidence.reproduce,
        )
    announce(service, tx, event, verification.id)


def announce_taking_back(service: Service, tx: Transaction, retraction: Verification) -> None:
    """Only of a verdict that was announced. It passes the same filters by operator."""
    plan = retraction.plan
    assert isinstance(plan.evidence, Retraction)
    marked = [v for v in verifications_of(tx, [plan.bug]) if v.marker == plan.evidence.marker]
    evidence = marked[-1].plan.evidence
    assert not isinstance(evidence, Retraction)
    if isinstance(evidence, Proof):
        told, links = MessageType.BUG_VERIFIED, [each.link for each in evidence.links]
    else:
        told, links = MessageType.BUG_FAILED_QA, [evidence.link]
    if not is_recorded(tx, told, marked[-1].id):
        return
    common = _verdict(service, tx, plan.bug, evidence)
    release = Release.of(common["product"], common["release"])
    event = BugTakenBack(
        **common,
        verdict=told,
        why=plan.evidence.why,
        operators=list(dict.fromkeys(_link(service, tx, release, k)["operator"] for k in links)),
    )
    announce(service, tx, event, retraction.id)


def _verdict(
    service: Service, tx: Transaction, bug: int, evidence: Proof | Disproof
) -> dict[str, Any]:
    product, _, line = evidence.release.partition("/")
    return {
        "bug": bug,
        "restricted": load_bugs(tx, [bug])[bug].bug.restricted,
        "url": service.config.require_bugzilla().bug_url(bug),
        "product": product,
        "release": line,
        "build": evidence.build.name,
        "digest": evidence.build.digest,
    }


def _link(service: Service, tx: Transaction, release: Release | None, link: Link) -> dict[str, Any]:
    """The red build can be of another release, or in no stream."""
    failures = list_failures(tx, FailureFilter(crd=link.crd)).values()
    nearest = max(failures, key=lambda each: (each.release == release, each.release), default=None)
    operator = nearest.operator if nearest else service.config.operator_of(link.crd)
    return {"operator": operator, "crd": link.crd, "check": link.check, "path": link.path}


def _build(service: Service, release: Release, build: Build) -> dict[str, Any]:
    return {
        "product": release.product,
        "release": release.line,
        "stream": build.stream,
        "build": build.name,
        "digest": build.digest,
        "kubernetes": str(build.kubernetes),
        "url": link_to(service.config.public_url, f"/failures?show=all&release={release}"),
    }


def _changes(tx: Transaction, build: Build, failures: Sequence[Failure]) -> ChangesView | None:
    """Since the earliest last good build of the failures that this build began."""
    began = (s for failure in failures for s in failure.streams if s.first_bad.id == build.id)
    since = min((s.last_good for s in began if s.last_good), key=lambda b: b.position, default=None)
    return changes_in(tx, [(since, build)], MOST_COMMITS).get((since, build)) if since else None


def _named(service: Service, failure_id: int, failure: Failure, build: Build) -> dict[str, Any]:
    return {
        "id": failure_id,
        "operator": failure.operator,
        **failure.subject._asdict(),
        "first_bad": _in_stream_of(build, failure).first_bad.name,
        "url": link_to(service.config.public_url, f"/failures/{failure_id}"),
    }


def _regressed(service: Service, failure_id: int, failure: Failure, news: News) -> RegressedFailure:
    stream = _in_stream_of(news.build, failure)
    view = stream_failure_view(failure, stream)
    return RegressedFailure(
        **_named(service, failure_id, failure, news.build),
        kind=news.kind,
        last_good=view.last_good,
        cause=view.cause,
        findings=brief(news.findings),
        findings_count=len(news.findings),
        reproduce=reproduce_command(news.build, failure.subject, stream.last_good),
    )


def _in_stream_of(build: Build, failure: Failure) -> StreamFailure:
    return next(each for each in failure.streams if each.stream == build.stream)
