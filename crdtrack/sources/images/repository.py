"""Images by tag and digest, and the files of a release image. `base` says what its errors mean."""

import io
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple, TypeVar

from crdtrack.model.errors import BadInput, Unreachable
from crdtrack.model.manifests import ManifestFile, Manifests, ReleaseImage
from crdtrack.sources import limits, release
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import reading
from crdtrack.sources.images import blobs
from crdtrack.sources.images.blobs import ImageStore, digest_of, read_within, short, verified
from crdtrack.sources.images.layers import Layer, flatten, read_layer
from crdtrack.sources.images.names import RepositoryName, is_digest

_CACHED_LAYERS = 8
_CACHED_BYTES = 32 * limits.MIB
_LIST_DEPTH = 3

_Read = TypeVar("_Read")


class LabelledImage(NamedTuple):
    """An image of which no layer has been fetched yet. Its repository must stay open."""

    store: ImageStore
    reference: str
    digest: str
    list_digest: str | None
    created: datetime | None
    labels: Mapping[str, str]
    layers: tuple[blobs.Descriptor, ...]

    def each_layer(self, read: Callable[[io.BufferedReader], _Read]) -> Iterator[_Read]:
        """From the top down."""
        return (_fetch_layer(self.store, blob, read) for blob in reversed(self.layers))


class ImageRepository:
    """For one thread at a time. Keep it between polls: it remembers its login and last layers."""

    def __init__(self, store: ImageStore) -> None:
        self._store = store
        self._recent_layers: dict[str, Layer] = {}

    def tags(self) -> list[str]:
        with reading(f"the tags of {self._store.name}"):
            return sorted(set(self._store.tags()))

    def digest(self, tag: str) -> str:
        """What the tag points to: for a multi-architecture image, its manifest list."""
        with reading(f"{self._store.name}:{tag}"):
            return self._store.resolve(tag)

    def created(self, digest: str) -> datetime | None:
        """In UTC. No layer is fetched."""
        with reading(self.reference(digest)):
            return self.inspect(digest).created

    def reference(self, digest: str) -> str:
        """A TARGET for this image."""
        return f"{self._store.name}@{digest}"

    def close(self) -> None:
        self._recent_layers.clear()
        self._store.close()

    def inspect(self, digest: str | None, tag: str | None = None) -> LabelledImage:
        """By digest, or else by tag. Raises only the cause."""
        digest = self._store.resolve(tag) if digest is None else digest
        image_digest, image = self._image(digest)
        config = blobs.parse_config(self._config(image))
        return LabelledImage(
            self._store,
            self.reference(digest),
            image_digest,
            list_digest=None if digest == image_digest else digest,
            created=config.created,
            labels=config.labels,
            layers=image.layers,
        )

    def read_release(self, image: LabelledImage) -> Manifests:
        contents = flatten(self._layer(blob) for blob in reversed(image.layers))

        files, payload = [], {}
        for path, data in contents.items():
            folder, _, name = path.partition("/")
            if folder == release.RELEASE_FOLDER:
                payload[name] = data
            if release.is_manifest(name):
                files.append(ManifestFile(path, data, release.operator_of(folder, name)))
        if not payload:
            raise BadInput(
                f"it is not a release image: it holds no manifests in {release.RELEASE_FOLDER}/, "
                "and lacks the labels of an operator bundle or catalog"
            )
        if not files:
            raise BadInput("it holds no manifests")
        identity = ReleaseImage(
            version=release.release_name(payload, image.labels.get(blobs.RELEASE_LABEL)),
            digest=image.digest,
            list_digest=image.list_digest,
            created=image.created,
            kubernetes=release.kubernetes_version(payload),
        )
        return Manifests(tuple(files), identity)

    def _image(self, digest: str) -> tuple[str, blobs.Image]:
        """The single-architecture image that a digest stands for, and its own digest."""
        if not is_digest(digest):
            raise BadInput("a digest is sha256: and 64 hexadecimal digits")
        for _ in range(_LIST_DEPTH):
            data = read_within(self._store.manifest(digest), limits.DOCUMENT_BYTES)
            if data is None:
                raise _over_limit("its manifest", limits.DOCUMENT_BYTES)
            if digest_of(data, digest.partition(":")[0]) != digest:
                raise Unreachable(f"manifest {short(digest)} does not match its digest")
            manifest = blobs.parse_manifest(data)
            if isinstance(manifest, blobs.Image):
                return digest, manifest
            digest = manifest.choose(self._store.architecture).digest
        raise BadInput("its manifest lists are nested too deeply")

    def _config(self, image: blobs.Image) -> bytes:
        if image.config.size > limits.DOCUMENT_BYTES:
            raise _over_limit("its config", limits.DOCUMENT_BYTES)
        with verified(self._store.blob(image.config.digest), image.config) as stream:
            return stream.read()

    def _layer(self, blob: blobs.Descriptor) -> Layer:
        """Most nightlies share the cluster-version operator's layer, which is the large one."""
        recent = self._recent_layers
        layer = recent.pop(blob.digest, None) or _fetch_layer(self._store, blob, read_layer)
        recent[blob.digest] = layer
        while len(recent) > _CACHED_LAYERS or sum(k.size for k in recent.values()) > _CACHED_BYTES:
            del recent[next(iter(recent))]
        return layer


def registry_store(repository: str, access: RegistryAccess) -> ImageStore:
    """For `HOST/REPO`. Nothing is sent until it is used."""
    name = RepositoryName.parse(repository)

    from crdtrack.sources.registry import Registry

    return Registry(name, access)


def _fetch_layer(
    store: ImageStore, blob: blobs.Descriptor, read: Callable[[io.BufferedReader], _Read]
) -> _Read:
    if blob.size > limits.LAYER_BYTES:
        raise _over_limit(f"layer {short(blob.digest)}", limits.LAYER_BYTES)
    try:
        with verified(store.blob(blob.digest), blob) as stream:
            return read(stream)
    except BadInput as error:
        raise BadInput(f"layer {short(blob.digest)}: {error}") from error


def _over_limit(subject: str, limit: int) -> BadInput:
    return BadInput(f"{subject} is larger than the limit of {limits.in_words(limit)}")
