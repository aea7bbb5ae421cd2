"""What layers do to a release's two folders, and how far down an image must be read."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, field

from crdtrack.model.errors import BadInput
from crdtrack.sources import limits
from crdtrack.sources.errors import quoted
from crdtrack.sources.release import BASE_FOLDER, INDEX_FILES, RELEASE_FOLDER, is_manifest
from crdtrack.sources.tars import Entry, Link, follow, read_tar

_FOLDERS = (RELEASE_FOLDER, BASE_FOLDER)
_INDEX_PATHS = tuple(f"{RELEASE_FOLDER}/{name}" for name in INDEX_FILES)
WHITEOUT = ".wh."
OPAQUE = ".wh..wh..opq"
_OPERATOR_BINARY = "usr/bin/cluster-version-operator"
_OPERATOR_MANIFESTS = (
    f"{BASE_FOLDER}/0000_00_cluster-version-operator_00_namespace.yaml",
    f"{BASE_FOLDER}/0000_00_cluster-version-operator_03_deployment.yaml",
)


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


def _folders_hidden_by(entry: Entry) -> tuple[str, ...]:
    """For an entry at the root of a layer."""
    if entry.path == OPAQUE:
        return _FOLDERS
    if entry.path in _FOLDERS and entry.kind == "symlink":
        raise BadInput(f"its {entry.path}/ is a link, which is not followed")
    folder = entry.path.removeprefix(WHITEOUT)
    return (folder,) if folder in _FOLDERS and entry.kind != "folder" else ()


def _content(entry: Entry, layer: Layer) -> bytes | Link:
    if entry.kind == "symlink":
        return Link(entry.target)
    if entry.kind == "hardlink":
        # It keeps this layer's data, whatever a higher layer does to its target.
        return layer.contents.get(entry.target, Link(entry.target))
    if entry.data is None:
        limit = limits.in_words(limits.FILE_BYTES)
        raise BadInput(f"{quoted(entry.path)} is larger than the limit of {limit}")
    return entry.data
