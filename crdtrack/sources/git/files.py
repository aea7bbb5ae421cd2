"""The manifests of a commit, chosen as in a folder."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.sources import limits
from crdtrack.sources.errors import AbsentPath
from crdtrack.sources.files import with_referenced
from crdtrack.sources.git.command import Git, GitObject
from crdtrack.sources.olm.trees import as_bundles
from crdtrack.sources.release import is_source

_LINK, _SUBMODULE = "120000", "160000"


class _Entry(NamedTuple):
    path: str
    object_id: str = ""
    problem: str | None = None


def read_files(git: Git, commit: str, path: str, prefix: str) -> Manifests:
    """The file at `path`, or those below it. Their names open with `prefix`."""
    full_path, root = _find(git, commit, path)
    shown, revision = posixpath.normpath(path), prefix

    def read_other(name: str) -> ManifestFile | None:
        step = posixpath.relpath(name.removeprefix(revision), shown)
        other = posixpath.normpath(posixpath.join(full_path, step))
        if other.split("/")[0] == ".." or not other.isprintable():
            return None
        (found,) = git.describe([f"{commit}:{other}"])
        return _files(git, [_Entry(name, found.id)]).files[0] if found.type == "blob" else None

    if root.type == "blob":
        return with_referenced(_files(git, [_Entry(prefix + path, root.id)]), read_other)
    prefix += "" if shown == "." else f"{shown.rstrip('/')}/"
    entries = sorted(_entries(git, commit, full_path, root.id), key=lambda e: e.path.split("/"))
    found = _files(git, [entry._replace(path=prefix + entry.path) for entry in entries])
    return as_bundles(with_referenced(found, read_other), prefix)


def _find(git: Git, commit: str, path: str) -> tuple[str, GitObject]:
    candidates = _from_the_top(git, path)
    if not candidates:
        raise BadInput("its path leads out of the repository")
    for candidate in candidates:
        (found,) = git.describe([f"{commit}:{candidate}"])
        if found.type in ("blob", "tree"):
            return candidate, found
        _confirm_absent(git, commit, candidate, found)
    raise AbsentPath(f"that revision has no {path or 'such folder'}")


def _from_the_top(git: Git, path: str) -> list[str]:
    """A path starts at REPO as on a command line or, if it is not there, at the top as in git."""
    folder = Path(git.folder).resolve()
    if posixpath.isabs(path):
        path = os.path.relpath(Path(path).resolve(), folder)
    below_top = git.text("rev-parse", "--show-prefix")
    paths = [posixpath.normpath(posixpath.join(below_top, path))]
    if below_top and not os.path.lexists(folder / path):
        paths.append(posixpath.normpath(path))
    return ["" if each == "." else each for each in paths if each.split("/")[0] != ".."]


def _confirm_absent(git: Git, commit: str, path: str, found: GitObject) -> None:
    """What is absent from a base is taken to be new, so nothing else may pass for absence."""
    if found.type not in ("missing", "notdir"):
        raise BadInput("its path is a link to nothing in the repository, or a submodule")
    parts = path.split("/")
    for end in range(1, len(parts) + 1):
        for mode, _, listed in git.tree(commit, "/".join(parts[:end])):
            if mode == _SUBMODULE:
                raise BadInput(f"{listed} is a submodule; name it as REPO")
            if listed == path:
                raise BadInput("its content is missing from this clone")


def _entries(git: Git, commit: str, root: str, tree: str) -> Iterator[_Entry]:
    """Chosen as in a folder: hidden folders are skipped, and a linked one is followed once."""
    pending, seen = [("", tree)], {tree}
    while pending:
        folder, tree = pending.pop()
        links = []
        for mode, object_id, name in git.tree(tree):
            path = posixpath.join(folder, name)
            if any(part.startswith(".") for part in name.split("/")[:-1]):
                continue
            if mode == _SUBMODULE and not _is_hidden(path):
                yield _Entry(path, problem="it is a submodule; name it as REPO, or --exclude it")
            elif mode == _LINK and path.isprintable():
                links.append(path)
            elif is_source(name):
                yield _Entry(path, object_id)
        targets = git.describe([f"{commit}:{posixpath.join(root, path)}" for path in links])
        for path, target in zip(links, targets, strict=True):
            if target.type == "tree" and target.id not in seen and not _is_hidden(path):
                seen.add(target.id)
                pending.append((path, target.id))
            elif target.type == "blob" and is_source(path):
                yield _Entry(path, target.id)
            elif target.type != "tree" and is_source(path):
                yield _Entry(path, problem="it is a link to no file in the repository")


def _is_hidden(path: str) -> bool:
    return posixpath.basename(path).startswith(".")


def _files(git: Git, entries: list[_Entry]) -> Manifests:
    ids = list({entry.object_id for entry in entries if not entry.problem})
    problems = {}
    sizes = {}
    for object_id, found in zip(ids, git.describe(ids), strict=True):
        if found.type != "blob":
            problems[object_id] = "its content is missing from this clone"
        elif found.size > limits.FILE_BYTES:
            problems[object_id] = limits.file_too_large()
        else:
            sizes[object_id] = found.size
    limits.Budget().spend(sum(sizes.get(entry.object_id, 0) for entry in entries), len(entries))
    contents = git.contents(sizes)
    return Manifests(
        tuple(
            ManifestFile(
                path, contents.get(object_id, b""), problem=problem or problems.get(object_id)
            )
            for path, object_id, problem in entries
        )
    )
