"""Results by operator and version, and those of each expectation."""

from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Any

from pydantic import Field

from crdtrack.checks.expect import Suite, expectation_of
from crdtrack.history.evidence import stream_histories
from crdtrack.history.store import contents as content_store
from crdtrack.history.store import results as result_store
from crdtrack.history.store.contents import StoredExpectation
from crdtrack.history.store.results import ListedResult, ResultFilter
from crdtrack.model.errors import NotFound
from crdtrack.model.history import EXPECT, Run, Subject
from crdtrack.model.people import Actor
from crdtrack.model.results import Finding, Outcome, Variant
from crdtrack.model.text import did_you_mean
from crdtrack.service import Service
from crdtrack.service.views import Page, View, paged

CURSOR_PATTERN = r"^[0-9]{1,9}\.[0-9]{1,9}\.[0-9]{1,9}$"


class ResultView(View):
    build: str
    file: str
    operator: str
    version: str
    crd: str
    variant: Variant
    check: str
    outcome: Outcome
    findings: tuple[Finding, ...]


class Results(Page):
    results: list[ResultView]


def list_results(
    service: Service,
    reader: Actor,
    *,
    release: str | None = None,
    stream: str | None = None,
    operator: str | None = None,
    version: str | None = None,
    build: str | None = None,
    crd: str | None = None,
    check: str | None = None,
    outcome: Outcome | None = None,
    after: str | None = None,
    limit: int = 100,
) -> Results:
    with service.database.read() as tx:
        found = result_store.list_results(
            tx,
            ResultFilter(
                release=service.release(tx, release) if release else None,
                stream=stream,
                operator=operator,
                version=version,
                build=build,
                crd=crd,
                check=check,
                outcome=outcome,
            ),
            after=_cursor(after) if after else None,
            limit=limit + 1,
        )
    results, cursor = paged(found, limit, lambda listed: ".".join(map(str, listed.cursor)))
    return Results(results=[_result_view(listed) for listed in results], next=cursor)


def worst(outcomes: Collection[str]) -> Outcome:
    ranked = Outcome.FAIL, Outcome.ERROR, Outcome.PASS, Outcome.SKIP
    return next(outcome for outcome in ranked if outcome in outcomes)


def _cursor(text: str) -> tuple[int, int, int]:
    build, entry, judgement = map(int, text.split("."))
    return build, entry, judgement


def _result_view(listed: ListedResult) -> ResultView:
    result = listed.result
    return ResultView(
        build=listed.build,
        file=result.entry.file,
        operator=result.entry.operator,
        version=listed.version,
        crd=result.entry.crd,
        variant=result.entry.variant,
        check=result.basis.check,
        outcome=result.outcome,
        findings=result.judgement.findings,
    )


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
            for stored in content_store.list_expectations(tx)
            if names is None or stored.name in names
            for view in _expectation_views(stored)
        }
        histories = stream_histories(service, tx, service.config.releases, views.keys())

    def with_results(subject: Subject, view: ExpectationView) -> ExpectationView:
        newest = {h.stream.name: runs[-1] for h in histories if (runs := h.runs.get(subject))}
        streams = {name: _expectation_result(run) for name, run in newest.items() if run.results}
        return view.model_copy(update={"streams": streams})

    return Expectations(expectations=[with_results(*item) for item in views.items()])


def show_expectation(service: Service, reader: Actor, name: str) -> ExpectationView:
    name = name.removeprefix(EXPECT)
    near = list_expectations(service, reader, [name.partition(":")[0]]).expectations
    known = {each.name: each for each in near}
    if name not in known:
        with service.database.read() as tx:
            names = [*known] or [each.name for each in content_store.list_expectations(tx)]
        raise NotFound(f"there is no expectation named {name}{did_you_mean(name, names)}")
    return known[name]


def _expectation_views(stored: StoredExpectation) -> Iterator[ExpectationView]:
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


def _expectation_result(run: Run) -> ExpectationResult:
    outcome = worst({result.outcome for result in run.results})
    findings = (finding for result in run.having(outcome) for finding in result.judgement.findings)
    return ExpectationResult(
        build=run.last.name, outcome=outcome, findings=tuple(dict.fromkeys(findings))
    )
