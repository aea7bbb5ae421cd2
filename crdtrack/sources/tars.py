"""Reads a tar stream once, front to back, in bounded memory. Layers and archives share it."""

import gzip
import io
import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Literal, NamedTuple, Self, cast

import zstandard

from crdtrack.model.errors import BadInput
from crdtrack.sources import limits
from crdtrack.sources.common import quoted

_CHUNK_BYTES = 256 * 1024
_LINK_HOPS = 16
# tarfile answers malformed extended headers with the last three.
_CORRUPTION = (
    *(tarfile.TarError, zlib.error, lzma.LZMAError, zstandard.ZstdError, OSError, EOFError),
    *(ValueError, IndexError, RecursionError),
)


class TarMember(NamedTuple):
    path: str
    """Without `./`, a leading slash or `..`. It is never used as a path on disk."""
    kind: Literal["file", "folder", "symlink", "hardlink", "other"]
    data: bytes | None = None
    """Of a file that was wanted and is within the limit."""
    target: str = ""
    """The path that a link points to."""
    size: int = 0


class Link(NamedTuple):
    target: str


def read_tar(stream: io.BufferedReader, wanted: Callable[[str], bool]) -> Iterator[TarMember]:
    """Every entry, with the data of the wanted files. A damaged stream always raises."""
    try:
        if not stream.peek(1):
            return
        unpacked = _decompress(stream)
        reader = _ForwardReader(unpacked)
        with tarfile.TarFile(
            fileobj=cast(IO[bytes], reader),
            tarinfo=_StrictHeader,
            encoding="utf-8",
            errors="backslashreplace",  # Names are stored and printed, so they must be text.
        ) as tar:
            yield from _entries(tar, wanted)
            # Only gzip is sure to notice a cut by itself. The others must show the end mark.
            if reader.tell() <= tar.offset and not isinstance(unpacked, gzip.GzipFile):
                raise tarfile.ReadError("no end mark")
        if any(reader.read(tarfile.BLOCKSIZE)):
            raise tarfile.ReadError("a blank header amid the entries")
        while reader.read(_CHUNK_BYTES):
            pass  # Checksums come last.
    except _CORRUPTION as error:
        raise BadInput("it is damaged, or is not a tar archive") from error


def follow(path: str, contents: Mapping[str, bytes | Link | None]) -> bytes | None:
    """The data at `path`, through any links; None if they lead out of `contents`, or in a ring."""
    for _ in range(_LINK_HOPS):
        content = contents.get(path)
        if not isinstance(content, Link):
            return content
        path = content.target
    return None


def clean_path(path: str) -> str:
    return posixpath.normpath(f"/{path.lstrip('/')}")[1:]


def _entries(tar: tarfile.TarFile, wanted: Callable[[str], bool]) -> Iterator[TarMember]:
    for _ in range(limits.TAR_ENTRIES + 1):
        member = tar.next()
        if member is None:
            return
        tar.members.clear()  # type: ignore[attr-defined]  # Or tarfile keeps every header.
        path = clean_path(member.name)
        if member.size > limits.ENTRY_BYTES:
            limit = limits.in_words(limits.ENTRY_BYTES)
            raise BadInput(f"{quoted(path)} is larger than the limit of {limit}")
        if member.issym():
            target = posixpath.join(posixpath.dirname(path), member.linkname)
            yield TarMember(path, "symlink", target=clean_path(target))
        elif member.islnk():
            yield TarMember(path, "hardlink", target=clean_path(member.linkname))
        elif member.isreg():
            keep = wanted(path) and member.size <= limits.FILE_BYTES
            file = tar.extractfile(member) if keep else None
            yield TarMember(path, "file", file.read() if file else None, size=member.size)
        else:
            yield TarMember(path, "folder" if member.isdir() else "other")
    raise BadInput(f"it has more than the limit of {limits.TAR_ENTRIES} entries")


def _decompress(stream: io.BufferedReader) -> IO[bytes]:
    """By content: media types and file names are wrong too often."""
    magic = stream.peek(6)
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(fileobj=stream))
    # A zstd stream may open with a frame that is to be skipped.
    if magic.startswith(b"\x28\xb5\x2f\xfd") or magic[1:4] == b"\x2a\x4d\x18":
        decompressor = zstandard.ZstdDecompressor()
        return decompressor.stream_reader(stream, read_across_frames=True, closefd=False)
    if magic.startswith(b"\xfd7zXZ\x00"):
        return lzma.LZMAFile(stream)
    if magic.startswith(b"BZh"):
        import bz2

        return bz2.BZ2File(stream)
    return stream


class _StrictHeader(tarfile.TarInfo):
    """Raises on a damaged header, which tarfile would take for the end of the archive."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if type(error).__name__ in ("EOFHeaderError", "EmptyHeaderError"):
                raise
            raise tarfile.ReadError("a damaged header") from error


class _ForwardReader:
    """The file that tarfile sees. It skips by reading, and refuses to grow without bound."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = 0

    def read(self, size: int) -> bytes:
        # An extended header can claim any size, and tarfile would read it whole.
        if not 0 <= size <= max(limits.FILE_BYTES, _CHUNK_BYTES):
            raise tarfile.ReadError("an oversized header")
        data = self._stream.read(size)
        self._position += len(data)
        if self._position > limits.UNPACKED_BYTES:
            limit = limits.in_words(limits.UNPACKED_BYTES)
            raise BadInput(f"it unpacks to more than the limit of {limit}")
        return data

    def seek(self, position: int) -> None:
        while self._position != position:
            if not self.read(min(position - self._position, _CHUNK_BYTES)):
                raise tarfile.ReadError("cut short")

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return False
