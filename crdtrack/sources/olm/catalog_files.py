"""Reading a catalog from a folder, a file or an image, one document at a time."""

import io
import json
import os
import posixpath
import re
import stat
import threading
import time
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.text import as_utf8, encoding_of
from crdtrack.schema.documents import (
    TOO_MANY_VALUES,
    Unparsable,
    has_too_many_values,
    parse_documents,
)
from crdtrack.sources import files, limits
from crdtrack.sources.common import reason, text_at
from crdtrack.sources.olm.catalog import SCHEMAS, Catalog, PackageFilter, Record
from crdtrack.sources.olm.names import CATALOG_LABEL, PACKAGE_SCHEMA, SQLITE_LABEL, SQLITE_MARK
from crdtrack.sources.release import is_manifest

IGNORE_FILE = ".indexignore"
_CHUNK = 256 * 1024
_LARGEST_CHUNK = 8 * limits.MIB
"""It is parsed before its values are counted."""
_GAP = re.compile(r"[\s\ufeff]*")
_SEPARATOR = re.compile(r"\n\ufeff?---(?=\s)")
_AROUND_A_VALUE = r"""[\s"':,}]"""
_REMEMBERED_BYTES = 64 * limits.MIB
_REMEMBERED_CATALOGS = 16
_SETTLED_SECONDS = 2
_Part = list[Record] | BadInput
"""One file's documents or its error. The error is kept for later, as the file may be ignored."""
_recent: dict[Hashable, tuple[Catalog, int]] = {}
_recent_lock = threading.Lock()


class _Pattern(NamedTuple):
    folder: str
    """Where its file is, with a closing slash unless that is the top."""
    steps: Sequence[str]
    folders_only: bool
    ignores: bool

    def matches(self, path: str) -> bool:
        """Whether it matches the file or a folder above it."""
        if not path.startswith(self.folder):
            return False
        parts = path.removeprefix(self.folder).split("/")
        ends = {0}
        for step in self.steps:
            if step == "**":
                ends = set(range(min(ends), len(parts) + 1)) if ends else ends
            else:
                ends = {at + 1 for at in ends if at < len(parts) and fnmatchcase(parts[at], step)}
        return any(end < len(parts) or not self.folders_only for end in ends)


class Ignores:
    """`.indexignore` files: git's patterns, except that `!` also works inside an ignored folder.

    Not `pathspec`: to opm `g/*` matches `g/old/c.json` too, and a malformed pattern is no error.
    """

    def __init__(self) -> None:
        self._patterns: list[_Pattern] = []

    def add(self, path: str, data: bytes) -> None:
        """An ignore file, by its path in the catalog, after those of the folders above it."""
        self._patterns += (
            _parse(path.removesuffix(IGNORE_FILE), line.rstrip())
            for line in as_utf8(data).decode("utf-8-sig", errors="replace").splitlines()
            if line.strip() and not line.startswith("#")
        )

    def __contains__(self, path: str) -> bool:
        """The last pattern that matches decides."""
        if posixpath.basename(path) == IGNORE_FILE:
            return True
        return next((p.ignores for p in reversed(self._patterns) if p.matches(path)), False)


def _parse(folder: str, line: str) -> _Pattern:
    text = re.sub(r"\\(.)", _literal, line.removeprefix("!").replace("[^", "[!"))
    steps = text.strip("/").split("/")
    if "/" not in text.rstrip("/"):
        steps.insert(0, "**")
    if steps[-1] == "**":
        steps.append("*")
    return _Pattern(folder, steps, text.endswith("/"), not line.startswith("!"))


def _literal(escape: re.Match[str]) -> str:
    return f"[{escape[1]}]" if escape[1] in "*?[" else escape[1]


class SqliteCatalog(BadInput):
    @classmethod
    def refusal(cls) -> "SqliteCatalog":
        return cls(
            "it is a SQLite catalog, which is not read; make it file-based with `opm migrate`"
        )


def documents(stream: io.BufferedReader, packages: Collection[str] = ()) -> Iterator[Any]:
    """Every document, or at least those that name one of `packages`.

    A fault raises only if it could hide such a document.
    """
    head = stream.peek(len(SQLITE_MARK))
    if head.startswith(SQLITE_MARK):
        raise SqliteCatalog.refusal()
    if head.startswith(BOM_UTF8):
        stream.read(len(BOM_UTF8))
    with io.TextIOWrapper(stream, encoding=encoding_of(head), errors="replace") as text:
        window = _Window(text)
        window.extend()
        reader = _json_documents if window.text.lstrip().startswith("{") else _yaml_documents
        yield from reader(window, _mentioning(packages))


class _Window:
    """The part of a file that has been read and not yet used."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._first_line = 1
        self.text = ""
        self.start = 0

    def line(self, position: int) -> int:
        return self._first_line + self.text.count("\n", 0, position)

    def extend(self) -> bool:
        """False at the end of the file. It grows fast, so a long document is tried few times."""
        held = len(self.text) - self.start
        if held > limits.FILE_BYTES:
            limit = limits.in_words(limits.FILE_BYTES)
            raise BadInput(f"line {self.line(self.start)}: no document ends within {limit}")
        if has_too_many_values(self.text[self.start :]):
            raise BadInput(f"line {self.line(self.start)}: {TOO_MANY_VALUES}")
        more = self._stream.read(min(max(held, _CHUNK), _LARGEST_CHUNK))
        if more:
            self._first_line = self.line(self.start)
            self.text, self.start = self.text[self.start :] + more, 0
        return bool(more)


def _json_documents(window: _Window, is_wanted: Callable[[str], bool]) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    while True:
        gap = _GAP.match(window.text, window.start)
        window.start = gap.end() if gap else window.start
        try:
            value, window.start = decoder.raw_decode(window.text, window.start)
        except (ValueError, RecursionError) as error:
            if window.extend():
                continue
            rest = window.text[window.start :]
            if not rest or not is_wanted(rest):
                return
            line = window.line(getattr(error, "pos", window.start))
            cause = getattr(error, "msg", "a value is too large or too deep")
            raise BadInput(f"line {line}: not valid JSON: {cause}") from error
        yield value


def _yaml_documents(window: _Window, is_wanted: Callable[[str], bool]) -> Iterator[Any]:
    while True:
        separator = _SEPARATOR.search(window.text, window.start)
        if not separator and window.extend():
            continue
        end = separator.start() + 1 if separator else len(window.text)
        if is_wanted(text := window.text[window.start : end]):
            try:
                yield from (each.value for each in parse_documents(text.lstrip("\ufeff")))
            except Unparsable as error:
                line = window.line(window.start) + max(error.line - 1, 0)
                raise BadInput(f"line {line}: {error.cause}") from error
        if not separator:
            return
        window.start = end


def _mentioning(packages: Collection[str]) -> Callable[[str], bool]:
    # Each pattern opens with the name itself, which `re` finds far faster than an alternation.
    patterns = [
        re.compile(rf"{name}(?<={_AROUND_A_VALUE}{name})(?={_AROUND_A_VALUE}|\Z)")
        for name in map(re.escape, packages)
    ]
    return lambda text: not patterns or any(pattern.search(text) for pattern in patterns)


if TYPE_CHECKING:
    from crdtrack.sources.images.repository import LabelledImage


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

    def read(chosen: PackageFilter) -> Mapping[str, _Part]:
        return {name: _sift(chosen, file) for name, file in members.items()}

    return _remembered(_stamp(members.values()), packages, read)


def catalog_in(image: "LabelledImage", packages: Collection[str]) -> Catalog:
    if CATALOG_LABEL not in image.labels:
        if SQLITE_LABEL in image.labels:
            raise SqliteCatalog.refusal()
        raise BadInput(f"it is not a catalog image: it lacks the label {CATALOG_LABEL}")
    return _remembered((image.reference, image.digest), packages, lambda s: _image_parts(image, s))


def _image_parts(image: "LabelledImage", chosen: PackageFilter) -> Mapping[str, _Part]:
    from crdtrack.sources.images.layers import Overlay, merge
    from crdtrack.sources.tars import clean_path

    folder = clean_path(image.labels[CATALOG_LABEL])
    prefix = f"{folder}/" if folder else ""
    budget = limits.Budget()

    def keep(path: str, data: bytes | None) -> _Part | bytes:
        if data is None:
            return _unreadable(path.removeprefix(prefix), chosen, limits.file_too_large())
        if posixpath.basename(path) == IGNORE_FILE:
            budget.spend(len(data))
            return data
        return _sift(chosen, data)

    seen = merge(image.each_layer(Overlay([folder], keep).read_layer))
    kept = {path.removeprefix(prefix): part for path, part in seen.items()}
    ignores = Ignores()
    for name in sorted(kept, key=lambda name: name.count("/")):
        if isinstance(data := kept[name], bytes):
            ignores.add(name, data)
    return {
        name: _unreadable(name, chosen, "it is a link to no file in it") if part is None else part
        for name, part in kept.items()
        if not isinstance(part, bytes) and name not in ignores
    }


def _unreadable(name: str, chosen: PackageFilter, cause: str) -> _Part:
    """An unreadable file. Each package has its own folder, so one in another's does no harm."""
    *folders, _ = name.split("/")
    if folders and chosen.packages and not any(package in name for package in chosen.packages):
        return []
    return BadInput(cause)


def _sift(chosen: PackageFilter, source: Path | bytes) -> _Part:
    try:
        with closing(_open(source)) as stream:
            return chosen.keep(documents(stream, chosen.packages))
    except OSError as error:
        return BadInput(reason(error))
    except BadInput as error:
        if chosen.is_full:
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
    read: Callable[[PackageFilter], Mapping[str, _Part]],
) -> Catalog:
    """Each poll opens its source anew, and must not fetch an unchanged catalog again."""
    key = (stamp, frozenset(packages))
    if known := _recent.get(key):
        return known[0]
    chosen = PackageFilter(packages)
    catalog = _assemble(read(chosen))
    if stamp is not None:
        with _recent_lock:
            _recent[key] = catalog, chosen.size
            while len(_recent) > 1 and (
                len(_recent) > _REMEMBERED_CATALOGS
                or sum(size for _, size in _recent.values()) > _REMEMBERED_BYTES
            ):
                del _recent[next(iter(_recent))]
    return catalog
