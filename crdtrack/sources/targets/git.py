"""`git:REPO@REF[:PATH]`: a file or folder as committed, read through git with no checkout."""

import io
import os
import posixpath
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.model.network import URL_WITH_LOGIN
from crdtrack.sources import limits
from crdtrack.sources.access import ChartOptions, RegistryAccess
from crdtrack.sources.common import AbsentPath, reading
from crdtrack.sources.files import with_referenced
from crdtrack.sources.olm.bundles import as_bundles
from crdtrack.sources.programs import run_program
from crdtrack.sources.release import is_source
from crdtrack.sources.targets import CHART_FILE

TIMEOUT_SECONDS = 600
# Git sets these for its hooks, where they would override the repository that the target names.
_OVERRIDES = frozenset(
    f"GIT_{name}" for name in ("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "OBJECT_DIRECTORY")
)
_SETTINGS = {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
_BROKEN_LINKS = (b"symlink", b"dangling", b"loop", b"notdir")
_NAME = r"\w[\w./+@-]*"
_NAME_AND_ANCESTRY = re.compile(rf"({_NAME}|@)((?:[~^]\d{{0,6}})*)")
_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_ID = re.compile(r"[0-9a-f]{7,39}")
_VERSION = re.compile(r"v?\d+\.\d+\.\d+.*|v\d+(?:\.\d+)?")
LINK, _SUBMODULE = "120000", "160000"
_FORM = "write git:REPO@REF[:PATH], such as git:.@origin/main:config/crd"
_URL = re.compile(r"((?:https|ssh|file)://[^/]*/[^@]*)@(.*)", re.DOTALL)
# A colon between braces belongs to the ref: main@{2025-01-01 12:00}.
_REF_AND_PATH = re.compile(r"((?:\{[^{}]*\}|[^:])*)(?::(.*))?", re.DOTALL)


class GitObject(NamedTuple):
    type: str
    """`blob`, `tree`, or git's word for why there is neither."""
    id: str = ""
    size: int = 0


class Git:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def text(self, *arguments: str, lines: Iterable[str] = ()) -> str:
        """`lines` are its standard input."""
        request = b"".join(os.fsencode(line) + b"\n" for line in lines)
        return os.fsdecode(self._output(arguments, request)).removesuffix("\n")

    def lines(self, *arguments: str) -> list[str]:
        return list(filter(None, self.text(*arguments).split("\n")))

    def is_ancestor(self, old: str, new: str) -> bool:
        return not self._run(("merge-base", "--is-ancestor", old, new)).returncode

    def commit(self, ref: str) -> str | None:
        # In two steps, since a suffix would become part of some spellings of a ref.
        for suffix in ("", "^{commit}"):
            done = self._run(("rev-parse", "--verify", "--quiet", ref + suffix))
            if done.returncode:
                return None
            ref = done.stdout.decode().strip()
        return ref

    def tree(self, tree: str, only: str | None = None) -> Iterator[tuple[str, str, str]]:
        """The mode, id and path of every file below a tree, or of the one entry named."""
        scope = ("-r", tree) if only is None else (tree, "--", only)
        for line in self._output(("ls-tree", "-z", "--full-tree", *scope)).split(b"\0")[:-1]:
            header, _, path = os.fsdecode(line).partition("\t")
            mode, _, object_id = header.split()
            yield mode, object_id, path

    def describe(self, names: Sequence[str]) -> list[GitObject]:
        """What each id or `COMMIT:PATH` stands for, through links."""
        if not names:
            return []
        replies = self._batch(names, "--batch-check", "--follow-symlinks")
        objects = []
        for _ in names:
            words = replies.readline().split()
            if words[0] in _BROKEN_LINKS:
                replies.read(int(words[1]) + 1)
                objects.append(GitObject(words[0].decode()))
            elif words[-1].isdigit():
                objects.append(GitObject(words[1].decode(), words[0].decode(), int(words[2])))
            else:
                objects.append(GitObject(words[-1].decode()))
        return objects

    def contents(self, sizes: Mapping[str, int]) -> dict[str, bytes]:
        """The blobs of these ids, which `describe` has found and measured."""
        replies = self._batch(list(sizes), "--batch")
        blobs = {}
        for object_id, size in sizes.items():
            if replies.readline() != f"{object_id} blob {size}\n".encode():
                raise BadInput("the repository changed while it was being read")
            blobs[object_id] = replies.read(size + 1)[:-1]
        return blobs

    def _batch(self, names: Sequence[str], *options: str) -> io.BytesIO:
        request = b"".join(os.fsencode(name) + b"\n" for name in names)
        return io.BytesIO(self._output(("cat-file", *options), request))

    def _output(self, arguments: Sequence[str], request: bytes = b"") -> bytes:
        done = self._run(arguments, request)
        if done.returncode:
            # A partial clone fetches what it lacks, which may work later.
            error = Unreachable if b"promisor remote" in done.stderr else BadInput
            raise error(f"git says: {_complaint(done.stderr)}")
        return done.stdout

    def _run(
        self, arguments: Sequence[str], request: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        inherited = {name: value for name, value in os.environ.items() if name not in _OVERRIDES}
        command = ["git", "-C", self.folder, *arguments]
        return run_program("git", command, inherited | _SETTINGS, TIMEOUT_SECONDS, request=request)


def _complaint(stderr: bytes) -> str:
    """Git's error from its first fatal line on, since the advice often follows that."""
    text = stderr.decode(errors="replace")
    return " ".join((text.partition("fatal: ")[2] or text).split())[:400]


def find_commit(git: Git, ref: str) -> str:
    is_shallow = git.text("rev-parse", "--is-shallow-repository") == "true"
    if commit := git.commit(ref):
        return commit
    lack = f"this {'shallow clone' if is_shallow else 'repository'} has no commit {ref}"
    remotes = git.text("remote").split()
    for remote in remotes:
        if git.commit(f"{remote}/{ref}"):
            raise NotFound(f"{lack}; did you mean {remote}/{ref}?")
    if remotes and (arguments := _fetch_arguments(git, ref, remotes, is_shallow)):
        folder = [] if git.folder == "." else ["-C", git.folder]
        command = shlex.join(["git", *folder, "fetch", *arguments])
        raise NotFound(f"{lack}; fetch it with: {command}")
    raise NotFound(lack)


def fetch_commit(git: Git, url: str, ref: str) -> str:
    """Makes the empty folder of `git` a repository that holds only that commit."""
    if not re.fullmatch(_NAME, ref):
        raise BadInput("the ref of a remote repository must be a branch, a tag or a full commit id")
    git.text("init", "--quiet", "--bare", "--template=")
    try:
        git.text("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, ref)
    except BadInput as error:
        raise Unreachable(str(error)) from error
    return git.text("rev-parse", "--verify", "FETCH_HEAD^{commit}")


def _fetch_arguments(git: Git, ref: str, remotes: list[str], is_shallow: bool) -> list[str]:
    match = _NAME_AND_ANCESTRY.fullmatch(ref)
    if not match:
        return []
    name, ancestry = match.groups()
    back = sum(int(n or 1) if step == "~" else 1 for step, n in re.findall(r"(.)(\d*)", ancestry))
    default = "origin" if "origin" in remotes else remotes[0]
    if git.commit(name):
        return [f"--deepen={back}", *_source(name, remotes, default, [])] if is_shallow else []
    if _SHORT_ID.fullmatch(name):
        return ["--unshallow", default] if is_shallow else [default]
    if _FULL_ID.fullmatch(name):
        wanted = [name]
    else:
        wanted = ["tag", name] if _VERSION.fullmatch(name) else [f"{name}:{name}"]
    depth = [f"--depth={back + 1}"] if is_shallow else []
    return depth + _source(name, remotes, default, wanted)


def _source(name: str, remotes: list[str], default: str, wanted: list[str]) -> list[str]:
    """A clone of one branch stores no other unless the refspec says where."""
    name = name.removeprefix("refs/").removeprefix("remotes/")
    for remote in remotes:
        if name.startswith(f"{remote}/"):
            return [remote, f"+{name.removeprefix(f'{remote}/')}:refs/remotes/{name}"]
    return [default, *wanted]


class _TreeItem(NamedTuple):
    path: str
    object_id: str = ""
    problem: str | None = None


def read_files(git: Git, commit: str, path: str, prefix: str, chart: ChartOptions) -> Manifests:
    """The file at `path`, or those below it. Their names open with `prefix`."""
    full_path, root = _find(git, commit, path)
    shown, revision = posixpath.normpath(path), prefix

    def read_other(name: str) -> ManifestFile | None:
        step = posixpath.relpath(name.removeprefix(revision), shown)
        other = posixpath.normpath(posixpath.join(full_path, step))
        if other.split("/")[0] == ".." or not other.isprintable():
            return None
        (found,) = git.describe([f"{commit}:{other}"])
        return _files(git, [_TreeItem(name, found.id)]).files[0] if found.type == "blob" else None

    if root.type == "blob":
        return with_referenced(_files(git, [_TreeItem(prefix + path, root.id)]), read_other)
    prefix += "" if shown == "." else f"{shown.rstrip('/')}/"

    def read_below(wanted: Callable[[str], bool]) -> Manifests:
        entries = _entries(git, commit, full_path, root.id, wanted)
        in_order = sorted(entries, key=lambda entry: entry.path.split("/"))
        return _files(git, [entry._replace(path=prefix + entry.path) for entry in in_order])

    found = read_below(is_source)
    if any(file.path == prefix + CHART_FILE for file in found.files):
        from crdtrack.sources.charts import render_files

        return render_files(read_below(lambda name: True).files, prefix, chart)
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
    """A path that a base lacks counts as new, so make sure that it is really missing."""
    if found.type not in ("missing", "notdir"):
        raise BadInput("its path is a link to nothing in the repository, or a submodule")
    parts = path.split("/")
    for end in range(1, len(parts) + 1):
        for mode, _, listed in git.tree(commit, "/".join(parts[:end])):
            if mode == _SUBMODULE:
                raise BadInput(f"{listed} is a submodule; name it as REPO")
            if listed == path:
                raise BadInput("its content is missing from this clone")


def _entries(
    git: Git, commit: str, root: str, tree: str, wanted: Callable[[str], bool]
) -> Iterator[_TreeItem]:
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
                yield _TreeItem(path, problem="it is a submodule; name it as REPO, or --exclude it")
            elif mode == LINK and path.isprintable():
                links.append(path)
            elif wanted(name):
                yield _TreeItem(path, object_id)
        targets = git.describe([f"{commit}:{posixpath.join(root, path)}" for path in links])
        for path, target in zip(links, targets, strict=True):
            if target.type == "tree" and target.id not in seen and not _is_hidden(path):
                seen.add(target.id)
                pending.append((path, target.id))
            elif target.type == "blob" and wanted(path):
                yield _TreeItem(path, target.id)
            elif target.type != "tree" and is_source(path):
                yield _TreeItem(path, problem="it is a link to no file in the repository")


def _is_hidden(path: str) -> bool:
    return posixpath.basename(path).startswith(".")


def _files(git: Git, entries: list[_TreeItem]) -> Manifests:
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


def read(target: str, access: RegistryAccess) -> Manifests:
    """Files are named as targets are, so each name can be given back to the command."""
    with _revision(target) as (git, commit, (repository, ref, path)):
        return read_files(git, commit, path, f"git:{repository}@{ref}:", access.chart)


def pin_git(target: str) -> tuple[str, str]:
    """The same target with the commit's id for its ref, and that id."""
    with _revision(target) as (_, commit, (repository, _, path)):
        return f"git:{repository}@{commit}:{path}".removesuffix(":"), commit


def would_hold(target: str, files: Iterable[str]) -> bool:
    """Whether one of these files, once committed, would lie at or below the target's PATH."""
    repository, _, path = _parse(ChartOptions().taken_from(target)[0])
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
    if URL_WITH_LOGIN.match(target):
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
