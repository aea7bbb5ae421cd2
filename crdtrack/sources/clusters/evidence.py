"""Which of a cluster's CRDs and plans are the work of the version that it runs now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.crd import Crd
from crdtrack.sources.clusters.crds import as_bytes, last_written, written_for
from crdtrack.sources.clusters.operators import Operator, Operators
from crdtrack.sources.clusters.plans import Step
from crdtrack.sources.clusters.snapshot import Object, name_of
from crdtrack.sources.clusters.versions import RunningVersion


class Unpaired(NamedTuple):
    """A CRD, as installed or planned, that cannot be compared with its declaration."""

    crd: str
    file: ManifestFile
    reason: str


@dataclass(frozen=True)
class Work:
    """A CRD as the current version installed it, or planned to."""

    crd: str
    file: ManifestFile
    bundled: ManifestFile | None = None
    """Its declaration, where the cluster has kept the bundle."""
    lacks: str = "nothing declares it"
    superseded: bool = False
    """A later plan is for another version of the operator."""


def owner_of(crd: str, steps: Sequence[Step], operators: Operators) -> Operator | None:
    owners, last = operators.owning(crd), _installer(steps)
    planned = operators.named(last.csv) if last and last.csv else None
    return owners[0] if owners and planned not in owners else planned


def planned_work(
    crd: str, steps: Sequence[Step], operators: Operators, version: RunningVersion
) -> Iterator[Work | Unpaired]:
    """A step that points to its bundle shows nothing of what OLM made of the CRD."""
    if steps and not any(step.is_current for step in steps):
        yield Unpaired(crd, _file(steps[-1], operators), _too_old(steps[-1], version))
    for step in steps:
        if step.is_current and not step.in_bundle:
            file = _file(step, operators)
            if step.problem:
                yield Unpaired(crd, file, step.problem)
            else:
                yield Work(crd, file, superseded=step.csv != steps[-1].csv)


def missing_work(crd: str, steps: Sequence[Step], operators: Operators) -> Iterator[Unpaired]:
    """For a CRD that the snapshot lacks, as when only the plans were saved."""
    step = _installer(steps)
    if step and step.is_current:
        reason = f"{step.namespace}/{step.plan} installed it, but it is missing or is not served"
        yield Unpaired(crd, _file(step, operators), reason)


def installed_work(
    crd: Object,
    file: ManifestFile,
    steps: Sequence[Step],
    operators: Operators,
    version: RunningVersion,
) -> Work | Unpaired:
    name, step = name_of(crd), _installer(steps)
    if doubt := _doubt(crd, step, operators.owning(name), version):
        return Unpaired(name, file, doubt)
    if not (step and step.in_bundle):
        return Work(name, file)
    if step.problem:
        return Work(name, file, lacks=step.problem)
    return Work(name, file, bundled=_file(step, operators))


def _doubt(
    crd: Object, step: Step | None, owners: Sequence[Operator], version: RunningVersion
) -> str | None:
    csvs = [owner.csv for owner in owners]
    if step and not step.is_current:
        return _too_old(step, version)
    if step and step.csv and csvs and step.csv not in csvs:
        return f"its last InstallPlan is for {step.csv}, but {csvs[0]} owns it"
    if not step and len({owner.version for owner in owners}) > 1:
        return f"no InstallPlan says which of {' and '.join(csvs)} installed it"
    written = last_written(crd)
    if step:
        # Older OLMs report a CRD that was left behind as Present, and do not touch it.
        is_rewritten = written_for(crd, step.namespace, step.csv)
        is_certain = is_rewritten or (step.created_crd and written is None)
    else:
        # The cluster-version operator keeps its CRDs as its own release has them.
        is_certain = bool(Crd(crd).variant.profiles) and not owners
    if is_certain or version.covers(written):
        return None
    return f"nothing shows that it was written since the cluster reached {version.name}"


def _installer(steps: Sequence[Step]) -> Step | None:
    return next((step for step in reversed(steps) if step.carried_out), None)


def _too_old(step: Step, version: RunningVersion) -> str:
    return (
        f"the InstallPlan {step.namespace}/{step.plan} is not dated after the cluster reached "
        f"{version.name}; install the operator again"
    )


def _file(step: Step, operators: Operators) -> ManifestFile:
    operator = operators.named(step.csv)
    data = as_bytes(step.manifest)
    return ManifestFile(step.path, data, operator.name or None, version=operator.version)
