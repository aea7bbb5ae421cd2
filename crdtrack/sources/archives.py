"""Manifests in a tar or zip archive, chosen as in a folder. Nothing is unpacked to disk."""

import lzma
import posixpath
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.sources import limits
from crdtrack.sources.common import reason
from crdtrack.sources.release import is_source
from crdtrack.sources.tars import Link, TarMember, clean_path, follow, read_tar

_ZIP_CORRUPTION = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError)


def read_archive(
    path: Path,
    is_needed: Callable[[str], bool],
    shown: str = "",
    is_kept: Callable[[str, bytes], bool] = lambda name, data: True,
) -> Manifests:
    """Files are named below `shown`, or else `path`. `is_needed` is asked about each such name.

    `is_kept` sees a file's content too, before that counts against the limits.
    """
    shown = shown or str(path)

    def wanted(name: str) -> bool:
        return _is_manifest(name) and is_needed(f"{shown}/{name}")

    entries = _zip_entries if path.suffix.lower() == ".zip" else _tar_entries
    budget = limits.Budget()
    contents: dict[str, bytes | Link | None] = {}
    try:
        for entry in entries(path, wanted):
            is_file = entry.kind not in ("folder", "other") and wanted(entry.path)
            if is_file and is_kept(f"{shown}/{entry.path}", entry.data or b""):
                # By its stated size, so that a huge one is refused before it is unpacked.
                budget.spend(entry.size)
                contents[entry.path] = entry.data if entry.kind == "file" else Link(entry.target)
    except OSError as error:
        raise BadInput(reason(error)) from error

    files = []
    for name in sorted(contents, key=lambda name: name.split("/")):
        data = follow(name, contents)
        problem = limits.file_too_large() if data is None else None
        if isinstance(contents[name], Link):
            budget.spend(len(data or b""), files=0)
            problem = problem and "it is a link to no manifest in the archive"
        files.append(ManifestFile(f"{shown}/{name}", data or b"", problem=problem))
    return Manifests(tuple(files))


def _is_manifest(path: str) -> bool:
    *folders, name = path.split("/")
    hidden = any(folder.startswith(".") for folder in folders)
    return is_source(name) and not hidden


def _tar_entries(path: Path, wanted: Callable[[str], bool]) -> Iterator[TarMember]:
    with path.open("rb") as stream:
        yield from read_tar(stream, wanted)


def _zip_entries(path: Path, wanted: Callable[[str], bool]) -> Iterator[TarMember]:
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if wanted(clean_path(member.filename)) and not member.is_dir():
                    yield _zip_entry(archive, member)
    except _ZIP_CORRUPTION as error:
        raise BadInput("it is damaged, or is not a zip archive") from error
    except RuntimeError as error:
        raise BadInput("it is encrypted, or compressed in an unsupported way") from error


def _zip_entry(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> TarMember:
    path = clean_path(member.filename)
    if member.file_size > limits.FILE_BYTES:
        return TarMember(path, "file", size=member.file_size)
    with archive.open(member) as file:
        data = file.read(member.file_size + 1)
    if stat.S_ISLNK(member.external_attr >> 16):
        target = posixpath.join(posixpath.dirname(path), data.decode())
        return TarMember(path, "symlink", target=clean_path(target))
    return TarMember(path, "file", data, size=len(data))
