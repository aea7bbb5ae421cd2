"""Results by operator and version."""

from collections.abc import Collection

from crdtrack.model.people import Actor
from crdtrack.model.results import Finding, Outcome, Variant
from crdtrack.reports.views import Page, View, paged
from crdtrack.service import Service
from crdtrack.store import result_pages as result_store
from crdtrack.store.result_pages import ListedResult, ResultFilter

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
    return Results(results=[_view(listed) for listed in results], next=cursor)


def worst(outcomes: Collection[str]) -> Outcome:
    ranked = Outcome.FAIL, Outcome.ERROR, Outcome.PASS, Outcome.SKIP
    return next(outcome for outcome in ranked if outcome in outcomes)


def _cursor(text: str) -> tuple[int, int, int]:
    build, entry, judgement = map(int, text.split("."))
    return build, entry, judgement


def _view(listed: ListedResult) -> ResultView:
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
