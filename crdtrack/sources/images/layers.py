"""Applying an image's layers, for a release's two folders or for any others."""

import io
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from crdtrack.model.errors import BadInput
from crdtrack.sources import limits
from crdtrack.sources.common import quoted
from crdtrack.sources.release import BASE_FOLDER, INDEX_FILES, RELEASE_FOLDER, is_manifest
from crdtrack.sources.tars import Link, TarMember, follow, read_tar

_FOLDERS = (RELEASE_FOLDER, BASE_FOLDER)
_INDEX_PATHS = tuple(f"{RELEASE_FOLDER}/{name}" for name in INDEX_FILES)
WHITEOUT = ".wh."
OPAQUE = ".wh..wh..opq"
_OPERATOR_BINARY = "usr/bin/cluster-version-operator"
_OPERATOR_MANIFESTS = (
    f"{BASE_FOLDER}/0000_00_cluster-version-operator_00_namespace.yaml",
    f"{BASE_FOLDER}/0000_00_cluster-version-operator_03_deployment.yaml",
)
Kept = TypeVar("Kept")


@dataclass
class Layer:
    contents: dict[str, bytes | Link] = field(default_factory=dict)
    hidden: set[str] = field(default_factory=set)
    """The files and folders of lower layers that this one removes."""
    has_base_folder: bool = False
    has_operator_binary: bool = False

    @property
    def size(self) -> int:
        """Roughly, the memory that it holds."""
        paths = sum(len(path) for path in (*self.contents, *self.hidden))
        return paths + sum(len(data) for data in self.contents.values() if isinstance(data, bytes))

    @property
    def adds_release(self) -> bool:
        return all(path in self.contents for path in _INDEX_PATHS)

    @property
    def installs_operator(self) -> bool:
        """Whether it is the cluster-version operator's own layer, not a patch on top of that."""
        return (self.has_base_folder and self.has_operator_binary) or all(
            path in self.contents for path in _OPERATOR_MANIFESTS
        )


def read_layer(stream: io.BufferedReader) -> Layer:
    layer = Layer()
    budget = limits.Budget()
    for entry in read_tar(stream, _counts):
        folder, _, name = entry.path.partition("/")
        layer.has_operator_binary |= entry.path == _OPERATOR_BINARY
        layer.has_base_folder |= folder == BASE_FOLDER
        if not name:
            layer.hidden.update(_folders_hidden_by(entry))
        elif folder in _FOLDERS and name == OPAQUE:
            layer.hidden.add(folder)
        elif _counts(path := f"{folder}/{name.removeprefix(WHITEOUT)}"):
            budget.spend(len(path) + len(entry.data or b""))
            if name.startswith(WHITEOUT) or entry.kind in ("folder", "other"):
                layer.hidden.add(path)
            else:
                layer.contents[path] = _content(entry, layer)
    return layer


def flatten(top_down: Iterable[Layer]) -> dict[str, bytes]:
    """The files that a container would see, taking no more layers than it needs.

    Seeing a folder is not enough to stop: a thin layer that patches one file shows the folder
    too. A release is built on the cluster-version operator's image, so nothing of it lies below
    that operator's layer. An image without such a layer is read to the bottom.
    """
    budget = limits.Budget()
    contents: dict[str, bytes | Link] = {}
    hidden: set[str] = set()
    release_seen = False
    for layer in top_down:
        budget.spend(layer.size, files=len(layer.contents))
        for path, content in layer.contents.items():
            if path not in hidden and path.partition("/")[0] not in hidden:
                contents.setdefault(path, content)
        hidden |= layer.hidden
        release_seen |= layer.adds_release
        if (release_seen and layer.installs_operator) or hidden.issuperset(_FOLDERS):
            break

    files = {}
    for path in sorted(contents):
        data = follow(path, contents)
        if data is None:
            raise BadInput(f"{quoted(path)} is a link to no manifest of the release")
        if isinstance(contents[path], Link):
            budget.spend(len(data), files=0)
        files[path] = data
    return files


def _counts(path: str) -> bool:
    folder, _, name = path.partition("/")
    return path in _INDEX_PATHS or (folder in _FOLDERS and "/" not in name and is_manifest(name))


def _folders_hidden_by(entry: TarMember) -> tuple[str, ...]:
    """For an entry at the root of a layer."""
    if entry.path == OPAQUE:
        return _FOLDERS
    if entry.path in _FOLDERS and entry.kind == "symlink":
        raise BadInput(f"its {entry.path}/ is a link, which is not followed")
    folder = entry.path.removeprefix(WHITEOUT)
    return (folder,) if folder in _FOLDERS and entry.kind != "folder" else ()


def _content(entry: TarMember, layer: Layer) -> bytes | Link:
    if entry.kind == "symlink":
        return Link(entry.target)
    if entry.kind == "hardlink":
        # It keeps this layer's data, whatever a higher layer does to its target.
        return layer.contents.get(entry.target, Link(entry.target))
    if entry.data is None:
        limit = limits.in_words(limits.FILE_BYTES)
        raise BadInput(f"{quoted(entry.path)} is larger than the limit of {limit}")
    return entry.data


@dataclass
class Changes(Generic[Kept]):
    """What one layer does."""

    files: dict[str, Kept | Link] = field(default_factory=dict)
    replaced: set[str] = field(default_factory=set)
    """Paths where lower layers no longer show, nor does anything below them."""
    folders: set[str] = field(default_factory=set)


class Overlay(Generic[Kept]):
    def __init__(self, folders: Iterable[str], keep: Callable[[str, bytes | None], Kept]) -> None:
        """`keep` reduces a file as it streams by. It is given None for one that is too large."""
        self._prefixes = tuple(f"{folder}/" if folder else "" for folder in folders)
        self._keep = keep
        self._budget = limits.Budget()

    def read_layer(self, stream: io.BufferedReader) -> Changes[Kept]:
        changes: Changes[Kept] = Changes()
        for entry in read_tar(stream, self._is_inside):
            folder, name = posixpath.split(entry.path)
            path = folder if name == OPAQUE else posixpath.join(folder, name.removeprefix(WHITEOUT))
            is_inside = self._is_inside(path)
            if not is_inside and not self._leads_in(path):
                continue
            self._budget.spend(len(path))
            if entry.kind == "folder" and not name.startswith(WHITEOUT):
                changes.folders.add(path)
                continue
            changes.replaced.add(path)
            if name.startswith(WHITEOUT) or entry.kind == "other":
                continue
            if not is_inside:
                raise BadInput(f"its {quoted(path)} is not a folder, and links are not followed")
            if entry.kind == "file":
                changes.files[path] = self._keep(path, entry.data)
            else:
                # A hard link keeps this layer's data, whatever a higher layer does to its target.
                same_layer = changes.files if entry.kind == "hardlink" else {}
                changes.files[path] = same_layer.get(entry.target, Link(entry.target))
        return changes

    def _is_inside(self, path: str) -> bool:
        return bool(path) and path.startswith(self._prefixes)

    def _leads_in(self, path: str) -> bool:
        return not path or any(prefix.startswith(f"{path}/") for prefix in self._prefixes)


def merge(top_down: Iterable[Changes[Kept]]) -> dict[str, Kept | None]:
    """In order of path. None stands for a link that leads to no file of these folders."""
    seen: dict[str, Kept | Link] = {}
    replaced: set[str] = set()
    folders: set[str] = set()
    for changes in top_down:
        for path, content in changes.files.items():
            if path not in folders and replaced.isdisjoint(_with_folders(path)):
                seen[path] = content
        replaced |= changes.replaced
        folders |= changes.folders
    steps = {path: each if isinstance(each, Link) else path.encode() for path, each in seen.items()}
    files: dict[str, Kept | None] = {}
    for path in sorted(seen):
        end = seen.get((follow(path, steps) or b"").decode())
        files[path] = None if isinstance(end, Link) else end
    return files


def _with_folders(path: str) -> Iterator[str]:
    parts = path.split("/")
    return ("/".join(parts[:end]) for end in range(len(parts) + 1))
