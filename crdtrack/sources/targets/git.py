"""`git:REPO@REF[:PATH]`: a file or folder as it was committed."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import reading
from crdtrack.sources.git import Git, fetch_commit, find_commit, read_files

_FORM = "write git:REPO@REF[:PATH], such as git:.@origin/main:config/crd"
_URL = re.compile(r"((?:https|ssh|file)://[^/]*/[^@]*)@(.*)", re.DOTALL)
_CREDENTIALS = re.compile(r"https?://[^/]*@|\w+://[^/@:]*:[^/]*@")
# A colon between braces belongs to the ref: main@{2025-01-01 12:00}.
_REF_AND_PATH = re.compile(r"((?:\{[^{}]*\}|[^:])*)(?::(.*))?", re.DOTALL)


def read(target: str, access: RegistryAccess) -> Manifests:
    """Files are named as targets are, so each name can be given back to the command."""
    with _revision(target) as (git, commit, (repository, ref, path)):
        return read_files(git, commit, path, f"git:{repository}@{ref}:")


def pin_git(target: str) -> tuple[str, str]:
    """The same target with the commit's id for its ref, and that id."""
    with _revision(target) as (_, commit, (repository, _, path)):
        return f"git:{repository}@{commit}:{path}".removesuffix(":"), commit


def would_hold(target: str, files: Iterable[str]) -> bool:
    """Whether one of these files, once committed, would lie at or below the target's PATH."""
    repository, _, path = _parse(target)
    folder = Path() if "://" in repository else Path(repository)
    top = _top_of(folder)
    places = [(start / path).resolve() for start in (folder, top)]
    for file in files:
        if file.startswith("git:"):
            other, _, inside = _parse(file)
            where = ((folder if "://" in other else Path(other)) / inside).resolve()
        else:
            where = Path(file).resolve()
        # A base is often another clone, in which the file would have the same place.
        moved = top / where.relative_to(_top_of(where.parent))
        if any(each.is_relative_to(place) for each in (where, moved) for place in places):
            return True
    return False


def _top_of(folder: Path) -> Path:
    """Of the work tree that holds it. Outside one, the current folder may stand for that."""
    folder, current = folder.resolve(), Path.cwd()
    outside = current if folder.is_relative_to(current) else folder
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), outside)


@contextmanager
def _revision(target: str) -> Iterator[tuple[Git, str, tuple[str, str, str]]]:
    if _CREDENTIALS.match(target.removeprefix("git:")):
        raise BadInput("a git URL cannot hold credentials; give them to a git credential helper")
    with reading(target):
        repository, ref, _ = parts = _parse(target)
        if "://" not in repository:
            git = Git(repository or ".")
            yield git, find_commit(git, ref), parts
            return
        with TemporaryDirectory(prefix="crdtrack-") as folder:
            git = Git(folder)
            yield git, fetch_commit(git, repository, ref), parts


def _parse(target: str) -> tuple[str, str, str]:
    rest = target.removeprefix("git:")
    if url := _URL.fullmatch(rest):
        repository, revision = url.groups()
    else:
        repository = _local_repository(rest)
        revision = rest[len(repository) + 1 :]
    match = _REF_AND_PATH.fullmatch(revision)
    if not match or not match[1] or match[1].startswith(("-", "^")) or "\0" in target:
        raise BadInput(f"it names no ref; {_FORM}")
    if "\n" in revision:
        raise BadInput("a ref or path cannot hold a line break")
    return repository, match[1], match[2] or ""


def _local_repository(rest: str) -> str:
    """A folder's name, a ref and a path may all hold `@`, so the disk decides where to cut."""
    candidates = [rest[: match.start()] for match in re.finditer("@", rest)]
    if not candidates:
        raise BadInput(f"it names no ref; {_FORM}")
    for folder in reversed(candidates):
        if "://" not in folder and os.path.isdir(folder or "."):  # noqa: PTH112  It never raises.
            return folder
    raise NotFound("REPO is no folder, nor a URL that starts with https://, ssh:// or file://")
