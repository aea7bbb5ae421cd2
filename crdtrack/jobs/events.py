"""The webhook messages. Each is queued in the transaction that made it true."""

from collections.abc import Sequence
from typing import Any

from crdtrack.model.bugs import Link
from crdtrack.model.builds import Build
from crdtrack.model.history import Failure
from crdtrack.model.messages import Message, MessageType
from crdtrack.model.releases import Release
from crdtrack.model.results import Finding
from crdtrack.model.verifications import Disproof, Proof, Verification
from crdtrack.policy.commands import reproduce_command
from crdtrack.policy.news import News
from crdtrack.reports.changelogs import ChangesView, changes_in
from crdtrack.reports.events.base import Event
from crdtrack.reports.failures import stream_failure_view
from crdtrack.service import Service
from crdtrack.store import outbox
from crdtrack.store.bugs import load_bugs
from crdtrack.store.database import Transaction

MOST_FAILURES = 50
MOST_FINDINGS = 5
MOST_COMMITS = 50


def announce_regressions(
    service: Service,
    tx: Transaction,
    release: Release,
    build: Build,
    items: Sequence[tuple[int, Failure, News]],
) -> None:
    changes = _changes(tx, build, [failure for _, failure, _ in items])
    data = {
        "product": release.product,
        "release": release.line,
        "stream": build.stream,
        "build": build.name,
        "digest": build.digest,
        "kubernetes": str(build.kubernetes),
        "changes": changes.model_dump(mode="json") if changes else None,
        "count": len(items),
        "failures": [_failure(*item) for item in items[:MOST_FAILURES]],
    }
    _announce(service, tx, MessageType.BUILD_REGRESSED, build.id, data)


def announce_verdict(service: Service, tx: Transaction, verification: Verification) -> None:
    bug, evidence = verification.plan.bug, verification.plan.evidence
    product, _, line = evidence.release.partition("/")
    url = service.config.require_bugzilla().bug_url(bug)
    data = {"bug": bug, "restricted": False, "url": url, "product": product, "release": line}
    if isinstance(evidence, Proof):
        kind, details = MessageType.BUG_VERIFIED, _proof(evidence)
    else:
        kind, details = MessageType.BUG_FAILED_QA, _disproof(evidence)
    _announce(service, tx, kind, verification.id, _discreet(tx, data | details))


def _proof(proof: Proof) -> dict[str, Any]:
    return {
        "build": proof.green.name,
        "digest": proof.green.digest,
        "nightlies_without_the_fix": proof.lagging,
        "links": [{**_link(each.link), "failed_in": each.red.name} for each in proof.links],
    }


def _disproof(disproof: Disproof) -> dict[str, Any]:
    return {
        "build": disproof.red.name,
        "digest": disproof.red.digest,
        **_link(disproof.link),
        "passed_in": disproof.last_green.name if disproof.last_green else None,
        "pull_requests": disproof.pull_requests,
        "findings": [_finding(finding) for finding in disproof.findings[:MOST_FINDINGS]],
        "reproduce": disproof.reproduce,
    }


def _link(link: Link) -> dict[str, str]:
    return {"crd": link.crd, "check": link.check, "path": link.path}


def payload_of(tx: Transaction, message: Message) -> dict[str, Any]:
    """A bug may have become restricted while its message waited."""
    return {**message.body, "data": _discreet(tx, message.body["data"])}


def _discreet(tx: Transaction, data: dict[str, Any]) -> dict[str, Any]:
    bug = data.get("bug")
    if bug is not None and load_bugs(tx, [bug])[bug].bug.restricted:
        return {"bug": bug, "restricted": True}
    return data


def _changes(tx: Transaction, build: Build, failures: Sequence[Failure]) -> ChangesView | None:
    """Since the earliest last good build of the failures that this build began."""
    began = (s for failure in failures for s in failure.streams if s.first_bad.id == build.id)
    since = min((s.last_good for s in began if s.last_good), key=lambda b: b.position, default=None)
    return changes_in(tx, [(since, build)], MOST_COMMITS).get((since, build)) if since else None


def _failure(failure_id: int, failure: Failure, news: News) -> dict[str, Any]:
    stream = next(each for each in failure.streams if each.stream == news.build.stream)
    view = stream_failure_view(failure, stream)
    return {
        "id": failure_id,
        "kind": news.kind,
        "operator": failure.operator,
        **failure.subject._asdict(),
        **view.model_dump(mode="json", include={"first_bad", "last_good", "cause"}),
        "findings": [_finding(finding) for finding in news.findings[:MOST_FINDINGS]],
        "reproduce": reproduce_command(news.build, failure.subject),
    }


def _finding(finding: Finding) -> dict[str, str]:
    """Without its witness, which can be large."""
    return {"rule": finding.rule, "message": finding.message, "path": finding.path}


def announce(service: Service, tx: Transaction, event: Event, key: object) -> None:
    """Once for each type and key."""
    if whole := event.narrowed(lambda release, operator: True):
        _announce(service, tx, event.TYPE, key, whole.model_dump(mode="json"))


def _announce(
    service: Service, tx: Transaction, kind: MessageType, key: object, data: dict[str, Any]
) -> None:
    now = service.now()
    body = {"type": kind, "timestamp": f"{now:%Y-%m-%dT%H:%M:%SZ}", "data": data}
    for webhook in service.config.webhooks:
        outbox.enqueue(tx, kind, key, webhook.destination, body, now)
