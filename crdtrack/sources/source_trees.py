"""Making a build of plain files: the CRDs that a project's source tree would give a cluster."""

import hashlib
import json
import posixpath
from collections.abc import Container, Iterator
from dataclasses import replace

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, Manifests, OriginKind, ReleaseImage
from crdtrack.schema.kustomize.building import Kustomizer
from crdtrack.schema.patches import is_patch, listed_patches
from crdtrack.schema.reader import UNRENDERED, Unread, action_in, may_hold_crd, read_crds
from crdtrack.sources.release import RELEASE_FOLDER, operator_of


def as_build(
    manifests: Manifests, name: str, operator: str | None, digest: str | None = None
) -> Manifests:
    """`operator` owns the files whose names tell no other. The default digest is of the files."""
    files = tuple(
        replace(file, operator=file.operator or _named_operator(file) or operator)
        for file in applied_files(manifests)
    )
    if digest is None:
        hashes = b"".join(hashlib.sha256(file.data).digest() for file in files)
        digest = f"sha256:{hashlib.sha256(hashes).hexdigest()}"
    image = ReleaseImage(name, digest, None, None, None, OriginKind.SOURCE)
    return Manifests(files, image, manifests.owned)


def applied_files(manifests: Manifests) -> Iterator[ManifestFile]:
    """With kustomizations built, and without patches. Raises rather than leave a CRD out.

    Other files are passed on unparsed, since a stream has seen most of them before.
    """
    built = Kustomizer().build_all(manifests.files, manifests.referenced)
    for failure in built.failures:
        if failure.may_hide_crds:
            raise BadInput(f"{failure.file.path} cannot be built: {failure.cause}")
    for entry, file, _ in built.made:
        if isinstance(entry, Unread):
            raise BadInput(f"{file.path}: {entry.cause}")
        yield ManifestFile(file.path, json.dumps(entry.crd.document).encode())
    patches = listed_patches(manifests.files)
    # A CRD that lies beside a kustomization, which does not list it, is not shipped.
    unlisted = tuple(built.folders) if built.made else ()
    for file in manifests.files:
        if file.problem or file.is_of_a_bundle or not may_hold_crd(file.data):
            yield file
        elif file.path in built.used or file.path.startswith(unlisted):
            continue
        elif _is_whole(file, patches):
            yield file


def _is_whole(file: ManifestFile, patches: Container[str]) -> bool:
    """False for a patch. Raises for a template."""
    may_be_patch = b"plural" not in file.data or "patch" in file.path.lower()
    may_be_template = b"{{" in file.data and not file.is_rendered
    if not (may_be_patch or may_be_template):
        return True
    crds = read_crds(file.data, file.path)
    if any((action := action_in(crd.document)) and not action.harmless for crd in crds):
        raise BadInput(f"{file.path}: {UNRENDERED}")
    return not (crds and all(is_patch(crd, file.path, patches) for crd in crds))


def _named_operator(file: ManifestFile) -> str | None:
    return operator_of(RELEASE_FOLDER, posixpath.basename(file.path))
