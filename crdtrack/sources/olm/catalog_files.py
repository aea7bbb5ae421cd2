"""Reading a catalog from a folder, a file or an image."""

import io
import os
import posixpath
import stat
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from crdtrack.model.errors import BadInput
from crdtrack.sources import files, limits
from crdtrack.sources.documents import text_at
from crdtrack.sources.errors import reason
from crdtrack.sources.olm.catalog import SCHEMAS, Catalog, Record, Sieve
from crdtrack.sources.olm.catalog_documents import SqliteCatalog, documents
from crdtrack.sources.olm.indexignore import IGNORE_FILE, Ignores
from crdtrack.sources.olm.labels import CATALOG_LABEL, PACKAGE_SCHEMA, SQLITE_LABEL
from crdtrack.sources.release import is_manifest

if TYPE_CHECKING:
    from crdtrack.sources.images.repository import LabelledImage

_REMEMBERED_BYTES = 64 * limits.MIB
_REMEMBERED_CATALOGS = 16
_SETTLED_SECONDS = 2

_Part = list[Record] | BadInput
"""What one file gave. Whether its fault counts is known only once the ignore files are."""

_recent: dict[Hashable, tuple[Catalog, int]] = {}
_recent_lock = threading.Lock()


def is_catalog(path: Path) -> bool:
    """Whether it holds a catalog and no other manifests. The first file usually tells."""
    found = False
    with suppress(BadInput):
        for _, file in _files_at(path, is_manifest):
            for schema in _schemas(file):
                if schema is None:
                    return False
                if found := found or schema in SCHEMAS:
                    break
    return found


def _schemas(file: Path) -> Iterator[str | None]:
    """Of its documents, as far as they can be read."""
    try:
        with _open(file) as stream:
            yield from (text_at(each, "schema") for each in documents(stream) if each)
    except SqliteCatalog:
        yield PACKAGE_SCHEMA  # Reading it will say what it is.
    except (BadInput, OSError):
        return


def catalog_at(path: Path, packages: Collection[str]) -> Catalog:
    members = dict(_files_at(path, lambda name: not name.startswith(".")))

    def read(sieve: Sieve) -> Mapping[str, _Part]:
        return {name: _sift(sieve, file) for name, file in members.items()}

    return _remembered(_stamp(members.values()), packages, read)


def catalog_in(image: "LabelledImage", packages: Collection[str]) -> Catalog:
    if CATALOG_LABEL not in image.labels:
        if SQLITE_LABEL in image.labels:
            raise SqliteCatalog.refusal()
        raise BadInput(f"it is not a catalog image: it lacks the label {CATALOG_LABEL}")
    return _remembered((image.reference, image.digest), packages, lambda s: _image_parts(image, s))


def _image_parts(image: "LabelledImage", sieve: Sieve) -> Mapping[str, _Part]:
    from crdtrack.sources.olm.overlay import Overlay, merge
    from crdtrack.sources.tars import clean_path

    folder = clean_path(image.labels[CATALOG_LABEL])
    prefix = f"{folder}/" if folder else ""
    budget = limits.Budget()

    def keep(path: str, data: bytes | None) -> _Part | bytes:
        if data is None:
            return _unseen(path.removeprefix(prefix), sieve, limits.file_too_large())
        if posixpath.basename(path) == IGNORE_FILE:
            budget.spend(len(data))
            return data
        return _sift(sieve, data)

    seen = merge(image.each_layer(Overlay([folder], keep).read_layer))
    kept = {path.removeprefix(prefix): part for path, part in seen.items()}
    ignores = Ignores()
    for name in sorted(kept, key=lambda name: name.count("/")):
        if isinstance(data := kept[name], bytes):
            ignores.add(name, data)
    return {
        name: _unseen(name, sieve, "it is a link to no file in it") if part is None else part
        for name, part in kept.items()
        if not isinstance(part, bytes) and name not in ignores
    }


def _unseen(name: str, sieve: Sieve, cause: str) -> _Part:
    """Catalogs give each package a folder, so what lies in another's is not missed."""
    *folders, _ = name.split("/")
    if folders and sieve.packages and not any(package in name for package in sieve.packages):
        return []
    return BadInput(cause)


def _sift(sieve: Sieve, source: Path | bytes) -> _Part:
    try:
        with closing(_open(source)) as stream:
            return sieve.keep(documents(stream, sieve.packages))
    except OSError as error:
        return BadInput(reason(error))
    except BadInput as error:
        if sieve.is_full:
            raise
        return type(error)(str(error))  # Without the traceback, which holds the file's text.


def _open(source: Path | bytes) -> io.BufferedReader:
    if isinstance(source, bytes):
        return io.BufferedReader(io.BytesIO(source))
    if not stat.S_ISREG(source.stat().st_mode):
        raise BadInput("it is not a regular file")
    return source.open("rb")


def _assemble(parts: Mapping[str, _Part]) -> Catalog:
    faults = {name: part for name, part in parts.items() if isinstance(part, BadInput)}
    for name, fault in faults.items():
        if is_manifest(name) or len(parts) == 1:
            raise fault if isinstance(fault, SqliteCatalog) else BadInput(f"{name}: {fault}")
    catalog = Catalog(each for part in parts.values() if isinstance(part, list) for each in part)
    if not catalog.packages and any(isinstance(each, SqliteCatalog) for each in faults.values()):
        raise SqliteCatalog.refusal()
    return catalog


def _files_at(path: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, Path]]:
    """Each with its path in the catalog, but for those that are ignored."""
    if not files.is_folder(path):
        yield path.name, path
        return
    ignores, entered = Ignores(), set()
    for file, problem in files.walk(path, wanted):
        name = file.relative_to(path)
        for folder in reversed(name.parents):
            if folder not in entered and os.path.lexists(path / folder / IGNORE_FILE):
                data = files.read_member(path / folder / IGNORE_FILE).data
                ignores.add(str(folder / IGNORE_FILE), data)
            entered.add(folder)
        if problem and f"{name}/" not in ignores:
            raise BadInput(f"{file}: {problem}")
        if not problem and str(name) not in ignores:
            yield str(name), file


def _stamp(members: Collection[Path]) -> Hashable | None:
    """Changes when any file does. A file that has only just changed could change again unseen."""
    try:
        states = [(file.absolute(), file.stat()) for file in members]
    except OSError:
        return None
    if any(state.st_ctime > time.time() - _SETTLED_SECONDS for _, state in states):
        return None
    return tuple((file, state.st_ino, state.st_ctime_ns) for file, state in states)


def _remembered(
    stamp: Hashable | None,
    packages: Collection[str],
    read: Callable[[Sieve], Mapping[str, _Part]],
) -> Catalog:
    """Each poll opens its source anew, and must not fetch an unchanged catalog again."""
    key = (stamp, frozenset(packages))
    if known := _recent.get(key):
        return known[0]
    sieve = Sieve(packages)
    catalog = _assemble(read(sieve))
    if stamp is not None:
        with _recent_lock:
            _recent[key] = catalog, sieve.size
            while len(_recent) > 1 and (
                len(_recent) > _REMEMBERED_CATALOGS
                or sum(size for _, size in _recent.values()) > _REMEMBERED_BYTES
            ):
                del _recent[next(iter(_recent))]
    return catalog
