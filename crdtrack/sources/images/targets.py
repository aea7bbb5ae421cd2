"""The image that a TARGET names: in a layout after `oci:`, or else in a registry."""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from crdtrack.model.errors import NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.model.text import one_line
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.files import is_archive
from crdtrack.sources.images.names import is_host, split_image
from crdtrack.sources.images.repository import ImageRepository, open_layout, open_registry
from crdtrack.sources.release import is_manifest


class NamedImage(NamedTuple):
    repository: ImageRepository
    tag: str | None
    digest: str | None


def read_named_image(target: str, access: RegistryAccess) -> Manifests | None:
    """None if the target is no image's name."""
    if not (image := open_image(target, access)):
        return None
    repository, tag, digest = image
    with closing(repository):
        return repository.read(digest) if digest is not None else repository.read_tag(tag)


def open_image(target: str, access: RegistryAccess) -> NamedImage | None:
    """None if the target is no image's name. Nobody is contacted yet."""
    if target.startswith("oci:"):
        image = target.removeprefix("oci:")
        folder, tag, digest = (image, None, None) if os.path.lexists(image) else split_image(image)
        return NamedImage(open_layout(Path(folder), access), tag, digest)
    if target.startswith("docker://") or _is_in_a_registry(target):
        name, tag, digest = split_image(target.removeprefix("docker://"))
        return NamedImage(open_registry(name, access), tag, digest)
    return None


def _is_in_a_registry(target: str) -> bool:
    """When in doubt it is a path, so that a typing mistake never reaches the network."""
    name, tag, digest = split_image(target)
    host, slash, _ = name.partition("/")
    if not slash or not is_host(host) or os.path.lexists(host):
        return False
    if any(is_manifest(path) or is_archive(path) for path in (name, target)):
        return False
    if tag is None and digest is None:
        cause = "no such file or folder, and an image needs :TAG or @DIGEST"
        raise NotFound(one_line(f"cannot read {target}: {cause}"))
    return True
