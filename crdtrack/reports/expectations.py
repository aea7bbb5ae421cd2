"""Expectations, and how each fares in the newest builds."""

from datetime import datetime
from typing import Any

from pydantic import Field

from crdtrack.model.errors import NotFound
from crdtrack.model.history import EXPECT, Run, Subject
from crdtrack.model.people import Actor
from crdtrack.model.results import Finding, Outcome
from crdtrack.model.text import did_you_mean
from crdtrack.reports.evidence import stream_histories
from crdtrack.reports.results import worst
from crdtrack.reports.views import View
from crdtrack.service import Service
from crdtrack.store import expectations as expectation_store
from crdtrack.store.expectations import StoredExpectation


class ExpectationResult(View):
    build: str = Field(description="The stream's newest scanned build.")
    outcome: Outcome
    findings: tuple[Finding, ...]


class ExpectationView(View):
    name: str
    check: str = Field(description="What to link a bug to.")
    crd: str
    document: dict[str, Any]
    author: str
    saved_at: datetime
    streams: dict[str, ExpectationResult] = Field(
        description="Those whose newest build has the CRD."
    )


class Expectations(View):
    expectations: list[ExpectationView]


def list_expectations(service: Service, reader: Actor) -> Expectations:
    with service.database.read() as tx:
        stored = {
            Subject(e.crd, EXPECT + e.name): e for e in expectation_store.list_expectations(tx)
        }
        histories = stream_histories(service, tx, service.config.releases, stored.keys())

    def view(subject: Subject, expectation: StoredExpectation) -> ExpectationView:
        newest = {h.stream.name: runs[-1] for h in histories if (runs := h.runs.get(subject))}
        streams = {name: _result(run) for name, run in newest.items() if run.results}
        return ExpectationView(**vars(expectation), check=subject.check, streams=streams)

    return Expectations(expectations=[view(*item) for item in stored.items()])


def show_expectation(service: Service, reader: Actor, name: str) -> ExpectationView:
    known = {each.name: each for each in list_expectations(service, reader).expectations}
    name = name.removeprefix(EXPECT)
    if name not in known:
        raise NotFound(f"there is no expectation named {name}{did_you_mean(name, known)}")
    return known[name]


def _result(run: Run) -> ExpectationResult:
    outcome = worst({result.outcome for result in run.results})
    findings = (finding for result in run.having(outcome) for finding in result.judgement.findings)
    return ExpectationResult(
        build=run.last.name, outcome=outcome, findings=tuple(dict.fromkeys(findings))
    )
