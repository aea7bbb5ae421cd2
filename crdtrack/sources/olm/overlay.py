"""Some folders of an image as a container would see them, with every layer applied."""

import io
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from crdtrack.model.errors import BadInput
from crdtrack.sources import limits
from crdtrack.sources.errors import quoted
from crdtrack.sources.images.release_layers import OPAQUE, WHITEOUT
from crdtrack.sources.tars import Link, follow, read_tar

Kept = TypeVar("Kept")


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
