"""Reading an image of any kind, for a TARGET or a stream: a release, a bundle or a catalog."""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from crdtrack.model.errors import NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.model.text import one_line
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import reading
from crdtrack.sources.files import is_archive
from crdtrack.sources.images import blobs
from crdtrack.sources.images.blobs import ImageStore, Layout
from crdtrack.sources.images.names import is_host, split_image
from crdtrack.sources.images.repository import ImageRepository, registry_store
from crdtrack.sources.olm.names import is_of_olm, parse_choices
from crdtrack.sources.release import is_manifest


class Repository(ImageRepository):
    """Reads each image as what its labels say that it is."""

    def __init__(self, store: ImageStore, access: RegistryAccess) -> None:
        """`access` is for the bundles that a catalog names."""
        super().__init__(store)
        self._access = access

    def read(self, digest: str) -> Manifests:
        with reading(self.reference(digest)):
            return self._read(digest)

    def read_tag(self, tag: str | None) -> Manifests:
        """As `read`, with errors that name the tag. None stands for a layout's only image."""
        with reading(self._store.name if tag is None else f"{self._store.name}:{tag}"):
            return self._read(self._store.resolve(tag))

    def _read(self, digest: str) -> Manifests:
        image = self.inspect(digest)
        if blobs.RELEASE_LABEL not in image.labels and is_of_olm(image.labels):
            from crdtrack.sources.olm.pulling import read_image

            return read_image(image, self._access)
        return self.read_release(image)


def open_registry(repository: str, access: RegistryAccess) -> Repository:
    return Repository(registry_store(repository, access), access)


def open_layout(folder: Path, access: RegistryAccess | None = None) -> Repository:
    return Repository(Layout(folder, access), access or RegistryAccess())


class NamedImage(NamedTuple):
    repository: Repository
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


def read_chosen(target: str, access: RegistryAccess) -> Manifests | None:
    """`WHOLE#CHOICES`. None if the `#` is only part of a path."""
    from crdtrack.sources.olm.pulling import read_chosen_at, read_image

    whole, _, choices = target.rpartition("#")
    layout = split_image(target.removeprefix("oci:"))[0]
    if "/" in choices or ("#" in layout and os.path.lexists(layout)):
        return None
    if os.path.lexists(whole):
        with reading(target):
            return read_chosen_at(Path(whole), parse_choices(choices), access)
    if not (image := open_image(whole, access)):
        return None
    repository, tag, digest = image
    with reading(target), closing(repository):
        chosen = parse_choices(choices)
        return read_image(repository.inspect(digest, tag), access, chosen)
