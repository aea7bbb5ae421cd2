"""Five real bugs, played on samples through the real jobs and actions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from crdtrack.advisories.actions.advisories import (
    create_advisory,
    edit_advisory,
    show_readiness_afresh,
)
from crdtrack.advisories.actions.waivers import waive
from crdtrack.advisories.policy.values import Reason
from crdtrack.backports.actions import create_clone
from crdtrack.backports.views import show_family
from crdtrack.checks.expect import read_expectations
from crdtrack.dashboards.failures import FailureView, list_failures
from crdtrack.demo import samples
from crdtrack.demo.samples import NIGHTLY, NIGHTLY_4_2, SampleCrd
from crdtrack.demo.stage import Stage
from crdtrack.history.actions import add_expectations
from crdtrack.history.policy.wording import name_changes
from crdtrack.model.bugs import BugId, BugKey
from crdtrack.model.errors import Refused
from crdtrack.model.people import Actor, Role
from crdtrack.model.results import Outcome
from crdtrack.model.text import count
from crdtrack.service.tally import Tally
from crdtrack.triage.actions import file_bug
from crdtrack.triage.views import FilingView
from crdtrack.verification.actions import link_bug
from crdtrack.verification.views import show_bug

QE = Actor("demo", Role.QE)


@dataclass(frozen=True)
class Chapter:
    heading: str
    steps: Callable[[Stage], Iterator[str]]
    """A step's further lines quote the product."""


def _empty_explain(stage: Stage) -> Iterator[str]:
    service, name, advisory = stage.service, stage.samples.name, "RHBA-DEMO:0001"

    tally = stage.sync_on(0)
    old = count(len(list_failures(service, QE, release="4.3").failures), "old failure")
    yield f"{name(NIGHTLY, 0)} is the baseline, with {old}. {sent(tally)}"

    tally = stage.sync_on(samples.KUBERNETES_UPGRADED)
    broken = list_failures(service, QE, regression=True).failures
    causes = [stream.cause for failure in broken for stream in failure.streams.values()]
    changed = listed(name_changes(cause.changed) for cause in causes if cause)
    yield (
        f"A nightly arrives in which {changed} changed: {listed(each.check for each in broken)} "
        f"regresses for {count(len(broken), 'CRD')}. {sent(tally)}"
    )

    stage.go_to(samples.OTHERS_FIXED)
    bug = stage.person.file("oc explain routers is empty", component="ingress", status="ON_QA")
    link_bug(service, QE, bug, samples.ROUTER.name, "explain")
    create_advisory(service, QE, advisory, "4.3", [bug])
    stage.sync()
    yield (
        f"A bug is linked to {samples.ROUTER.name}. After the next nightly, {status(stage, bug)}:"
        f"\n{why_not_verified(stage, bug)}"
    )

    tally = stage.sync_on(samples.FIXED_IN_CI)
    comments = stage.person.comments(bug)
    opening = [part.splitlines()[0] for text in comments for part in text.split("\n\n")[:2]]
    yield "\n".join(
        [
            f"A CI build has the fix: {status(stage, bug)}, "
            f"with {count(len(comments), 'comment')}. {sent(tally)}",
            *(first_sentences(line, 2) for line in opening),
        ]
    )
    yield f"A CI build does not ship: {readiness(stage, advisory)}"

    stage.sync_on(samples.FIXED_IN_NIGHTLY)
    yield f"A nightly has the fix too: {readiness(stage, advisory)}"

    waive(
        service, QE, "4.3", samples.RECORD.name, "explain", "Internal: only its operator writes it."
    )
    edit_advisory(service, QE, advisory, build=name(NIGHTLY, samples.FIXED_IN_NIGHTLY))
    tally = stage.sync()
    yield f"It is waived, and the build is pinned: {readiness(stage, advisory)} {sent(tally)}"


def _backported_explain(stage: Stage) -> Iterator[str]:
    service, person, advisory = stage.service, stage.person, "RHBA-DEMO:0002"

    stage.go_to(samples.BACKPORT_LINKED)
    first = person.file(
        "oc explain shows no description", component="pipelines", version="4.1.0", target="4.2.0"
    )
    split = person.clone(first, component="console", target="4.2.0")
    bug = person.clone(first, component="apps", target="4.2.0")
    person.update(bug, status="ON_QA")
    link_bug(service, QE, bug, samples.ROLLOUT.name, "explain")
    stage.sync()
    yield (
        f"Bug {first} is split into bugs {split} and {bug}, for other components. "
        f"Only bug {bug} is linked, to {samples.ROLLOUT.name}."
    )
    yield (
        f"4.2 has that fix: {status(stage, bug)}, "
        f"while {status(stage, first)} and {status(stage, split)}."
    )
    yield f"That one link shows every release: {backports(stage, bug)}."

    clone = _filed(create_clone(service, QE, bug, "4.1"))
    person.update(clone, status="ASSIGNED")
    create_advisory(service, QE, advisory, "4.1", [clone])
    yield f"crdtrack clones it for 4.1 as bug {clone}: {backports(stage, bug)}."
    yield f"4.1 waits for the fix: {readiness(stage, advisory)}"

    stage.sync_on(samples.FAULT_RETURNS)
    fixed_in = listed(show_family(service, QE, bug).releases["4.3"].fixed_in_older)
    yield (
        f"The fault returns in 4.3, a hazard for upgrades from {fixed_in}: {backports(stage, bug)}."
    )


def _non_structural(stage: Stage) -> Iterator[str]:
    service, advisory = stage.service, "RHSA-DEMO:0003"

    failure = _failure(stage, samples.DRAIN, "structural")
    yield f"Bundle {samples.BUNDLES[samples.BUNDLE_BROKEN]} arrives: {_described(failure)}"

    bug = _filed(file_bug(service, QE, failure.id))
    stage.person.update(bug, status="ON_QA")
    create_advisory(service, QE, advisory, "cnv/2.4", [bug])
    product = stage.person.bug(bug)["product"]
    yield f"crdtrack files bug {bug} in {product}. {readiness(stage, advisory)}"

    stage.sync_on(samples.BUNDLE_FIXED)
    yield (
        f"Bundle {samples.BUNDLES[samples.BUNDLE_FIXED]} has the fix: {status(stage, bug)}. "
        f"{readiness(stage, advisory)}"
    )


def _dropped_nullable(stage: Stage) -> Iterator[str]:
    service, advisory = stage.service, "RHBA-DEMO:0004"

    failure = _failure(stage, samples.CACHE, "fidelity")
    yield f"A 4.2 cluster installs a third party's operator: {_described(failure)}"

    bug = _filed(file_bug(service, QE, failure.id))
    stage.person.update(bug, status="ON_QA")
    create_advisory(service, QE, advisory, "4.2", [bug])
    component = stage.person.bug(bug)["component"]
    yield f"The CRD is not at fault, so crdtrack files bug {bug} against {component}."

    stage.sync_on(samples.OLM_FIXED)
    yield (
        f"The cluster moves to {stage.samples.name(NIGHTLY_4_2, samples.OLM_FIXED)}, "
        f"which has installed nothing yet: {status(stage, bug)}."
    )

    stage.sync_on(samples.TODAY)
    yield f"The operator is installed again: {status(stage, bug)}. {readiness(stage, advisory)}"


def _today(stage: Stage) -> Iterator[str]:
    service, person = stage.service, stage.person

    waiting = _filed(file_bug(service, QE, _failure(stage, samples.FORWARDER, "explain").id))
    person.update(waiting, status="ON_QA")
    unlinked = person.file(
        f"oc explain {samples.ALERT.name} shows an empty description",
        component=samples.ALERT.operator,
        status="ON_QA",
    )
    create_advisory(service, QE, "RHBA-DEMO:0005", "4.3", [waiting, unlinked])
    stage.sync()
    yield f"Two more bugs are filed: {status(stage, waiting)} and {status(stage, unlinked)}."


def _unguarded_rule(stage: Stage) -> Iterator[str]:
    service, person, advisory = stage.service, stage.jira_person, "RHBA-DEMO:0006"
    stream, older = samples.NIGHTLY_WITH_CEL, samples.OLDER_WITH_CEL

    suites = read_expectations(samples.GATEWAY_SUITE, "tests/gateways/AAA_ungated.yaml")
    _, *tests = add_expectations(service, QE, suites).expectations
    (red,) = (test for test in tests if test.streams[stream.name].outcome is Outcome.FAIL)
    yield (
        f"A fix is merged, with a test. QE adds the developers' suite of {len(tests)} tests as it "
        f"is, and the new one fails in {red.streams[stream.name].build}."
        f"\n{red.streams[stream.name].findings[0].message}"
    )

    bug = person.file(
        "A gateway without a timeout cannot be changed",
        component=samples.GATEWAY.operator,
        status="ON_QA",
        version=f"{older.release}.0",
        target=f"{stream.release}.0",
    )
    link_bug(service, QE, bug, red.crd, red.check)
    yield f"The bug is in Jira, and is linked to that test: {status(stage, bug)}.\n{red.check}"

    stage.samples.publish_release(stream, samples.TODAY)
    tally = stage.sync()
    yield f"A nightly ships the fix, and the test passes: {status(stage, bug)}. {sent(tally)}"
    yield f"The same test judges the release before: {backports(stage, bug)}."

    clone = str(create_clone(service, QE, bug, older.release).bug)
    create_advisory(service, QE, advisory, f"{older.product}/{older.release}", [BugKey(clone)])
    made = person.bug(clone)
    kinds = listed(kind for kind, *_ in made["links"])
    yield (
        f"crdtrack clones it for {made['target']} as {clone}, with the links {kinds}. "
        f"{readiness(stage, advisory)}"
    )

    person.update(clone, status="ON_QA")
    stage.samples.publish_release(older, samples.TODAY)
    stage.sync()
    yield f"The backport reaches a nightly: {status(stage, clone)}. {readiness(stage, advisory)}"

    person.update(clone, status="Closed", resolution="Done-Errata")
    tally = stage.sync()
    yield f"The advisory ships, and its bug is closed as Done-Errata: {backports(stage, bug)}."

    builds, bugs = count(len(tally.scanned), "build"), count(len(tally.verified), "bug")
    yield f"That last sync scans {builds} and verifies {bugs}. {sent(tally)}"


CHAPTERS = (
    Chapter("Like bug 1769016: a newer Kubernetes empties `oc explain`", _empty_explain),
    Chapter("Like bug 1714778: a fix has to reach other releases", _backported_explain),
    Chapter("Like bug 1817080: a layered product's CRD is not structural", _non_structural),
    Chapter("Like bug 1838245: OLM drops `nullable` as it installs a CRD", _dropped_nullable),
    Chapter("Today", _today),
    Chapter(
        "Like OCPBUGS-43353: a CEL bug is verified by its developer's test, and backported",
        _unguarded_rule,
    ),
)


def _failure(stage: Stage, crd: SampleCrd, check: str) -> FailureView:
    (failure,) = list_failures(stage.service, QE, crd=crd.name, check=check).failures
    return failure


def _described(failure: FailureView) -> str:
    return f"{failure.crd} fails {failure.check}.\n{failure.findings[0].message}"


def _filed(filing: FilingView) -> int:
    if not isinstance(filing.bug, int):
        raise Refused("the demo cannot go on: no bug was filed")
    return filing.bug


def listed(words: Iterable[str]) -> str:
    """Without repeats, as in "a, b and c"."""
    *others, last = list(dict.fromkeys(words)) or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last


def sent(tally: Tally) -> str:
    return f"Sent {', '.join(tally.sent)}." if tally.sent else "Nothing is sent."


def status(stage: Stage, bug: int | str) -> str:
    """As its tracker has it."""
    fields = stage.person.bug(bug) if isinstance(bug, int) else stage.jira_person.bug(bug)
    return f"bug {bug} is {fields['status']}"


def why_not_verified(stage: Stage, bug: int) -> str:
    unmet = (each for each in show_bug(stage.service, QE, bug).conditions if not each.met)
    return " ".join(first_sentences(each.message) for each in unmet)


def first_sentences(text: str, most: int = 1) -> str:
    return ". ".join(text.split(". ")[:most]).rstrip(".") + "."


def readiness(stage: Stage, advisory: str) -> str:
    view = show_readiness_afresh(stage.service, QE, advisory)
    causes = f" by {listed(map(_cause, view.reasons))}" if view.reasons else ""
    return f"{advisory} is {view.readiness}{causes}."


def backports(stage: Stage, bug: BugId) -> str:
    releases = show_family(stage.service, QE, bug).releases
    return ", ".join(f"{line} {release.state}" for line, release in releases.items())


def _cause(reason: Reason) -> str:
    return reason.crd or (f"bug {reason.bug}" if reason.bug else reason.type)
