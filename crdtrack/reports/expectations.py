"""Expectations, and how each fares in the newest builds."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from pydantic import Field

from crdtrack.checks.expect import Suite, expectation_of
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
    suite: str | None = Field(default=None, description="For one test, the name of its suite.")
    tests: list[str] = Field(default=[], description="For a suite, the names of its tests.")


class Expectations(View):
    expectations: list[ExpectationView]


def list_expectations(
    service: Service, reader: Actor, names: Collection[str] | None = None
) -> Expectations:
    """All, or those stored under `names`. A suite is followed by each of its tests."""
    with service.database.read() as tx:
        views = {
            Subject(view.crd, view.check): view
            for stored in expectation_store.list_expectations(tx)
            if names is None or stored.name in names
            for view in _views(stored)
        }
        histories = stream_histories(service, tx, service.config.releases, views.keys())

    def with_results(subject: Subject, view: ExpectationView) -> ExpectationView:
        newest = {h.stream.name: runs[-1] for h in histories if (runs := h.runs.get(subject))}
        streams = {name: _result(run) for name, run in newest.items() if run.results}
        return view.model_copy(update={"streams": streams})

    return Expectations(expectations=[with_results(*item) for item in views.items()])


def show_expectation(service: Service, reader: Actor, name: str) -> ExpectationView:
    name = name.removeprefix(EXPECT)
    near = list_expectations(service, reader, [name.partition(":")[0]]).expectations
    known = {each.name: each for each in near}
    if name not in known:
        with service.database.read() as tx:
            names = [*known] or [each.name for each in expectation_store.list_expectations(tx)]
        raise NotFound(f"there is no expectation named {name}{did_you_mean(name, names)}")
    return known[name]


def _views(stored: StoredExpectation) -> Iterator[ExpectationView]:
    view = ExpectationView(**vars(stored), check=EXPECT + stored.name, streams={})
    suite = expectation_of(stored.document)
    if not isinstance(suite, Suite):
        yield view
        return
    names = {test: f"{suite.name}:{test}" for test in suite.tests}
    yield view.model_copy(update={"tests": list(names.values())})
    for test, name in names.items():
        own = {"name": name, "check": EXPECT + name, "document": suite.document_of(test)}
        yield view.model_copy(update=own | {"suite": suite.name})


def _result(run: Run) -> ExpectationResult:
    outcome = worst({result.outcome for result in run.results})
    findings = (finding for result in run.having(outcome) for finding in result.judgement.findings)
    return ExpectationResult(
        build=run.last.name, outcome=outcome, findings=tuple(dict.fromkeys(findings))
    )
