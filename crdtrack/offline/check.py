"""Run checks on targets, with no config and no database."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from crdtrack.checks.base import Check, Reference
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import OriginKind
from crdtrack.model.text import count, one_line
from crdtrack.offline.judging import Run
from crdtrack.offline.loaded import Loaded, Problem
from crdtrack.offline.loading import Loader, sharing_gates
from crdtrack.offline.request import (
    ADMISSION,
    Request,
    choose_checks,
    fit_checks,
    idle_options,
    read_files,
    references_needed,
)
from crdtrack.offline.results import Result
from crdtrack.offline.wording import name_of, suggestion
from crdtrack.schema.eras import NEWEST

if TYPE_CHECKING:
    from crdtrack.offline.references import OtherSide

Note = Callable[[str], None]


class UnreadableTarget(BadInput):
    """The only target cannot be read, so nothing else is tried."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.message)
        self.result = Result.of_problem(problem, None)


def check_targets(request: Request, note: Note) -> list[Result]:
    """At least one result. `note` is told what concerns the whole run, even one that raises."""
    request = request._replace(targets=list(dict.fromkeys(request.targets)))
    loader = Loader(request.kubernetes, request.access, request.exclude)
    checks = choose_checks(request)
    waive = _waiving(request, note)
    targets = sharing_gates([_load_target(loader, each, request) for each in request.targets])
    checks = fit_checks(request, checks, targets)
    for text in dict.fromkeys((*idle_options(request, checks), *_notes_on(request, targets))):
        note(text)
    sides = {
        reference: _load_reference(loader, reference, target, note)
        for reference, target in references_needed(request, checks).items()
    }
    run = Run(request, targets, sides, note)
    if request.dry_run_on is None:
        results = list(run.results(checks))
    else:
        results = _with_dry_run(run, checks, request.dry_run_on)
    for cluster in filter(None, (target.cluster for target in targets)):
        from crdtrack.offline.installed import notes_on

        for text in notes_on(cluster, results, request):
            note(text)
    _require_something_judged(request, targets, results)
    if declared := sides.get(Reference.DECLARED):
        from crdtrack.offline.declared import require_a_comparison

        results = require_a_comparison(results, declared.loaded, request)
    return waive(results)


def _notes_on(request: Request, targets: Sequence[Loaded]) -> Iterator[str]:
    """If every target is empty, that is the run's error instead."""
    for name, target in zip(request.targets, targets, strict=True):
        yield from target.notes
        if not (target.entries or target.gates) and any(other.entries for other in targets):
            yield f"there is no CustomResourceDefinition to check in {name_of([name])}"


def _load_target(loader: Loader, target: str, request: Request) -> Loaded:
    try:
        loaded = loader.load(target)
        image = loaded.image
        if (
            image
            and image.kind is OriginKind.RELEASE
            and not (request.kubernetes or image.kubernetes)
        ):
            raise BadInput(f"{target} does not state its Kubernetes version; give --kubernetes")
    except CrdtrackError as error:
        problem = Problem(target, one_line(str(error)))
        if len(request.targets) == 1:
            raise UnreadableTarget(problem) from error
        return Loaded([problem])
    return loaded


def _load_reference(loader: Loader, reference: Reference, target: str, note: Note) -> "OtherSide":
    """Notes on what it leaves out are not passed on: they would repeat those of the targets."""
    from crdtrack.offline.references import OtherSide

    if reference is Reference.AGAINST:
        loaded = loader.load_base(target)
        if not loaded.entries:
            note(loaded.notes[-1])
    elif not (loaded := loader.load(target)).entries:
        raise NotFound(f"--{reference}: there is no CRD in {name_of([target])}")
    return OtherSide(loaded)


def _with_dry_run(run: Run, checks: list[Check], cluster: str) -> list[Result]:
    from crdtrack.offline.dry_run import dry_run_check

    with dry_run_check(cluster) as server:
        results = list(run.results([server if c.name == ADMISSION else c for c in checks]))
    # Its behaviour is the server's version, whichever version it is asked about.
    version = KubernetesVersion.parse(server.behaviour(NEWEST))
    return [r._replace(kubernetes=version) if r.check == ADMISSION else r for r in results]


def _waiving(request: Request, note: Note) -> Callable[[list[Result]], list[Result]]:
    """Reads the files at once, so that a slip in one does not wait for an image to be pulled."""
    if not request.waivers:
        return lambda results: results
    from crdtrack.offline.waivers import apply_waivers, idle_waivers, read_waivers

    waivers = [waiver for file in read_files(request.waivers) for waiver in read_waivers(file)]
    today = datetime.now(UTC).date()

    def waive(results: list[Result]) -> list[Result]:
        results = apply_waivers(results, waivers, today)
        for text in idle_waivers(results, waivers, request, today):
            note(text)
        return results

    return waive


def _require_something_judged(
    request: Request, targets: Sequence[Loaded], results: list[Result]
) -> None:
    where = name_of(request.targets)
    names = {each.crd.name for target in targets for each in target.crds}
    problems = [problem for target in targets for problem in target.problems]
    judged = {result.crd for result in results}
    for name in request.crds:
        if name in names and name not in judged:
            raise NotFound(f"none of the chosen checks is about {name}")
        if name not in judged and any(t.cluster and name in t.cluster.unserved for t in targets):
            raise NotFound(f"{where} does not serve {name}")
        if name not in judged:
            unread = f"; {count(len(problems), 'file')} could not be read" if problems else ""
            cause = f" ({problems[0]})" if problems else ""
            hint = unread + cause + suggestion(name, names)
            raise NotFound(f"there is no CRD named {name!r} in {where}{hint}")
    if not results and names and request.checks:
        raise NotFound(f"none of the chosen checks is about any CRD in {where}")
    if not results:
        raise NotFound(f"there is no CustomResourceDefinition to check in {where}")
