"""Manifests in a file, in a folder or on standard input."""

import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import BinaryIO

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import ManifestFile, Manifests, ReleaseImage
from crdtrack.schema.patches import is_kustomization
from crdtrack.sources import limits, release
from crdtrack.sources.common import reading, reason

STANDARD_INPUT = "<stdin>"
_ARCHIVES = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst", ".zip")


def is_archive(name: str) -> bool:
    return name.lower().endswith(_ARCHIVES)


def archive_suffix(name: str) -> str | None:
    return next(filter(name.lower().endswith, _ARCHIVES), None)


def is_folder(path: Path) -> bool:
    try:
        return stat.S_ISDIR(path.stat().st_mode)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise NotFound("no such file or folder") from error
    except OSError as error:
        raise BadInput(reason(error)) from error


def read_standard_input() -> Manifests:
    if sys.stdin is None:
        raise BadInput("it is closed")
    return Manifests((ManifestFile(STANDARD_INPUT, _read_stream(sys.stdin.buffer)),))


def read_file(path: Path) -> Manifests:
    """Whatever its name, and a pipe too: the user chose it."""
    return with_referenced(Manifests((ManifestFile(str(path), _read_bytes(path)),)), _read_if_there)


def read_folder(folder: Path, is_needed: Callable[[str], bool] = lambda path: True) -> Manifests:
    if os.path.lexists(folder / "oci-layout"):
        raise BadInput(f"it is an image layout, so name an image in it as oci:{folder}:TAG")
    budget = limits.Budget()
    found = []
    for path, problem in walk(folder, release.is_source):
        if not is_needed(str(path)):
            continue
        file = ManifestFile(str(path), b"", problem=problem) if problem else read_member(path)
        budget.spend(len(file.data))
        found.append(file)
    if all(os.path.lexists(folder / name) for name in release.INDEX_FILES):
        return _as_extracted_release(folder, found)
    return with_referenced(Manifests(tuple(found)), _read_if_there)


def with_referenced(manifests: Manifests, read: Callable[[str], ManifestFile | None]) -> Manifests:
    """Adds the files that its kustomizations name and that it lacks. `read` finds one by path."""
    if not (starts := [file for file in manifests.files if is_kustomization(file.path)]):
        return manifests
    from crdtrack.schema.kustomize.files import reached_from

    own = {file.path: file for file in manifests.files}
    budget = limits.Budget()

    @cache
    def lookup(path: str) -> ManifestFile | None:
        file = own.get(path) or read(path)
        budget.spend(len(file.data) if file else 0)
        return file

    reached = reached_from(starts, lookup)
    return replace(manifests, referenced=tuple(f for f in reached.values() if f.path not in own))


def _read_if_there(path: str) -> ManifestFile | None:
    return read_member(Path(path)) if os.path.isfile(path) else None  # noqa: PTH113  It never raises.


def prefix_of(folder: Path) -> str:
    """What the paths of its files open with."""
    return str(folder / "_").removesuffix("_")


def shared_folder(paths: Iterable[str]) -> str:
    """The deepest that holds them all, as they spell it. `commonpath` would respell a URL."""
    levels = zip(*(path.split("/")[:-1] for path in paths), strict=False)
    return "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))


def walk(root: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[Path, str | None]]:
    """The files with wanted names, by path, and each folder that cannot be listed, with why."""
    visited = set()
    pending = [(root, True)]
    while pending:
        path, is_dir = pending.pop()
        if not is_dir:
            yield path, None
            continue
        try:
            status = path.stat()
            if (status.st_dev, status.st_ino) not in visited:
                visited.add((status.st_dev, status.st_ino))
                pending += sorted(_children(path, wanted), key=lambda c: c[0].name, reverse=True)
        except OSError as error:
            if path is root:
                raise BadInput(reason(error)) from error
            yield path, reason(error)


def _children(folder: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[Path, bool]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            # Unlike the entry's own method, `isdir` takes a link that loops for a file.
            is_dir = os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112
            if not entry.name.startswith(".") if is_dir else wanted(entry.name):
                yield folder / entry.name, is_dir


def read_member(path: Path) -> ManifestFile:
    try:
        # Opening a pipe would wait for ever.
        if not stat.S_ISREG(path.stat().st_mode):
            raise BadInput("it is not a regular file")
        return ManifestFile(str(path), _read_bytes(path))
    except OSError as error:
        return ManifestFile(str(path), b"", problem=reason(error))
    except BadInput as error:
        return ManifestFile(str(path), b"", problem=str(error))


def _as_extracted_release(folder: Path, found: list[ManifestFile]) -> Manifests:
    """What `oc adm release extract` leaves is judged as its image is. It records no digest."""
    index = {}
    for name in release.INDEX_FILES:
        file = read_member(folder / name)
        if file.problem:
            raise BadInput(f"its {name} is unreadable ({file.problem})")
        index[name] = file.data
    image = ReleaseImage(
        version=release.release_name(index),
        digest="",
        list_digest=None,
        created=None,
        kubernetes=release.kubernetes_version(index),
    )
    owned = (
        replace(file, operator=release.operator_of(release.RELEASE_FOLDER, Path(file.path).name))
        for file in found
    )
    return Manifests(tuple(owned), image)


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb", buffering=0) as stream:
            status = os.fstat(stream.fileno())
            is_small = stat.S_ISREG(status.st_mode) and 0 < status.st_size <= limits.FILE_BYTES
            return stream.read() if is_small else _read_stream(stream)
    except OSError as error:
        raise BadInput(reason(error)) from error


def read_given(stream: BinaryIO, limit: int | None = None) -> ManifestFile:
    """A file that the command line has opened. Errors name it."""
    name = str(getattr(stream, "name", STANDARD_INPUT))
    with reading(name):
        return ManifestFile(name, _read_stream(stream, limit))


def _read_stream(stream: BinaryIO, limit: int | None = None) -> bytes:
    limit = limit or limits.FILE_BYTES
    chunks = []
    size = 0
    while chunk := stream.read(limits.MIB):
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            raise BadInput(limits.file_too_large(limit))
    return b"".join(chunks)
