"""A regression's life, played through the real jobs. Each line reports what actually happened."""

from collections.abc import Iterator

from crdtrack.actions.advisories import create_advisory, show_readiness_afresh, waive
from crdtrack.actions.links import link_bug
from crdtrack.demo import samples
from crdtrack.demo.bugzilla.person import Person
from crdtrack.demo.samples import FIXED_LATE, NEVER_FIXED, SampleBuild
from crdtrack.demo.stage import Stage
from crdtrack.jobs.sync import sync
from crdtrack.jobs.tally import Tally
from crdtrack.model.errors import Unreachable
from crdtrack.model.people import Actor, Role
from crdtrack.model.text import count
from crdtrack.policy.wording import name_changes
from crdtrack.reports.bugs import show_bug
from crdtrack.reports.failures import list_failures

ADVISORY = "RHBA-DEMO:0001"
QE = Actor("demo", Role.QE)


def play(stage: Stage) -> Iterator[str]:
    service, person = stage.service, Person(stage.bugzilla.url)

    tally = _arrives(stage, samples.BASELINE)
    failures = count(len(list_failures(service, QE).failures), "failure")
    yield f"1. {samples.BASELINE.name} is the baseline: {failures}. {_sent(tally)}"

    tally = _arrives(stage, samples.REGRESSED)
    regressions = list_failures(service, QE, regression=True).failures
    crds = count(len(regressions), "CRD")
    yield f"2. {samples.REGRESSED.name} arrives: explain regresses for {crds}. {_sent(tally)}"
    for failure in regressions:
        for stream in failure.streams.values():
            if stream.cause:
                yield f"     {failure.crd}: {name_changes(stream.cause.changed)} changed"

    bug = person.file("oc explain widgets is empty", component="Samples", status="ON_QA")
    link_bug(service, QE, bug, FIXED_LATE, "explain")
    create_advisory(service, QE, ADVISORY, "4.3", [bug])
    _arrives(stage, samples.STILL_BROKEN)
    view = show_bug(service, QE, bug)
    arrival = f"{samples.STILL_BROKEN.name} arrives: the bug is still {view.status}"
    yield f"3. Bug {bug} is linked to {FIXED_LATE} and set ON_QA. {arrival}."
    yield from (f"     {each.message}" for each in view.conditions if not each.met)

    tally = _arrives(stage, samples.FIXED_IN_CI)
    status = person.bug(bug)["status"]
    yield f"4. {samples.FIXED_IN_CI.name} arrives: bug {bug} is {status}. {_sent(tally)}"
    yield from (f"     | {line}" for text in person.comments(bug) for line in text.splitlines())
    yield f"   {_readiness(stage)}"

    _arrives(stage, samples.FIXED)
    yield f"5. {samples.FIXED.name} arrives. {_readiness(stage)}"
    waive(service, QE, "4.3", NEVER_FIXED, "explain", "Internal: nobody runs oc explain on it.")
    yield f"   {NEVER_FIXED} gets a waiver. {_readiness(stage)}"

    tally = _sync(stage)
    builds, bugs = count(len(tally.scanned), "build"), count(len(tally.verified), "bug")
    yield f"6. Another sync scans {builds} and verifies {bugs}. {_sent(tally)}"


def _arrives(stage: Stage, build: SampleBuild) -> Tally:
    build.publish(stage.layout)
    return _sync(stage)


def _sync(stage: Stage) -> Tally:
    tally = sync(stage.service)
    if tally.problems:
        raise Unreachable("the demo cannot go on")
    return tally


def _sent(tally: Tally) -> str:
    return f"Sent {', '.join(tally.sent)}." if tally.sent else "Nothing is announced."


def _readiness(stage: Stage) -> str:
    view = show_readiness_afresh(stage.service, QE, ADVISORY)
    causes = dict.fromkeys(reason.crd or reason.message for reason in view.reasons)
    return f"Advisory {ADVISORY} is {view.readiness}{' by ' * bool(causes)}{' and '.join(causes)}."
