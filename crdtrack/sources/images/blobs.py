"""An image's blobs: its JSON documents, their digests, and the OCI layout that may hold them."""

import hashlib
import io
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.model.text import count, did_you_mean
from crdtrack.schema.documents import value_at
from crdtrack.sources import limits
from crdtrack.sources.access import DEFAULT_ARCHITECTURE, RegistryAccess
from crdtrack.sources.common import json_object, reason, text_at
from crdtrack.sources.images.names import is_digest, is_tag

MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
TAG_ANNOTATION = "org.opencontainers.image.ref.name"
RELEASE_LABEL = "io.openshift.release"
_GO_NAMES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}
Chunks = Generator[bytes, None, None]
_CHUNK_BYTES = 64 * 1024


class Descriptor(NamedTuple):
    digest: str
    size: int
    platform: tuple[str | None, str | None] = (None, None)
    tag: str | None = None


class Image(NamedTuple):
    config: Descriptor
    layers: tuple[Descriptor, ...]
    """From the bottom up."""


class ImageList(NamedTuple):
    images: tuple[Descriptor, ...]

    def choose(self, architecture: str = DEFAULT_ARCHITECTURE) -> Descriptor:
        """The architecture's Linux image, or else the only one. Attestations are `unknown`."""
        wanted = _go_name(architecture)
        images = [image for image in self.images if image.platform != ("unknown", "unknown")]
        offered = {
            _go_name(image.platform[1] or ""): image
            for image in reversed(images)
            if image.platform[0] == "linux"
        }
        if wanted in offered:
            return offered[wanted]
        if len(images) == 1:
            return images[0]
        others = ", ".join(sorted(filter(is_tag, offered))[:8])
        raise BadInput(
            f"its manifest list has no linux/{wanted} image" + (others and f", only {others}")
        )


class Config(NamedTuple):
    created: datetime | None
    labels: dict[str, str]


def parse_manifest(data: bytes) -> Image | ImageList:
    """By shape, because OCI documents need not state their media type."""
    document = _object(data, "manifest")
    if document.get("schemaVersion") == 1:
        raise BadInput("its manifest has Docker's obsolete schema 1")
    if "manifests" in document:
        return ImageList(_descriptors(document["manifests"]))
    layers = _descriptors(document.get("layers"))
    if len(layers) > limits.LAYERS:
        raise BadInput(f"it has more than the limit of {limits.LAYERS} layers")
    return Image(_descriptor(document.get("config")), layers)


def parse_config(data: bytes) -> Config:
    document = _object(data, "config")
    return Config(
        created=_time(text_at(document, "created")),
        labels=_labels(value_at(document, "config", "Labels")),
    )


def _labels(found: object) -> dict[str, str]:
    pairs = found.items() if isinstance(found, dict) else ()
    return {key: value for key, value in pairs if isinstance(value, str)}


def _go_name(architecture: str) -> str:
    """Manifest lists use Go's names; `uname` and release tags use others."""
    name = architecture.lower().removeprefix("linux/")
    return _GO_NAMES.get(name, name)


def _object(data: bytes, name: str) -> dict[str, Any]:
    document = json_object(data)
    if document is None:
        raise BadInput(f"its {name} is not a JSON object")
    return document


def _descriptors(items: object) -> tuple[Descriptor, ...]:
    if not isinstance(items, list | None):
        raise BadInput("its manifest is malformed")
    return tuple(_descriptor(item) for item in items or ())


def _descriptor(item: object) -> Descriptor:
    # A digest becomes part of a URL or a path, so it must be nothing but a digest.
    digest, size = text_at(item, "digest") or "", value_at(item, "size")
    if not is_digest(digest) or not isinstance(size, int) or size < 0:
        raise BadInput("its manifest has an entry without a valid digest and size")
    platform = text_at(item, "platform", "os"), text_at(item, "platform", "architecture")
    return Descriptor(digest, size, platform, text_at(item, "annotations", TAG_ANNOTATION))


def _time(text: str | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(text or "")
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return time if time.year > 1 else None  # Go writes the year 1 for "never".


class ImageStore(Protocol):
    """A registry's repository or a layout. It fetches; `ImageRepository` verifies and reads."""

    name: str
    """The start of a TARGET."""
    architecture: str
    """Which image of a manifest list is wanted."""

    def tags(self) -> list[str]: ...

    def resolve(self, tag: str | None) -> str:
        """The digest of a tag; for None, of the only image."""

    def manifest(self, digest: str) -> Chunks: ...

    def blob(self, digest: str) -> Chunks: ...

    def close(self) -> None: ...


def digest_of(data: bytes, algorithm: str = "sha256") -> str:
    return f"{algorithm}:{hashlib.new(algorithm, data).hexdigest()}"


def short(digest: str) -> str:
    return digest[: len("sha256:") + 12]


def read_within(chunks: Chunks, limit: int) -> bytes | None:
    """All of it, or None if there is more than `limit`."""
    data = bytearray()
    with closing(chunks):
        for chunk in chunks:
            data += chunk
            if len(data) > limit:
                return None
    return bytes(data)


@contextmanager
def verified(chunks: Chunks, blob: Descriptor) -> Iterator[io.BufferedReader]:
    """The blob as a stream. Leaving the block raises unless all of it matches its digest."""
    with closing(chunks):
        reader = _HashingReader(chunks, blob)
        try:
            yield io.BufferedReader(reader)
        except BadInput:
            # An image counts as unreadable only if its bytes are right. Else the download failed.
            reader.verify()
            raise
        reader.verify()


class _HashingReader(io.RawIOBase):
    def __init__(self, chunks: Chunks, blob: Descriptor) -> None:
        self._chunks = chunks
        self._blob = blob
        self._hash = hashlib.new(blob.digest.partition(":")[0])
        self._size = 0
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._unread = self._unread or memoryview(self._next_chunk())
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size

    def verify(self) -> None:
        while self._next_chunk():
            pass
        if f"{self._hash.name}:{self._hash.hexdigest()}" != self._blob.digest:
            raise self._mismatch()

    def _next_chunk(self) -> bytes:
        # The compression is told from the first bytes, so they must not come one at a time.
        chunk = b""
        while len(chunk) < 512 and (more := next(self._chunks, b"")):
            chunk += more
        self._hash.update(chunk)
        self._size += len(chunk)
        if self._size > self._blob.size:
            raise self._mismatch()
        return chunk

    def _mismatch(self) -> Unreachable:
        return Unreachable(f"blob {short(self._blob.digest)} does not match its digest")


class Layout:
    """The index is read anew each time, so that images added later are seen."""

    def __init__(self, folder: Path, access: RegistryAccess | None = None) -> None:
        self._folder = folder.absolute()
        self._index: tuple[bytes, ImageList] | None = None
        self.name = f"oci:{self._folder}"
        self.architecture = (access or RegistryAccess()).architecture

    def tags(self) -> list[str]:
        return [image.tag for image in self._images() if image.tag]

    def resolve(self, tag: str | None) -> str:
        images = self._images()
        if tag is None:
            digests = {image.digest for image in images}
            if len(digests) != 1:
                raise BadInput(f"it holds {count(len(digests), 'image')}, so name one with :TAG")
            return digests.pop()
        tagged = {image.tag: image.digest for image in images if image.tag}
        if tag not in tagged:
            raise NotFound(f"the layout has no such tag{did_you_mean(tag, tagged)}")
        return tagged[tag]

    def manifest(self, digest: str) -> Chunks:
        missing = NotFound(f"the layout has no manifest {short(digest)}")
        return self._chunks(f"blobs/{digest.replace(':', '/')}", missing)

    def blob(self, digest: str) -> Chunks:
        missing = Unreachable(f"the layout lacks blob {short(digest)}")
        return self._chunks(f"blobs/{digest.replace(':', '/')}", missing)

    def close(self) -> None:
        """Nothing stays open."""

    def _images(self) -> tuple[Descriptor, ...]:
        missing = NotFound("there is no image layout there (no index.json)")
        data = read_within(self._chunks("index.json", missing), limits.TAG_LIST_BYTES) or b""
        # A poll resolves every tag, and parsing is what takes the time.
        if self._index is None or self._index[0] != data:
            self._index = data, _parse_index(data)
        return self._index[1].images

    def _chunks(self, name: str, missing: CrdtrackError) -> Chunks:
        path = self._folder / name
        try:
            if not path.is_file():
                raise missing
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk
        except OSError as error:
            raise Unreachable(f"{name} is unreadable ({reason(error)})") from error


def _parse_index(data: bytes) -> ImageList:
    with suppress(BadInput):
        if isinstance(index := parse_manifest(data), ImageList):
            return index
    # The index may be half written, so this error is temporary.
    raise Unreachable("its index.json is not an image index")
