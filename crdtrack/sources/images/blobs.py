"""Content that is named by its digest: where it comes from, and the proof that it is whole."""

import hashlib
import io
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Any, Protocol

from crdtrack.model.errors import BadInput, Unreachable
from crdtrack.sources.images.metadata import Descriptor

Chunks = Generator[bytes, None, None]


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
    """A stream whose block ends well only if all of the blob matches its digest."""
    with closing(chunks):
        reader = _HashingReader(chunks, blob)
        try:
            yield io.BufferedReader(reader)
        except BadInput:
            # Only the right bytes can condemn an image. Wrong ones are the download's fault.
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
