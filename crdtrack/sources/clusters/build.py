"""From a snapshot to the build that is checked."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, Manifests, OriginKind, ReleaseImage
from crdtrack.sources.clusters.crds import as_bytes, lasting_part, why_not_served
from crdtrack.sources.clusters.evidence import (
    Unpaired,
    Work,
    installed_work,
    missing_work,
    owner_of,
    planned_work,
)
from crdtrack.sources.clusters.operators import Operators
from crdtrack.sources.clusters.pairing import Declaration, pair
from crdtrack.sources.clusters.plans import Step, steps_by_crd
from crdtrack.sources.clusters.snapshot import CRD, Snapshot, name_of
from crdtrack.sources.clusters.versions import running_version


@dataclass(frozen=True, kw_only=True)
class ClusterBuild(Manifests):
    """Also tells what was left out, and can be paired with declarations that come later."""

    image: ReleaseImage
    evidence: tuple[Work | Unpaired, ...] = ()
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
    evidence: list[Work | Unpaired] = []
    for name in sorted(crds.keys() | steps.keys()):
        own = steps.get(name, [])
        evidence += planned_work(name, own, operators, version)
        if name not in crds or name in unserved:
            evidence += missing_work(name, own, operators)
            continue
        file = ManifestFile(f"crd/{name}", as_bytes(lasting_part(crds[name])))
        if owner := owner_of(name, own, operators):
            file = replace(file, operator=owner.name, version=owner.version)
        files.append(file)
        evidence.append(installed_work(crds[name], file, own, operators, version))
    files += _unreadable_steps(steps)
    image = ReleaseImage(
        version.name, "", None, version.since, version.kubernetes, OriginKind.CLUSTER
    )
    build = ClusterBuild(tuple(files), image=image, evidence=tuple(evidence), unserved=unserved)
    return build.paired_with(())


def _unreadable_steps(steps: Mapping[str, Sequence[Step]]) -> list[ManifestFile]:
    """What OLM planned there may be the fault, so the rest must not pass for the whole."""
    return [
        ManifestFile(step.path, b"", problem=step.problem)
        for each in steps.values()
        for step in each
        if step.problem and not step.in_bundle
    ]


def _identity(file: ManifestFile) -> str:
    """Without the path, since OLM names its plans at random."""
    return f"{_hash(file.data)} {file.operator} {file.version} {file.problem}"


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
