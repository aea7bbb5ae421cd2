"""Finding the declaration of each CRD that a cluster installed or planned."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import Installation, ManifestFile, Manifests, OriginKind, ReleaseImage
from crdtrack.model.variants import overlap
from crdtrack.schema.crd import Crd
from crdtrack.schema.kustomize.building import Kustomizer
from crdtrack.schema.patches import is_patch, listed_patches
from crdtrack.schema.reader import Unread, must_be_parsed, read_crds
from crdtrack.sources.clusters.crds import as_bytes
from crdtrack.sources.clusters.evidence import Unpaired, Work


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
    evidence: Iterable[Work | Unpaired], declared: Iterable[Declaration], cluster_version: str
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
    work: Work, namesakes: Sequence[Declaration], cluster_version: str
) -> ManifestFile | str:
    """The declaration, or why there is none."""
    if not namesakes:
        return work.lacks
    version = work.file.version
    found = [each for each in namesakes if each.version == (version or cluster_version)]
    if not found and not work.superseded:
        found = [each for each in namesakes if each.version is None]
    if not found:
        stated = sorted({each.version or "the newest version" for each in namesakes})
        return f"it is of version {version or 'unknown'}, but {' and '.join(stated)} is declared"
    variant = read_crds(work.file.data, work.file.path)[0].variant
    same = [each for each in found if each.crd.variant == variant]
    found = same or [each for each in found if overlap(each.crd.variant, variant)] or found
    first, *others = found
    for other in others:
        if other.crd.document.get("spec") != first.crd.document.get("spec"):
            return f"{first.path} and {other.path} declare it differently; give only one"
    return ManifestFile(first.path, as_bytes(first.crd.document), version=first.version)
