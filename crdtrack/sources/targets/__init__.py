"""Tells the kinds of TARGET apart. Each kind loads on use, so that checking a file starts fast."""

import os
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.model.text import one_line
from crdtrack.sources import files
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.errors import reading
from crdtrack.sources.olm.labels import may_be_catalog
from crdtrack.sources.release import is_manifest

if TYPE_CHECKING:
    from crdtrack.sources.images.repository import ImageRepository

_ARCHIVES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".zip")

Excluded = Callable[[str], bool] | None


class NamedImage(NamedTuple):
    repository: "ImageRepository"
    tag: str | None
    digest: str | None


def read_target(
    target: str, access: RegistryAccess | None = None, is_excluded: Excluded = None
) -> Manifests:
    """Read any kind of TARGET. What is on disk wins. Excluded files are no part of a dump."""
    if not target:
        raise BadInput("the target is empty: name a file, a folder or an image")
    access = access or RegistryAccess.from_environment()
    if target == "-":
        with reading("standard input"):
            return _recognised(files.read_standard_input(), is_excluded)
    if os.path.lexists(target):
        with reading(target):
            return _read_path(Path(target), access, is_excluded)

    if target.startswith("git:"):
        from crdtrack.sources.targets.git import read_git

        return read_git(target)
    if target.startswith("cluster:"):
        from crdtrack.sources.clusters.targets import read_cluster

        return read_cluster(target)
    if "#" in target and (chosen := _read_chosen(target, access)):
        return chosen
    if image := open_image(target, access):
        repository, tag, digest = image
        with closing(repository):
            return repository.read(digest) if digest is not None else repository.read_tag(tag)
    with reading(target):
        return _read_path(Path(target), access, None)  # Fails, with the system's own reason.


def open_image(target: str, access: RegistryAccess) -> NamedImage | None:
    """None if the target is no image's name. Nobody is contacted yet."""
    if not target.startswith(("oci:", "docker://")) and not _names_an_image(target):
        return None
    from crdtrack.sources.images.names import split_image
    from crdtrack.sources.images.repository import open_layout, open_registry

    if target.startswith("oci:"):
        image = target.removeprefix("oci:")
        folder, tag, digest = (image, None, None) if os.path.lexists(image) else split_image(image)
        return NamedImage(open_layout(Path(folder), access), tag, digest)
    name, tag, digest = split_image(target.removeprefix("docker://"))
    return NamedImage(open_registry(name, access), tag, digest)


def _read_path(path: Path, access: RegistryAccess, is_excluded: Excluded) -> Manifests:
    if files.is_folder(path):
        return _as_catalog(path, access) or _recognised(
            files.read_folder(path), is_excluded, files.prefix_of(path)
        )
    if path.name.lower().endswith(_ARCHIVES):
        from crdtrack.sources.archives import read_archive

        return _recognised(read_archive(path), is_excluded, f"{path}/")
    manifests = files.read_file(path)
    if may_be_catalog(manifests.files[0].data) and (catalog := _as_catalog(path, access)):
        return catalog
    return _recognised(manifests, is_excluded)


def _recognised(
    manifests: Manifests, is_excluded: Excluded, prefix: str | None = None
) -> Manifests:
    """As a cluster's dump or, if they are a tree below `prefix`, as bundles; else as they are."""
    if manifests.image:
        return manifests
    from crdtrack.sources.clusters.targets import as_dump

    kept = tuple(file for file in manifests.files if not (is_excluded and is_excluded(file.path)))
    if (dump := as_dump(replace(manifests, files=kept))).image:
        return dump
    if prefix is None:
        return manifests
    from crdtrack.sources.olm.trees import as_bundles

    return as_bundles(manifests, prefix)


def _as_catalog(path: Path, access: RegistryAccess) -> Manifests | None:
    from crdtrack.sources.olm.catalog_files import is_catalog

    if not is_catalog(path):
        return None
    from crdtrack.sources.olm.targets import read_catalog

    return read_catalog(path, access)


def _read_chosen(target: str, access: RegistryAccess) -> Manifests | None:
    """`WHOLE#CHOICES`. None if the `#` is only part of a path."""
    from crdtrack.sources.images.names import split_image
    from crdtrack.sources.olm.choices import parse_choices
    from crdtrack.sources.olm.targets import read_chosen, read_image

    whole, _, choices = target.rpartition("#")
    layout = split_image(target.removeprefix("oci:"))[0]
    if "/" in choices or ("#" in layout and os.path.lexists(layout)):
        return None
    if os.path.lexists(whole):
        with reading(target):
            return read_chosen(Path(whole), parse_choices(choices), access)
    if not (image := open_image(whole, access)):
        return None
    repository, tag, digest = image
    with reading(target), closing(repository):
        chosen = parse_choices(choices)
        return read_image(repository.inspect(digest, tag), access, chosen)


def _names_an_image(target: str) -> bool:
    """When in doubt it is a path, so that a typing mistake never reaches the network."""
    from crdtrack.sources.images.names import is_host, split_image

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
