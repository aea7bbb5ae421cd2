"""Tells the kinds of TARGET apart. Each kind loads on use, so that checking a file starts fast."""

import os
from contextlib import closing
from pathlib import Path

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.model.text import one_line
from crdtrack.sources import files
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.errors import reading
from crdtrack.sources.release import is_manifest

_ARCHIVES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".zip")


def read_target(target: str, access: RegistryAccess | None = None) -> Manifests:
    """Read a file, folder, archive, standard input, revision or image. What is on disk wins."""
    if not target:
        raise BadInput("the target is empty: name a file, a folder or an image")
    if target == "-":
        with reading("standard input"):
            return files.read_standard_input()
    if os.path.lexists(target):
        with reading(target):
            return _read_path(Path(target))

    kind, colon, rest = target.partition(":")
    if colon and kind == "git":
        from crdtrack.sources.git import read_git

        return read_git(target)
    if colon and kind == "cluster":
        cause = (
            "cluster: targets are not supported yet; pipe `oc get crd -o yaml` to the target `-`"
        )
        raise BadInput(one_line(f"cannot read {target}: {cause}"))
    if colon and kind == "oci":
        return _read_from_layout(rest)
    if target.startswith("docker://") or _names_an_image(target):
        return _read_from_registry(target, access or RegistryAccess.from_environment())
    with reading(target):
        return _read_path(Path(target))  # Fails, with the system's own reason.


def _read_path(path: Path) -> Manifests:
    if files.is_folder(path):
        return files.read_folder(path)
    if path.name.lower().endswith(_ARCHIVES):
        from crdtrack.sources.archives import read_archive

        return read_archive(path)
    return files.read_file(path)


def _names_an_image(target: str) -> bool:
    """When in doubt it is a path, so that a typing mistake never reaches the network."""
    from crdtrack.sources.references import is_host, split_image

    name, tag, digest = split_image(target)
    host, slash, _ = name.partition("/")
    if not slash or not is_host(host) or os.path.lexists(host):
        return False
    if any(is_manifest(path) or path.lower().endswith(_ARCHIVES) for path in (name, target)):
        return False
    if tag is None and digest is None:
        cause = "no such file or folder, and an image needs :TAG or @DIGEST"
        raise NotFound(one_line(f"cannot read {target}: {cause}"))
    return True


def _read_from_layout(image: str) -> Manifests:
    from crdtrack.sources.references import split_image
    from crdtrack.sources.repository import open_layout

    folder, tag, digest = (image, None, None) if os.path.lexists(image) else split_image(image)
    with closing(open_layout(Path(folder))) as repository:
        return repository.read(digest) if digest is not None else repository.read_tag(tag)


def _read_from_registry(target: str, access: RegistryAccess) -> Manifests:
    from crdtrack.sources.references import split_image
    from crdtrack.sources.repository import open_registry

    name, tag, digest = split_image(target.removeprefix("docker://"))
    with closing(open_registry(name, access)) as repository:
        return repository.read(digest) if digest is not None else repository.read_tag(tag)
