"""Blobs by digest: checking that they are whole, and reading them from an OCI layout folder."""

import hashlib
import io
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.model.text import count, did_you_mean
from crdtrack.sources import limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import reason
from crdtrack.sources.images.metadata import Descriptor, ImageList, parse_manifest

Chunks = Generator[bytes, None, None]
_CHUNK_BYTES = 64 * 1024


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
