"""A git repository: its tags, or the commits of a branch that change a path."""

import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Self

from pydantic import ValidationInfo, field_validator, model_validator

from crdtrack.config import fields
from crdtrack.config.fields import Section
from crdtrack.model.bugs import KEY_PATTERN, parse_bug_id, pull_request_url
from crdtrack.model.builds import MOST_COMMITS, Commit, commit_text
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.model.network import URL_WITH_LOGIN
from crdtrack.model.text import did_you_mean
from crdtrack.schema.eras import NEWEST
from crdtrack.schema.patches import is_kustomization
from crdtrack.schema.reader import may_hold_crd
from crdtrack.sources.access import ChartOptions, RegistryAccess
from crdtrack.sources.base import BuildSource, Listing, Location
from crdtrack.sources.common import AbsentPath, as_temporary, reading
from crdtrack.sources.source_trees import as_build
from crdtrack.sources.streams import StreamWithSource
from crdtrack.sources.targets.git import LINK, Git, read_files

NAME_DIGITS = 12
_URL = re.compile(r"(?:https|ssh|file)://[^/]*/[^@?#]+")
_FORGE = re.compile(
    r"(?:https://(?:[^/]*@)?(?P<web>[\w.:-]+)/|(?:ssh://)?[\w.-]+@(?P<ssh>[\w.-]+)(?::\d+/|[:/]))"
    r"(?P<path>[\w./~-]+?)(?:\.git)?/?",
    re.ASCII,
)
_LOG_FORMAT = "--format=%x00%s%x00%b%x00"
_MERGE = re.compile(r"Merge pull request #(\d+) ")
_SQUASHED = re.compile(r"\(#(\d+)\)$")
_BUG = rf"(?:[1-9]\d{{0,8}}|{KEY_PATTERN})"
_BUGS = re.compile(
    rf"(?:\[[^\]]*\] *)*(?:(?i:Bugs?) |(?=[A-Z][A-Z0-9_]+-))({_BUG}(?:, *{_BUG}){{0,49}}):",
    re.ASCII,
)
_SCP_ADDRESS = re.compile(r"[\w.-]+@[\w.-]+:.*")


class GitConfig(Section):
    repository: str
    path: str = "."
    tags: str | None = None
    branch: str | None = None
    values: tuple[fields.LocalPath, ...] = ()
    set: tuple[str, ...] = ()

    @field_validator("repository")
    @classmethod
    def _is_a_url_or_a_folder(cls, text: str, info: ValidationInfo) -> str:
        if URL_WITH_LOGIN.match(text):
            raise ValueError("must not hold credentials: give them to a git credential helper")
        if _URL.fullmatch(text):
            return text
        if "://" in text or _SCP_ADDRESS.fullmatch(text):
            raise ValueError("must be a folder, or a URL that starts with https:// or ssh://")
        return str(fields.beside_config(Path(text), info))

    @field_validator("path")
    @classmethod
    def _stays_inside(cls, text: str) -> str:
        path = posixpath.normpath(text.lstrip("/"))
        if path.split("/")[0] == ".." or not path.isprintable():
            raise ValueError("must be a file or folder inside the repository")
        return path

    @field_validator("branch")
    @classmethod
    def _is_one_name(cls, text: str) -> str:
        if not re.fullmatch(r"[^\s~^:?*\[\\]+", text):
            raise ValueError("must be the name of one branch")
        return text

    @model_validator(mode="after")
    def _follows_one_thing(self) -> Self:
        self.require_one_of("tags", "branch")
        return self

    @property
    def project(self) -> str:
        """`keda`, for https://github.com/kedacore/keda.git."""
        return posixpath.basename(self.repository.removesuffix(".git").rstrip("/"))


class GitStream(StreamWithSource):
    git: GitConfig
    kubernetes: fields.Kubernetes | None = str(NEWEST)

    of_bundles = True
    of_tags = True
    default_backfill = 10

    @property
    def operator(self) -> str:
        return self.git.project

    def open(self, access: RegistryAccess) -> BuildSource:
        values = tuple(map(str, self.git.values))
        chart = access.chart._replace(values=values, settings=self.git.set)
        return (GitBranch if self.git.branch else GitTags)(self.git, chart)


STREAM = GitStream


class _Clone:
    """A remote repository's history. The content of a file is fetched when it is read."""

    def __init__(self, url: str, refs: str) -> None:
        self._url, self._refs = url, refs
        self._folder = TemporaryDirectory(prefix="crdtrack-")
        self._lock = Lock()
        self.git = Git(self._folder.name)

    def update(self) -> None:
        settings = {
            "remote.origin.url": self._url,
            "remote.origin.promisor": "true",
            "remote.origin.partialclonefilter": "blob:none",
            "gc.autoDetach": "false",
        }
        with self._lock, as_temporary():
            Path(self._folder.name).mkdir(mode=0o700, exist_ok=True)
            self.git.text("init", "--quiet", "--bare", "--template=")
            for key, value in settings.items():
                self.git.text("config", key, value)
            refspec = f"+{self._refs}:{self._refs}"
            self.git.text("fetch", "--quiet", "--prune", "--no-tags", "origin", refspec)

    def fetch_files(self, commit: str, path: str) -> None:
        """In one request. Left to itself, git would make one for each file."""
        tree = self.git.describe([f"{commit}:{'' if path == '.' else path}"])[0]
        if tree.type != "tree":
            return
        listed = self.git.text("rev-list", "--objects", "--missing=print", tree.id)
        if missing := re.findall(r"^\?(\w+)$", listed, re.MULTILINE):
            fetch = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin", "origin")
            with self._lock, as_temporary():
                self.git.text("-c", "fetch.negotiationAlgorithm=noop", *fetch, lines=missing)


_clone_of = cache(_Clone)
"""A clone lasts as long as the process, so that a poll fetches only what is new."""


class _GitSource:
    def __init__(self, config: GitConfig, chart: ChartOptions) -> None:
        self._config, self._chart = config, chart
        self._commits: dict[str, str] = {}
        """By the names that were listed."""
        self._clone = None
        if "://" in config.repository:
            refs = f"refs/heads/{config.branch}" if config.branch else "refs/tags/*"
            self._clone = _clone_of(config.repository, refs)

    def locate(self, name: str) -> Location:
        if name not in self._commits:
            raise NotFound(f"{self._config.repository} has no {name}")
        commit = self._commits[name]
        path = "" if self._config.path == "." else f":{self._config.path}"
        return Location(commit, f"git:{self._config.repository}@{commit}{path}{self._chart.suffix}")

    def read(self, location: Location) -> Manifests:
        """A commit without CRDs is unreadable, so that the one before does not pass for it."""
        commit, path = location.digest, self._config.path
        with reading(location.target):
            if not self._git.commit(commit):
                raise NotFound("the repository no longer has that commit")
            try:
                found = self._files(commit)
            except AbsentPath as error:
                raise BadInput(str(error)) from error
            build = as_build(found, location.name or commit, self._config.project, commit)
            if not any(file.problem or may_hold_crd(file.data) for file in build.files):
                raise BadInput(f"there is no CRD in {path}")
        return build

    def changelog(self, old_name: str, new_name: str) -> tuple[Commit, ...] | None:
        old, new = self._commits[old_name], self._commits[new_name]
        with reading(self._config.repository):
            options = ("--first-parent", f"--max-count={MOST_COMMITS + 1}", _LOG_FORMAT)
            log = self._git.text("rev-list", *options, f"{old}..{new}", "--", *self._watched(new))
            commits = _commits_in(log, self._site)
            is_undone = not commits and not self._git.is_ancestor(old, new)
        return None if is_undone or len(commits) > MOST_COMMITS else commits

    def close(self) -> None:
        """Nothing stays open."""

    @cached_property
    def _place(self) -> tuple[Git, str]:
        """The repository at its top, and the path from there."""
        if self._clone:
            return self._clone.git, self._config.path
        folder = self._config.repository
        with as_temporary():
            up, below = (Git(folder).text("rev-parse", f"--show-{x}") for x in ("cdup", "prefix"))
        return Git(posixpath.join(folder, up)), posixpath.normpath(below + self._config.path)

    @property
    def _git(self) -> Git:
        return self._place[0]

    @cached_property
    def _site(self) -> str:
        if self._clone:
            return _web_address(self._config.repository)
        return _web_address(self._git.text("config", "--default=", "remote.origin.url"))

    def _refs(self, *patterns: str) -> dict[str, tuple[str, int]]:
        """The id and time of each ref, as they are now."""
        if self._clone:
            self._clone.update()
        form = "--format=%(refname) %(objectname) %(creatordate:unix)"
        rows = (line.split(" ") for line in self._git.lines("for-each-ref", form, *patterns))
        return {name: (object_id, int(time or 0)) for name, object_id, time in rows}

    def _files(self, commit: str) -> Manifests:
        """Named without the commit, so that builds with equal CRDs share their inventory."""
        git, path = self._place
        if self._clone:
            self._clone.fetch_files(commit, path)
        return read_files(git, commit, path, "", self._chart)

    def _watched(self, commit: str) -> list[str]:
        """The path, and what its links and kustomizations lead to elsewhere in the repository."""
        git, path = self._place
        entries = list(git.tree(commit))
        links = {name: object_id for mode, object_id, name in entries if mode == LINK}
        watched = {path}
        if any(is_kustomization(name) and _is_in(name, [path]) for _, _, name in entries):
            with suppress(BadInput, AbsentPath):  # The scan will say what is wrong.
                watched |= {file.path for file in self._files(commit).referenced}
        while near := [
            link
            for link in links
            if _is_in(link, watched) or any(_is_in(each, [link]) for each in watched)
        ]:
            for link in near:
                target = git.text("cat-file", "blob", links.pop(link))
                watched |= {link, posixpath.normpath(posixpath.join(link, "..", target))}
        return sorted(each for each in watched if each.split("/")[0] not in ("", ".."))


def _web_address(url: str) -> str:
    """Where a forge would show the repository, without any login. Empty for a folder."""
    match = _FORGE.fullmatch(url)
    return f"https://{match['web'] or match['ssh']}/{match['path']}" if match else ""


def _commits_in(log: str, site: str) -> tuple[Commit, ...]:
    parts = log.split("\0")
    commits = []
    for header, subject, body in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
        commit, title = header.split()[1], subject
        if merge := _MERGE.match(subject):
            # GitHub puts the pull request's title in the body.
            title = f"{body.strip().partition(chr(10))[0] or 'Merge'} (#{merge[1]})"
        number = _SQUASHED.search(title)
        named = _BUGS.match(title)
        commits.append(
            Commit(
                images=(),
                subject=commit_text(title),
                url=f"{site}/commit/{commit}" if site else "",
                pull_request=(number and pull_request_url(f"{site}/pull/{number[1]}")) or "",
                bugs=tuple(map(parse_bug_id, re.split(", *", named[1]))) if named else (),
                id=commit,
            )
        )
    return tuple(commits)


def _is_in(path: str, folders: Iterable[str]) -> bool:
    return any(each == "." or f"{path}/".startswith(f"{each}/") for each in folders)


def _not_after_now(seconds: int) -> datetime:
    """Git's dates come from the clocks of those who commit."""
    return datetime.fromtimestamp(min(seconds, datetime.now(UTC).timestamp()), UTC)


class GitTags(_GitSource):
    def __init__(self, config: GitConfig, chart: ChartOptions) -> None:
        super().__init__(config, chart)
        self._times: dict[str, int] = {}

    def listings(self) -> list[Listing]:
        with reading(self._config.repository):
            tags = {
                name: found
                for ref, found in self._refs("refs/tags").items()
                if fnmatchcase(name := ref.removeprefix("refs/tags/"), str(self._config.tags))
                and name.isprintable()
            }
            peeled = self._git.describe(
                [f"{object_id}^{{commit}}" for object_id, _ in tags.values()]
            )
        self._commits = {name: at.id for name, at in zip(tags, peeled, strict=True) if at.id}
        self._times = {commit: tags[name][1] for name, commit in self._commits.items()}
        return [Listing(name) for name in self._commits]

    def created(self, location: Location) -> datetime | None:
        return _not_after_now(self._times[location.digest])


class GitBranch(_GitSource):
    """Follows first parents, so a merged pull request is one build."""

    _paths: list[str]

    def listings(self) -> list[Listing]:
        return [Listing(name) for name in self.names_since(None, 1)]

    def names_since(self, last: str | None, most: int | None) -> list[str]:
        with reading(self._config.repository):
            tip = self._tip()
            self._paths = self._watched(tip)
            commits = self._changing(tip, most) if last is None else self._after(last, tip)
        self._commits |= {commit[:NAME_DIGITS]: commit for commit in commits}
        return [commit[:NAME_DIGITS] for commit in commits]

    def locate(self, name: str) -> Location:
        """Also for the name of an earlier poll."""
        if name not in self._commits and (commit := self._git.commit(name)):
            self._commits[name] = commit
        return super().locate(name)

    def created(self, location: Location) -> datetime | None:
        (line,) = self._git.lines("rev-list", "--timestamp", "-n1", location.digest)
        return _not_after_now(int(line.split()[0]))

    def _tip(self) -> str:
        """A clone that has not checked the branch out knows it only as `origin/BRANCH`."""
        branch, refs = str(self._config.branch), self._refs("refs/heads", "refs/remotes")
        for folder in ("heads", "remotes", "remotes/origin"):
            if found := refs.get(f"refs/{folder}/{branch}"):
                return found[0]
        names = [ref.split("/", 2)[2] for ref in refs]
        usual = next((f"; did you mean {n}?" for n in ("main", "master") if n in names), "")
        raise NotFound(f"it has no branch {branch}{did_you_mean(branch, names) or usual}")

    def _changing(self, tip: str, most: int | None, *limits: str) -> list[str]:
        """Oldest first."""
        options = ("--first-parent", "--reverse", f"--max-count={most or -1}")
        return self._git.lines("rev-list", *options, tip, *limits, "--", *self._paths)

    def _after(self, last: str, tip: str) -> list[str]:
        """Commits that do not descend from `last` lack its changes, which would seem undone.

        So after a force push, only the newest counts.
        """
        git = self._git
        if git.commit(last) and git.is_ancestor(last, tip):
            later = set(git.lines("rev-list", "--ancestry-path", f"{last}..{tip}"))
            chain = [last, *(c for c in self._changing(tip, None, f"^{last}") if c in later)]
            if not git.text("diff-tree", "-r", "--name-only", chain[-1], tip, "--", *self._paths):
                return chain
        return self._changing(tip, 1)
