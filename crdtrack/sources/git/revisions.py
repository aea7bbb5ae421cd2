"""The commit that a ref names, or the command that would fetch it."""

import re
import shlex

from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.sources.git.command import Git

_NAME = r"\w[\w./+@-]*"
_NAME_AND_ANCESTRY = re.compile(rf"({_NAME}|@)((?:[~^]\d{{0,6}})*)")
_FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_ID = re.compile(r"[0-9a-f]{7,39}")
_VERSION = re.compile(r"v?\d+\.\d+\.\d+.*|v\d+(?:\.\d+)?")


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
