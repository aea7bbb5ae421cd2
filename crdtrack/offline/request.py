"""What `crdtrack check` was asked to do, and which checks that means."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crdtrack.checks import bundle
from crdtrack.checks.base import Check, CheckInput, Reference
from crdtrack.checks.catalog import CHECKS, COMPARISONS, find_check
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.results import Judgement, Severity
from crdtrack.model.text import did_you_mean, listing
from crdtrack.offline.loaded import Loaded, name_of
from crdtrack.schema.payloads import Payload
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.targets import read_target

ADMISSION = "admission"
BUNDLE = bundle.CHECK.name
FIDELITY = "fidelity"
OBJECTS = "objects"
_EXPECT = "expect"
_GATES_OF_A_CHECKOUT = "payload-manifests/featuregates"


class Request(NamedTuple):
    """One field for each option of the command."""

    targets: Sequence[str]
    checks: Sequence[str] = ()
    crds: Sequence[str] = ()
    kubernetes: KubernetesVersion | None = None
    against: str | None = None
    declared: str | None = None
    objects: Sequence[str] = ()
    expect: Sequence[str] = ()
    dry_run_on: str | None = None
    only_new: bool = False
    waivers: Sequence[str] = ()
    write_waivers: str | None = None
    reason: str | None = None
    errors: Sequence[str] = ()
    warnings: Sequence[str] = ()
    exclude: Sequence[str] = ()
    access: RegistryAccess | None = None

    @property
    def references(self) -> dict[Reference, str]:
        given = {Reference.AGAINST: self.against, Reference.DECLARED: self.declared}
        return {reference: target for reference, target in given.items() if target is not None}

    @property
    def checks_objects(self) -> bool:
        """That check stands apart, since it goes through the objects once for all CRDs."""
        return not self.checks or OBJECTS in self.checks

    def wants(self, crd_name: str) -> bool:
        return not self.crds or any(fnmatchcase(crd_name, glob) for glob in self.crds)

    def severities(self) -> Mapping[str, Severity]:
        if not (self.errors or self.warnings):
            return {}
        from crdtrack.checks.rules import severities_of

        return severities_of(self.errors, self.warnings)


def choose_checks(request: Request) -> list[Check]:
    """Those named or, if none is, all that have what they need."""
    _refuse_contradictions(request)
    expectations: Mapping[str, Mapping[str, Check]] = {}
    if request.expect:
        expectations = _expected_checks(
            map(files_in, dict.fromkeys(request.expect)), request.targets
        )
    comparisons = [name for name, needs in COMPARISONS.items() if needs in request.references]
    chosen: dict[str, Check] = {}
    for name in request.checks or [*CHECKS, *comparisons, *([_EXPECT] if expectations else [])]:
        if name.partition(":")[0] == _EXPECT:
            chosen |= _expectations_named(name, expectations)
        elif name in COMPARISONS and name not in (*comparisons, FIDELITY):
            raise BadInput(f"the check {name} compares, so it needs --{COMPARISONS[name]} TARGET")
        elif name != OBJECTS:
            chosen[name] = find_check(name)
    if request.dry_run_on is not None and ADMISSION not in chosen:
        raise BadInput(f"--dry-run-on is for the check {ADMISSION}, which --check leaves out")
    return list(chosen.values())


def fit_checks(request: Request, checks: list[Check], targets: Sequence[Loaded]) -> list[Check]:
    """Two checks can be given what they need by the targets, which is known only now."""
    has_bundle = any(target.owned for target in targets)
    has_cluster = any(target.cluster for target in targets)
    if not request.checks:
        implied = {BUNDLE: has_bundle, FIDELITY: has_cluster and request.declared is None}
        return checks + [find_check(name) for name, is_implied in implied.items() if is_implied]
    if any(target.problems for target in targets):
        return checks  # What they need may be in what could not be read.
    if FIDELITY in request.checks and request.declared is None and not has_cluster:
        raise BadInput(f"the check {FIDELITY} compares, so it needs --declared TARGET")
    has_examples = any(each.examples for target in targets for each in target.owned)
    if OBJECTS in request.checks and not (request.objects or has_examples):
        raise BadInput(f"the check {OBJECTS} needs --objects, or a bundle with alm-examples")
    if BUNDLE in request.checks and not has_bundle:
        where = name_of(request.targets)
        raise NotFound(f"the check {BUNDLE} found no bundle that owns a CRD in {where}")
    return checks


def idle_options(request: Request, checks: Sequence[Check]) -> Iterator[str]:
    """A note for each option that `--check` leaves with nothing to do."""
    for reference in request.references.keys() - references_needed(request, checks).keys():
        yield f"--{reference} has no effect, since --check leaves out the check that uses it"
    if request.objects and not request.checks_objects:
        yield f"--objects has no effect, since --check leaves out {OBJECTS}"
    if request.expect and not any(check.only_crd for check in checks):
        yield f"--expect has no effect, since --check names no expectation; add --check {_EXPECT}"


def references_needed(request: Request, checks: Sequence[Check]) -> dict[Reference, str]:
    needed = {check.reference for check in checks}
    if request.only_new or (request.objects and request.checks_objects):
        needed.add(Reference.AGAINST)
    return {key: target for key, target in request.references.items() if key in needed}


def read_files(targets: Sequence[str]) -> Iterator[ManifestFile]:
    return (file for target in dict.fromkeys(targets) for file in files_in(target))


def files_in(target: str) -> Sequence[ManifestFile]:
    """The files that an option names. Unlike with CRDs, one that is unreadable ends the run."""
    files = read_target(target).files
    if not files:
        raise BadInput(f"there is no YAML or JSON file in {target}")
    for file in files:
        if file.problem:
            raise BadInput(f"{file.path}: {file.problem}")
    return files


def _refuse_contradictions(request: Request) -> None:
    readers = {
        "TARGET": request.targets,
        "--objects": request.objects,
        "--expect": request.expect,
        "--waivers": request.waivers,
        **{f"--{reference}": [target] for reference, target in request.references.items()},
    }
    if len(piped := [option for option, targets in readers.items() if "-" in targets]) > 1:
        raise BadInput(f"standard input can be read once, but {' and '.join(piped)} name it")
    if (request.write_waivers is None) != (request.reason is None):
        raise BadInput("--write-waivers FILE and --reason TEXT go together")
    if request.only_new and request.against is None:
        raise BadInput("--only-new needs the base: give --against TARGET")


def _expectations_named(name: str, given: Mapping[str, Mapping[str, Check]]) -> Mapping[str, Check]:
    if not given:
        raise BadInput(f"the check {name} needs the file that holds it: give --expect FILE")
    if name == _EXPECT:
        return {key: check for checks in given.values() for key, check in checks.items()}
    if name not in given:
        hint = did_you_mean(name, given) or f"; there are {listing(list(given))}"
        raise BadInput(f"there is no expectation {name} in the files given{hint}")
    return given[name]


def _expected_checks(
    expect: Iterable[Sequence[ManifestFile]], targets: Sequence[str]
) -> dict[str, dict[str, Check]]:
    """The checks that each name selects. A suite's name selects each of its tests."""
    from crdtrack.checks.expect import Suite, collect_expectations

    gates = cache(lambda: _gates_around(targets))
    choices: dict[str, dict[str, Check]] = {}
    for each in collect_expectations(expect):
        checks = each.reported_checks if isinstance(each, Suite) else each.checks
        if isinstance(each, Suite) and each.gates:
            checks = tuple(_falling_back_on(gates, check) for check in checks)
        choices |= {check.name: {check.name: check} for check in checks}
        choices[each.check.name] = {check.name: check for check in checks}
    return choices


def _falling_back_on(gates: Callable[[], Payload], check: Check) -> Check:
    def judge(given: CheckInput) -> Judgement:
        speaks_for_itself = given.payload.states_gates or given.payload.is_release
        return check.judge(given if speaks_for_itself else given._replace(payload=gates()))

    return check._replace(judge=judge)


def _gates_around(targets: Sequence[str]) -> Payload:
    """Those among the plain files that were named, or else in the checkout of openshift/api."""
    paths = [Path(target).resolve() for target in targets if Path(target).exists()]
    checkouts = (folder / _GATES_OF_A_CHECKOUT for path in paths for folder in path.parents)
    for places in (paths if len(paths) > 1 else (), filter(Path.is_dir, dict.fromkeys(checkouts))):
        read = (read_target(str(place)) for place in places)
        payload = Payload.of([file for each in read if not each.image for file in each.files], None)
        if payload.states_gates:
            return payload
    return Payload()
