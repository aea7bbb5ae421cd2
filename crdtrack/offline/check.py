"""Run checks on targets, with no config and no database."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from crdtrack.checks.base import Check, CheckInput, Reference, applies
from crdtrack.checks.serving import CHECK as SERVING
from crdtrack.checks.serving import Member, claims_of, rivals_among
from crdtrack.model.errors import BadInput, CrdtrackError, NotFound
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import OriginKind
from crdtrack.model.results import Finding, Judgement, Outcome, Severity
from crdtrack.model.text import count, listing, one_line
from crdtrack.offline.loaded import (
    Loaded,
    LoadedCrd,
    Problem,
    by_name,
    hiding,
    name_of,
    size_of,
    suggestion,
)
from crdtrack.offline.loading import Loader, sharing_gates
from crdtrack.offline.parallel import map_on_all_cores
from crdtrack.offline.request import (
    ADMISSION,
    BUNDLE,
    FIDELITY,
    Request,
    choose_checks,
    fit_checks,
    idle_options,
    references_needed,
)
from crdtrack.offline.results import Result, not_judged
from crdtrack.schema.crd import Crd
from crdtrack.schema.eras import NEWEST

Note = Callable[[str], None]

if TYPE_CHECKING:
    from crdtrack.offline.references import OtherSide


class _Verdict(NamedTuple):
    check: str
    judgement: Judgement
    preexisting: frozenset[Finding]


class CheckRun:
    """One run of `crdtrack check`. `sides` holds what `--against` and `--declared` name."""

    def __init__(
        self,
        request: Request,
        targets: Sequence[Loaded],
        sides: Mapping[Reference, "OtherSide"],
        note: Callable[[str], None],
    ) -> None:
        self._request = request
        self._targets = targets
        self._sides = sides
        self._crds = [crd for target in targets for crd in target.crds]
        self._problems = [problem for target in targets for problem in target.problems]
        self._image = targets[0].image if len(targets) == 1 else None
        self._note = note
        # An image or a cluster is a whole. Plain files are applied together.
        files = [crd for target in targets if not target.image for crd in target.crds]
        wholes = [each.crds for each in targets if each.image]
        wholes += [side.loaded.crds for side in sides.values() if request.only_new]
        self._rivals = {key: crds for whole in (files, *wholes) for key, crds in _rivals(whole)}

    def results(self, checks: Sequence[Check]) -> Iterator[Result]:
        for target in self._targets:
            yield from self._present(target, [c for c in checks if self._judges_files(c, target)])
            for check in checks:
                if not self._judges_files(check, target):
                    yield from self._beyond_files(target, check)
                elif target.cluster and check is SERVING:
                    from crdtrack.offline.installed import not_established

                    yield from not_established(target.cluster, self._request)
        for check in checks:
            if check.reference and check.judges_absence:
                yield from self._gone(check, self._sides[check.reference])
            if check.only_crd:
                yield from self._expected(check, check.only_crd)
        for side in self._sides.values():
            image = side.loaded.image
            for problem in side.loaded.problems:
                yield Result.of_problem(problem, image.version if image else None)

    def _judges_files(self, check: Check, target: Loaded) -> bool:
        """If not, it judges what a bundle owns, or a cluster's installed and declared CRDs."""
        if check.name == FIDELITY:
            return not target.cluster and Reference.DECLARED in self._sides
        return check.name != BUNDLE

    def _present(self, target: Loaded, checks: Sequence[Check]) -> Iterator[Result]:
        version = target.image.version if target.image else None
        wanted = [each for each in target.crds if self._request.wants(each.crd.name)]
        # A CRD's variants stay in one process, as they share most of their work.
        named = by_name(wanted)
        judge = partial(self._verdicts, checks)
        judged = map_on_all_cores(judge, list(named.values()), size_of(wanted))
        verdicts = dict(zip(named, map(iter, judged), strict=True))
        for entry in target.entries:
            if isinstance(entry, Problem):
                yield Result.of_problem(entry, version)
            elif entry.crd.name in named:
                for check, judgement, old in next(verdicts[entry.crd.name]):
                    result = Result.of_crd(entry, check, judgement, version)
                    yield result._replace(preexisting=old) if old else result

    def _verdicts(self, checks: Sequence[Check], files: list[LoadedCrd]) -> list[list[_Verdict]]:
        """For each file of one CRD, those of the checks that apply to it."""

        def verdict(check: Check, subject: LoadedCrd) -> _Verdict:
            judgement = self._judge(check, subject)
            return _Verdict(check.name, judgement, self._in_base(check, subject, judgement))

        applying = [check for check in checks if applies(check, files[0].crd.name, absent=False)]
        return [[verdict(check, subject) for check in applying] for subject in files]

    def _beyond_files(self, target: Loaded, check: Check) -> Iterator[Result]:
        """The results of a check whose subjects are not simply the CRDs in the files."""
        known = set()
        if self._request.only_new:
            known = {
                (old.crd.name, finding.rule, finding.path, finding.severity)
                for old, judgement in self._subjects(self._sides[Reference.AGAINST].loaded, check)
                if judgement.outcome is Outcome.FAIL
                for finding in judgement.findings
            }
        version = target.image.version if target.image else None
        for subject, judgement in self._subjects(target, check):
            name = subject.crd.name
            old = (f for f in judgement.findings if (name, f.rule, f.path, f.severity) in known)
            result = Result.of_crd(subject, check.name, judgement, version)
            yield result._replace(preexisting=frozenset(old))

    def _subjects(self, loaded: Loaded, check: Check) -> Iterator[tuple[LoadedCrd, Judgement]]:
        if check.name == BUNDLE:
            wanted = (each for each in loaded.owned if self._request.wants(each.crd.name))
            yield from ((each, self._judge(check, each)) for each in wanted)
        elif loaded.cluster:
            from crdtrack.offline.installed import fidelity_of

            side = self._sides.get(Reference.DECLARED)
            declared = side.loaded if side else None
            yield from fidelity_of(check, loaded.cluster, declared, self._request)

    def _gone(self, check: Check, side: "OtherSide") -> Iterator[Result]:
        """The results for the CRDs that only the other side has."""
        absent = [
            each
            for each in side.absent_from(self._targets, self._request.crds)
            if self._request.wants(each.crd.name) and applies(check, each.crd.name, absent=True)
        ]
        if side.outgrows(self._targets):
            absent = self._asked_for_by_name(absent, check)
        for subject in absent:
            if self._image and self._image.kubernetes and not self._request.kubernetes:
                subject = subject._replace(kubernetes=self._image.kubernetes)
            if problem := hiding(subject.crd.name, self._problems):
                message = f"The CRD is gone, or is in {problem.file}, which cannot be read."
                judgement = not_judged("crd-unreadable", message)
            else:
                judgement = self._judge(check, subject)
            yield Result.of_crd(subject, check.name, judgement, self._version)

    def _asked_for_by_name(self, absent: list[LoadedCrd], check: Check) -> list[LoadedCrd]:
        if {each.crd.name for each in absent}.intersection(self._request.crds):
            named = set(self._request.crds) - {each.crd.name for each in self._crds}
            return [each for each in absent if each.crd.name in named]
        if self._crds and (names := sorted({each.crd.name for each in absent})):
            self._note(
                f"the target is one file, so what only --{check.reference} has is not called gone "
                f"({count(len(names), 'CRD')}: {listing(names)}); name a folder to find removals"
            )
        return []

    def _expected(self, check: Check, name: str) -> Iterator[Result]:
        """An error if no target has the one CRD that this check is about."""
        names = {each.crd.name for each in self._crds}
        if name in names or not self._request.wants(name):
            return
        targets = self._request.targets
        message = f"There is no CRD named {name} in {name_of(targets)}{suggestion(name, names)}"
        if problem := hiding(name, self._problems):
            message = f"The CRD is not there, or is in {problem.file}, which cannot be read"
        judgement = not_judged("crd-missing", message if message.endswith("?") else f"{message}.")
        yield Result(targets[0], judgement, version=self._version, crd=name, check=check.name)

    @property
    def _version(self) -> str | None:
        return self._image.version if self._image else None

    def _judge(self, check: Check, subject: LoadedCrd) -> Judgement:
        given = CheckInput(
            subject.crd, subject.kubernetes, subject.kubernetes_assumed, payload=subject.payload
        )
        if check.needs_neighbours:
            given = given._replace(neighbours=self._rivals.get(_identity(subject), ()))
        if check.reference is None:
            return check.judge(given)
        side = self._sides[check.reference]
        references = tuple(each.crd for each in side.counterparts(subject))
        is_plain_file = not any(target.image for target in self._targets)
        judgement = check.judge(given._replace(references=references, is_plain_file=is_plain_file))
        problem = side.obscured_by(subject.crd)
        if problem and judgement.outcome is not Outcome.FAIL:
            message = (
                f"What to compare the CRD with may be in {problem.file}, which cannot be read."
            )
            return not_judged("reference-unreadable", message)
        return judgement

    def _in_base(self, check: Check, subject: LoadedCrd, new: Judgement) -> frozenset[Finding]:
        """With `--only-new`, the findings that the same check makes of the base."""
        if not (self._request.only_new and new.findings) or check.reference is Reference.AGAINST:
            return frozenset()
        if new.outcome is Outcome.ERROR:
            return frozenset()  # What could not be judged may have become worse.
        known = set()
        for old in self._sides[Reference.AGAINST].counterparts(subject):
            if old.kubernetes_assumed and not subject.kubernetes_assumed:
                old = old._replace(kubernetes=subject.kubernetes, kubernetes_assumed=False)
            for finding in self._judge(check, old).findings:
                # A warning that has become an error is new.
                known |= {
                    (finding.rule, finding.path, s) for s in (finding.severity, Severity.WARNING)
                }
        return frozenset(f for f in new.findings if (f.rule, f.path, f.severity) in known)


def _identity(loaded: LoadedCrd) -> object:
    """Files with equal bytes share their `Crd`, even across targets."""
    return id(loaded.source), id(loaded.crd)


def _rivals(crds: Sequence[LoadedCrd]) -> Iterator[tuple[object, tuple[Crd, ...]]]:
    """For each CRD that has any, by its identity: the others that claim one of its names."""
    members = [
        Member(crd.name, frozenset(claims_of(crd)), crd.variant, source.operator, source.version)
        for crd, source in ((each.crd, each.source) for each in crds)
    ]
    for index, others in rivals_among(members).items():
        yield _identity(crds[index]), tuple(crds[other].crd for other in others)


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
    settle = settling(request, note)
    targets = sharing_gates([_load_target(loader, each, request) for each in request.targets])
    checks = fit_checks(request, checks, targets)
    for text in dict.fromkeys((*idle_options(request, checks), *_notes_on(request, targets))):
        note(text)
    sides = {
        reference: _load_reference(loader, reference, target, note)
        for reference, target in references_needed(request, checks).items()
    }
    run = CheckRun(request, targets, sides, note)
    if request.dry_run_on is None:
        results = list(run.results(checks))
    else:
        results = _with_dry_run(run, checks, request.dry_run_on)
    has_examples = any(each.examples for target in targets for each in target.owned)
    if request.checks_objects and (request.objects or has_examples):
        from crdtrack.offline.objects import results_of_examples, results_of_objects

        base = sides.get(Reference.AGAINST)
        gone = [r.origin for r in results if r.is_gone and isinstance(r.origin, LoadedCrd)]
        results += results_of_objects(request, targets, base, gone, loader.is_excluded, note)
        results += results_of_examples(request, targets, base)
    for cluster in filter(None, (target.cluster for target in targets)):
        from crdtrack.offline.installed import notes_on

        for text in notes_on(cluster, results, request):
            note(text)
    _require_something_judged(request, targets, results)
    if declared := sides.get(Reference.DECLARED):
        from crdtrack.offline.installed import require_a_comparison

        results = require_a_comparison(results, declared.loaded, request)
    return settle(results)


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


def _with_dry_run(run: CheckRun, checks: list[Check], cluster: str) -> list[Result]:
    from crdtrack.offline.dry_run import dry_run_check

    with dry_run_check(cluster) as server:
        results = list(run.results([server if c.name == ADMISSION else c for c in checks]))
    # Its behaviour is the server's version, whichever version it is asked about.
    version = KubernetesVersion.parse(server.behaviour(NEWEST))
    return [r._replace(kubernetes=version) if r.check == ADMISSION else r for r in results]


def settling(request: Request, note: Note) -> Callable[[list[Result]], list[Result]]:
    """What applies severities and waivers. A slip in them is raised now, before any pull."""
    severities = request.severities()
    if not request.waivers and request.write_waivers is None:
        return lambda results: [result.graded(severities) for result in results]
    from crdtrack.offline.waivers import Waiving

    waiving = Waiving(request, note)
    return lambda results: waiving.apply([result.graded(severities) for result in results])


def _require_something_judged(
    request: Request, targets: Sequence[Loaded], results: list[Result]
) -> None:
    where = name_of(request.targets)
    names = {each.crd.name for target in targets for each in target.crds}
    problems = [problem for target in targets for problem in target.problems]
    judged = {result.crd for result in results}
    for name in request.crds:
        if any(crd and fnmatchcase(crd, name) for crd in judged):
            continue
        if any(fnmatchcase(crd, name) for crd in names):
            raise NotFound(f"none of the chosen checks is about {name}")
        if any(t.cluster and name in t.cluster.unserved for t in targets):
            raise NotFound(f"{where} does not serve {name}")
        unread = f"; {count(len(problems), 'file')} could not be read" if problems else ""
        cause = f" ({problems[0]})" if problems else ""
        hint = unread + cause + suggestion(name, names)
        raise NotFound(f"there is no CRD named {name!r} in {where}{hint}")
    if not results and names and request.checks:
        raise NotFound(f"none of the chosen checks is about any CRD in {where}")
    if not results:
        raise NotFound(f"there is no CustomResourceDefinition to check in {where}")
