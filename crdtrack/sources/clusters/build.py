"""From a snapshot to the build that is checked: each CRD beside the manifest that declared it."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import Installation, ManifestFile, Manifests, OriginKind, ReleaseImage
from crdtrack.model.results import overlap
from crdtrack.schema.crd import Crd
from crdtrack.schema.kustomize.building import Kustomizer
from crdtrack.schema.patches import is_patch, listed_patches
from crdtrack.schema.reader import Unread, must_be_parsed, read_crds
from crdtrack.sources.clusters.snapshot import (
    CRD,
    InstallStep,
    Object,
    Operator,
    Operators,
    RunningVersion,
    Snapshot,
    as_bytes,
    last_written,
    lasting_part,
    name_of,
    running_version,
    steps_by_crd,
    why_not_served,
    written_for,
)


class Unpaired(NamedTuple):
    """A CRD, as installed or planned, that cannot be compared with its declaration."""

    crd: str
    file: ManifestFile
    reason: str


@dataclass(frozen=True)
class InstalledCrd:
    """A CRD as the current version installed it, or planned to."""

    crd: str
    file: ManifestFile
    bundled: ManifestFile | None = None
    """Its declaration, where the cluster has kept the bundle."""
    lacks: str = "nothing declares it"
    superseded: bool = False
    """A later plan is for another version of the operator."""


def owner_of(crd: str, steps: Sequence[InstallStep], operators: Operators) -> Operator | None:
    owners, last = operators.owning(crd), _installer(steps)
    planned = operators.named(last.csv) if last and last.csv else None
    return owners[0] if owners and planned not in owners else planned


def planned_crds(
    crd: str, steps: Sequence[InstallStep], operators: Operators, version: RunningVersion
) -> Iterator[InstalledCrd | Unpaired]:
    """A step that points to its bundle shows nothing of what OLM made of the CRD."""
    if steps and not any(step.is_current for step in steps):
        yield Unpaired(crd, _file(steps[-1], operators), _too_old(steps[-1], version))
    for step in steps:
        if step.is_current and not step.in_bundle:
            file = _file(step, operators)
            if step.problem:
                yield Unpaired(crd, file, step.problem)
            else:
                yield InstalledCrd(crd, file, superseded=step.csv != steps[-1].csv)


def missing_crds(
    crd: str, steps: Sequence[InstallStep], operators: Operators
) -> Iterator[Unpaired]:
    """For a CRD that the snapshot lacks, as when only the plans were saved."""
    step = _installer(steps)
    if step and step.is_current:
        reason = f"{step.namespace}/{step.plan} installed it, but it is missing or is not served"
        yield Unpaired(crd, _file(step, operators), reason)


def installed_crd(
    crd: Object,
    file: ManifestFile,
    steps: Sequence[InstallStep],
    operators: Operators,
    version: RunningVersion,
) -> InstalledCrd | Unpaired:
    name, step = name_of(crd), _installer(steps)
    if doubt := _doubt(crd, step, operators.owning(name), version):
        return Unpaired(name, file, doubt)
    if not (step and step.in_bundle):
        return InstalledCrd(name, file)
    if step.problem:
        return InstalledCrd(name, file, lacks=step.problem)
    return InstalledCrd(name, file, bundled=_file(step, operators))


def _doubt(
    crd: Object, step: InstallStep | None, owners: Sequence[Operator], version: RunningVersion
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


def _installer(steps: Sequence[InstallStep]) -> InstallStep | None:
    return next((step for step in reversed(steps) if step.carried_out), None)


def _too_old(step: InstallStep, version: RunningVersion) -> str:
    return (
        f"the InstallPlan {step.namespace}/{step.plan} is not dated after the cluster reached "
        f"{version.name}; install the operator again"
    )


def _file(step: InstallStep, operators: Operators) -> ManifestFile:
    operator = operators.named(step.csv)
    data = as_bytes(step.manifest)
    return ManifestFile(step.path, data, operator.name or None, version=operator.version)


class Declaration(NamedTuple):
    crd: Crd
    path: str
    version: str | None
    """None for a plain file, which is taken to be of whichever version is installed."""

    @classmethod
    def of(cls, crd: Crd, file: ManifestFile, image: ReleaseImage | None) -> "Declaration":
        release = image.version if image and image.kind is OriginKind.RELEASE else None
        return cls(crd, file.path, file.version or release)


def declarations(declared: Manifests) -> list[Declaration]:
    """Raises BadInput rather than leave one out."""
    patches = listed_patches(declared.files)
    built = Kustomizer().build_all(() if declared.image else declared.files, declared.referenced)
    for failure in built.failures:
        if failure.may_hide_crds:
            raise BadInput(failure.cause)
    found = []
    for entry, file, _ in built.made:
        if isinstance(entry, Unread):
            raise BadInput(f"{file.path}: {entry.cause}")
        found.append(Declaration.of(entry.crd, file, None))
    for file in declared.files:
        if file.problem:
            raise BadInput(f"{file.path}: {file.problem}")
        for crd in (
            read_crds(file.data, file.path)
            if must_be_parsed(file) and file.path not in built.used
            else ()
        ):
            if not (crd.deleted or is_patch(crd, file.path, patches)):
                found.append(Declaration.of(crd, file, declared.image))
    return found


def pair(
    evidence: Iterable[InstalledCrd | Unpaired],
    declared: Iterable[Declaration],
    cluster_version: str,
) -> tuple[tuple[Installation, ...], tuple[Unpaired, ...]]:
    """A CRD that is no operator's, and that nothing declares, is neither paired nor missed."""
    by_name = defaultdict(list)
    for declaration in declared:
        by_name[declaration.crd.name].append(declaration)
    pairs: dict[tuple[bytes, bytes, str | None], Installation] = {}
    unpaired: dict[tuple[str, str], Unpaired] = {}
    for each in evidence:
        if isinstance(each, Unpaired):
            found: ManifestFile | str = each.reason
        else:
            found = each.bundled or _declaration(each, by_name[each.crd], cluster_version)
        if isinstance(found, ManifestFile):
            key = (each.file.data, found.data, each.file.version)
            pairs.setdefault(key, Installation(each.file, found))
        elif each.file.operator or by_name[each.crd]:
            unpaired.setdefault((each.crd, found), Unpaired(each.crd, each.file, found))
    return tuple(pairs.values()), tuple(unpaired.values())


def _declaration(
    installed: InstalledCrd, namesakes: Sequence[Declaration], cluster_version: str
) -> ManifestFile | str:
    """The manifest that declared the CRD, or why there is none."""
    if not namesakes:
        return installed.lacks
    version = installed.file.version
    found = [each for each in namesakes if each.version == (version or cluster_version)]
    if not found and not installed.superseded:
        found = [each for each in namesakes if each.version is None]
    if not found:
        stated = sorted({each.version or "the newest version" for each in namesakes})
        return f"it is of version {version or 'unknown'}, but {' and '.join(stated)} is declared"
    variant = read_crds(installed.file.data, installed.file.path)[0].variant
    same = [each for each in found if each.crd.variant == variant]
    found = same or [each for each in found if overlap(each.crd.variant, variant)] or found
    first, *others = found
    for other in others:
        if other.crd.document.get("spec") != first.crd.document.get("spec"):
            return f"{first.path} and {other.path} declare it differently; give only one"
    return ManifestFile(first.path, as_bytes(first.crd.document), version=first.version)


@dataclass(frozen=True, kw_only=True)
class ClusterBuild(Manifests):
    """Also tells what was left out, and can be paired with declarations that come later."""

    image: ReleaseImage
    evidence: tuple[InstalledCrd | Unpaired, ...] = ()
    unpaired: tuple[Unpaired, ...] = ()
    unserved: Mapping[str, str] = field(default_factory=dict)
    """The CRDs that are not in `files`, each with the reason."""

    def paired_with(self, declared: Iterable[Declaration]) -> "ClusterBuild":
        installations, unpaired = pair(self.evidence, declared, self.image.version)
        pairs = sorted(
            [_identity(each.installed), _hash(each.declared.data)] for each in installations
        )
        content = {
            "version": [self.image.version, str(self.image.kubernetes)],
            "files": sorted(map(_identity, self.files)),
            "installations": pairs,
        }
        image = replace(self.image, digest=f"sha256:{_hash(as_bytes(content))}")
        return replace(self, image=image, installations=installations, unpaired=unpaired)


def build_of(snapshot: Snapshot) -> ClusterBuild:
    version = running_version(snapshot)
    if version.unsettled:
        raise BadInput(version.unsettled)
    operators, steps = Operators(snapshot), steps_by_crd(snapshot, version)
    crds = {name_of(crd): crd for crd in snapshot.all(CRD)}
    unserved = {name: reason for name, crd in crds.items() if (reason := why_not_served(crd))}
    files = list(snapshot.unreadable)
    evidence: list[InstalledCrd | Unpaired] = []
    for name in sorted(crds.keys() | steps.keys()):
        own = steps.get(name, [])
        evidence += planned_crds(name, own, operators, version)
        if name not in crds or name in unserved:
            evidence += missing_crds(name, own, operators)
            continue
        file = ManifestFile(f"crd/{name}", as_bytes(lasting_part(crds[name])))
        if owner := owner_of(name, own, operators):
            file = replace(file, operator=owner.name, version=owner.version)
        files.append(file)
        evidence.append(installed_crd(crds[name], file, own, operators, version))
    files += _unreadable_steps(steps)
    image = ReleaseImage(
        version.name, "", None, version.since, version.kubernetes, OriginKind.CLUSTER
    )
    build = ClusterBuild(tuple(files), image=image, evidence=tuple(evidence), unserved=unserved)
    return build.paired_with(())


def _unreadable_steps(steps: Mapping[str, Sequence[InstallStep]]) -> list[ManifestFile]:
    """Steps whose manifest cannot be read. They may hide a fault, so they are reported."""
    return [
        ManifestFile(step.path, b"", problem=step.problem)
        for each in steps.values()
        for step in each
        if step.problem and not step.in_bundle
    ]


def _identity(file: ManifestFile) -> str:
    """What tells this file from others. The path is left out: OLM names its plans at random."""
    return f"{_hash(file.data)} {file.operator} {file.version} {file.problem}"


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
