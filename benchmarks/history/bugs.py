"""A script's bugs, with the advisories, verdicts, events and audit entries that they led to."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from sqlalchemy import update

from benchmarks.history.builds import digest_of
from benchmarks.history.script import END, KUBERNETES, SPRINT, Crd, Line, Script, release_at
from crdtrack.access import audit
from crdtrack.advisories import store as advisories
from crdtrack.advisories.events import AdvisoryReady
from crdtrack.advisories.policy.values import (
    Advisory,
    AdvisoryState,
    Answer,
    BugStanding,
    Readiness,
)
from crdtrack.advisories.store import add_waiver
from crdtrack.advisories.views import AdvisoryBugView, Report
from crdtrack.bugs.actions import add_link
from crdtrack.bugs.jobs.mirror import record_bugs
from crdtrack.bugs.policy.families import BugLocation, component_of
from crdtrack.bugs.policy.links import token_for
from crdtrack.bugs.store.links import save_lineages, save_locations
from crdtrack.bugs.store.mirror import bug_row
from crdtrack.bugs.store.readings import note_readable
from crdtrack.db.database import Transaction
from crdtrack.db.tables import bugs as bug_tables
from crdtrack.db.tables.bugs import followed_bugs
from crdtrack.db.tables.service import outbox
from crdtrack.db.values import insert_rows
from crdtrack.demo.bugzilla.site import PRODUCT
from crdtrack.history.store.failures import FailureFilter, list_failures
from crdtrack.model.bugs import Bug, Link, MirroredBug
from crdtrack.model.history import Change
from crdtrack.model.messages import DeliveryState
from crdtrack.model.people import SERVICE
from crdtrack.model.releases import find_release
from crdtrack.model.waivers import Scope
from crdtrack.model.writes import Action, WriteState
from crdtrack.outbox.events import announce
from crdtrack.service import Service
from crdtrack.verification.events import BugVerified, VerifiedLink
from crdtrack.verification.policy.verdicts import CitedBuild, LinkProof, Plan, Proof
from crdtrack.verification.store import add_verification, save_verification
from tests.support.world import QE

_LAST_BUG = 2_000_000
_ELSEWHERE = "Samples"
"""The component of the bugs that are about no CRD."""


def bug_number(script: Script, sprint: int, rank: int, place: int) -> int:
    """The first places of an advisory are for the CRDs that the sprint broke."""
    return _LAST_BUG - ((sprint + 1) * script.releases - rank) * script.bugs_of_an_advisory + place


def advisory_name(sprint: int, rank: int) -> str:
    return f"RHBA-{(END - SPRINT * (sprint + 1)).year}:{(999 - sprint) * 10 + rank}"


def all_bugs(script: Script) -> dict[int, Bug]:
    return {bug.id: bug for each in _advisories(script) for bug in _bugs(script, *each)}


def store_bugs(service: Service, script: Script) -> None:
    """Each sprint has an advisory for each release. The last ones are open."""
    with service.database.write() as tx:
        bugs = all_bugs(script).values()
        settled = {b.id: b for b in bugs if b.resolution and b.component == _ELSEWHERE}
        _store_settled(tx, settled)
        for sprint in reversed(range(script.sprints)):
            new = (bug for rank in range(script.releases) for bug in _bugs(script, sprint, rank))
            record_bugs(service, tx, [bug for bug in new if bug.id not in settled], END)
            by_hand = bug_number(script, sprint, 0, 1), *script.broken_in(sprint)[1].subject
            add_link(service, tx, QE, Link(*by_hand))
        for sprint, rank in _advisories(script):
            _store_advisory(service, tx, script, sprint, rank)
        _store_waivers(tx)
        tx.execute(update(outbox).values(state=DeliveryState.DELIVERED, done_at=END, attempts=1))


def _store_settled(tx: Transaction, bugs: Mapping[int, Bug]) -> None:
    """Closed, unlinked and with no relatives, which were looked for long ago."""
    insert_rows(tx, bug_tables.bugs, (bug_row(MirroredBug(b, END, END)) for b in bugs.values()))
    note_readable(tx, dict.fromkeys(bugs, True), ())
    save_locations(
        tx, {b.id: BugLocation(b.product, b.component, "", b.targets) for b in bugs.values()}
    )
    save_lineages(tx, dict.fromkeys(bugs, ()))
    rows = ({"bug_id": bug.id, "searched_in": component_of(bug)} for bug in bugs.values())
    insert_rows(tx, followed_bugs, (row | {"due": False, "searched_at": END} for row in rows))


def _advisories(script: Script) -> list[tuple[int, int]]:
    return [(s, rank) for s in reversed(range(script.sprints)) for rank in range(script.releases)]


def _bugs(script: Script, sprint: int, rank: int) -> Iterator[Bug]:
    """Those of the older releases are clones, and inherit their links."""
    broken = script.broken_in(sprint)
    for place in range(script.bugs_of_an_advisory):
        crd = broken[place] if place < len(broken) else None
        state = _state(script, sprint, rank, place, crd)
        if state is None:
            continue
        number = bug_number(script, sprint, rank, place)
        status, _, resolution = state.partition(" ")
        parent = bug_number(script, sprint, rank - 1, place) if rank and crd else None
        has_token = crd and (rank, place) == (0, 0)
        yield Bug(
            number,
            summary=f"{crd.subject} fails" if crd else f"Fault {number}",
            status=status,
            resolution=resolution,
            product=PRODUCT,
            component=crd.operator if crd else _ELSEWHERE,
            versions=(f"{release_at(rank)}.0",),
            targets=(f"{release_at(rank)}.z",),
            assignee=f"dev{place}@example.com",
            qa_contact=f"qa{place}@example.com",
            changed_at=END - SPRINT * sprint,
            whiteboard=token_for(Link(number, *crd.subject)) if crd and has_token else "",
            depends_on=(parent,) if parent else (),
            clone_of=parent,
        )


def _state(script: Script, sprint: int, rank: int, place: int, crd: Crd | None) -> str | None:
    """None for a backport that nobody has filed."""
    if crd and not script.is_mended(sprint, rank):
        return "ON_QA" if place == 0 else "ASSIGNED" if rank == 0 else None
    if sprint > 1:
        return "CLOSED ERRATA"
    return "ON_QA" if not crd and place % 2 else "VERIFIED"


def _store_advisory(
    service: Service, tx: Transaction, script: Script, sprint: int, rank: int
) -> None:
    if sprint == 0:
        return
    release = find_release(release_at(rank), service.config.releases)
    bugs = list(_bugs(script, sprint, rank))
    wanted = Advisory(0, advisory_name(sprint, rank), release, tuple(bug.id for bug in bugs))
    at = END - SPRINT * (sprint - 1)
    if sprint > 1:
        wanted = replace(wanted, state=AdvisoryState.SHIPPED, shipped_at=at)
    advisory = advisories.save_advisory(tx, wanted)
    audit.record(tx, at, QE, "advisory.create", advisory=advisory.id)
    if not script.is_mended(sprint, rank):
        return
    red, green = (_cited(script, each, rank) for each in (sprint, sprint - 1))
    for bug, crd in zip(bugs, script.broken_in(sprint), strict=False):
        link = Link(bug.id, *crd.subject)
        proof = LinkProof(link, 1, red, (), (Change.CRD,), ("", ""), 0)
        evidence = Proof(str(release), green, (proof,), (), frozenset())
        _store_verdict(service, tx, Plan(bug.id, Action.VERIFY, evidence, "ON_QA", "VERIFIED"), crd)
    if sprint > 1:
        _store_shipping(service, tx, advisory, bugs, green)


def _cited(script: Script, sprint: int, rank: int) -> CitedBuild:
    build = script.first_with(sprint, Line(rank, "nightly"))
    return CitedBuild(build.name, digest_of(build), KUBERNETES, build.line.name)


def _store_verdict(service: Service, tx: Transaction, plan: Plan, crd: Crd) -> None:
    assert isinstance(plan.evidence, Proof)
    verification = add_verification(tx, plan, END, None)
    save_verification(tx, replace(verification, state=WriteState.WRITTEN))
    audit.record(tx, END, SERVICE, "write.done", plan.bug, plan=plan, state=WriteState.WRITTEN)
    green, red = plan.evidence.green, plan.evidence.links[0].red
    product, _, line = plan.evidence.release.partition("/")
    link = VerifiedLink(operator=crd.operator, **crd.subject._asdict(), path="", failed_in=red.name)
    event = BugVerified(
        product=product,
        release=line,
        bug=plan.bug,
        restricted=False,
        url=service.bug_url(plan.bug),
        build=green.name,
        digest=green.digest,
        nightlies_without_the_fix=[],
        links=[link],
    )
    announce(service, tx, event, verification.id)


def _store_shipping(
    service: Service, tx: Transaction, advisory: Advisory, bugs: list[Bug], build: CitedBuild
) -> None:
    verdict = {"readiness": Readiness.READY, "build": build.name, "digest": build.digest}
    done = BugStanding.VERIFIED_BY_PERSON
    views = [AdvisoryBugView(id=b.id, standing=done, summary=b.summary) for b in bugs]
    report = Report(**verdict, reasons=[], bugs=views, waived=[], old_failures=[])
    answer = Answer(Readiness.READY, advisory.shipped_at, build.name, told=Readiness.READY)
    advisories.save_answer(tx, advisory.id, answer, report.model_dump(mode="json"))
    event = AdvisoryReady(
        **verdict,
        id=advisory.id,
        advisory=advisory.name,
        product=advisory.release.product,
        release=advisory.release.line,
        operators=[],
        previous=Readiness.BLOCKED,
        bugs=list(advisory.bugs),
        count=0,
        reasons=[],
    )
    announce(service, tx, event, advisory.id)


def _store_waivers(tx: Transaction) -> None:
    """Each failure of `explain` was waived for a day."""
    for number, failure in list_failures(tx, FailureFilter(check="explain")).items():
        began = failure.streams[0].first_bad.built_at
        keys = [(finding.rule, finding.path) for finding in failure.findings]
        terms = {"author": QE.name, "reason": "A fix is on its way."}
        scopes = {Scope(rule=rule, paths=(path,)) for rule, path in keys}
        add_waiver(tx, number, scopes, **terms, created_at=began, expires_at=began + SPRINT / 14)
