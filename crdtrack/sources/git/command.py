"""The few plumbing commands that reading a repository takes. None touches a work tree."""

import io
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from crdtrack.model.errors import BadInput, Unreachable
from crdtrack.sources.errors import reason

TIMEOUT_SECONDS = 600

# Git sets these for its hooks, where they would override the repository that the target names.
_OVERRIDES = frozenset(
    f"GIT_{name}" for name in ("DIR", "WORK_TREE", "COMMON_DIR", "INDEX_FILE", "OBJECT_DIRECTORY")
)
_SETTINGS = {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
_BROKEN_LINKS = (b"symlink", b"dangling", b"loop", b"notdir")


class GitObject(NamedTuple):
    type: str
    """`blob`, `tree`, or git's word for why there is neither."""
    id: str = ""
    size: int = 0


class Git:
    def __init__(self, folder: str) -> None:
        self.folder = folder

    def text(self, *arguments: str) -> str:
        return os.fsdecode(self._output(arguments)).removesuffix("\n")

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
            raise BadInput(f"git says: {_complaint(done.stderr)}")
        return done.stdout

    def _run(
        self, arguments: Sequence[str], request: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        inherited = {name: value for name, value in os.environ.items() if name not in _OVERRIDES}
        try:
            return subprocess.run(
                ["git", "-C", self.folder, *arguments],
                input=request,
                capture_output=True,
                env=inherited | _SETTINGS,
                timeout=TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise Unreachable(f"git did not finish in {TIMEOUT_SECONDS} s") from error
        except OSError as error:
            raise BadInput(f"the git command cannot be run ({reason(error)})") from error


def _complaint(stderr: bytes) -> str:
    """From the first fatal line on, since what follows it is often the cure."""
    text = stderr.decode(errors="replace")
    return " ".join((text.partition("fatal: ")[2] or text).split())[:400]
