"""Custom resources from a cluster or from files, one at a time.

Objects can hold secrets, so no error here quotes a file, a parser or a server.
"""

import base64
import hashlib
import io
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast
from urllib.parse import quote, urlencode

from crdtrack.model.errors import BadInput, CrdtrackError, Refused, Unreachable
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.objects import Object, ObjectKind, UnreadObjects
from crdtrack.model.text import as_utf8
from crdtrack.schema.documents import Unparsable, value_at
from crdtrack.schema.lists import documents_in_parts
from crdtrack.schema.reader import CUT_LIST, describe, objects_in
from crdtrack.sources import files, limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.clusters.connection import PREFIX, Answer, Cluster, open_cluster
from crdtrack.sources.clusters.dumps import gathered_group
from crdtrack.sources.common import reading, reason, text_at
from crdtrack.sources.release import is_manifest

Found = Iterator[Object | UnreadObjects]

PAGE_SIZE = 500
_MOST_EXPIRIES = 5
_GROUPS_WITHOUT_DOT = ("core", "apps", "batch", "autoscaling", "policy")
"""Any other folder without a dot, as in `namespaces/prod/widgets/`, is no must-gather's."""


class Objects(NamedTuple):
    found: Found
    """Files also give objects of other kinds. It raises nothing: a gap is an `UnreadObjects`."""
    kubernetes: KubernetesVersion | None
    """That of the first cluster among the sources."""


@contextmanager
def open_objects(
    targets: Iterable[str],
    kinds: Collection[ObjectKind],
    access: RegistryAccess | None = None,
    is_excluded: Callable[[str], bool] = lambda path: False,
) -> Iterator[Objects]:
    with ExitStack() as connections:
        parts: list[Iterable[Object | UnreadObjects]] = []
        kubernetes = None
        for target in dict.fromkeys(targets):
            if os.path.lexists(target) or not target.startswith(PREFIX):
                parts.append(_in_files(target, {each.group for each in kinds}, access, is_excluded))
                continue
            try:
                cluster = connections.enter_context(open_cluster(target))
            except CrdtrackError as error:
                parts.append([UnreadObjects(str(error))])
            else:
                parts.append(_in_cluster(cluster, kinds))
                kubernetes = kubernetes or cluster.kubernetes
        yield Objects((each for part in parts for each in part), kubernetes)


def _in_cluster(cluster: Cluster, kinds: Collection[ObjectKind]) -> Found:
    discovered: dict[str, Answer] = {}

    def discover(path: str, key: str) -> list[Object]:
        """Every user may read these. A list would be refused even for a kind that is not there."""
        if path not in discovered:
            discovered[path] = cluster.get(path)
        answer = discovered[path]
        if answer.status != 404 and not isinstance(answer.body.get(key), list):
            raise Unreachable(f"{cluster.name} gave HTTP {answer.status} for {path}")
        return [each for each in answer.body.get(key) or () if isinstance(each, dict)]

    for kind in {each.resource: each for each in kinds}.values():
        try:
            if version := _version_to_list(kind, discover):
                yield from _listed(cluster, kind, version)
        except Unreachable as error:
            yield UnreadObjects(str(error), kind.resource if error.__cause__ is None else None)
            if error.__cause__:  # The connection failed, and would for each further kind.
                return
        except CrdtrackError as error:
            yield UnreadObjects(str(error), kind.resource)


def _version_to_list(kind: ObjectKind, discover: Callable[[str, str], list[Object]]) -> str | None:
    """The version in which the cluster stores the objects, if it serves that. None if no CRD."""
    root, served = f"/apis/{quote(kind.group, safe='')}", []
    for version in (str(each.get("version")) for each in discover(root, "versions")):
        for resource in discover(f"{root}/{quote(version, safe='')}", "resources"):
            if resource.get("name") == kind.plural:
                digest = hashlib.sha256(f"{kind.group}/{version}/{kind.kind}".encode()).digest()
                if resource.get("storageVersionHash") == base64.b64encode(digest[:8]).decode():
                    return version
                served.append(version)
    return min(served, key=lambda version: version not in kind.versions, default=None)


def _listed(cluster: Cluster, kind: ObjectKind, version: str) -> Iterator[Object]:
    """An object can come twice, if the list had to be started again."""
    path = "/apis/" + "/".join(quote(each, safe="") for each in (kind.group, version, kind.plural))
    limit, token, expiries, followed = PAGE_SIZE, "", 0, set[str]()
    while True:
        try:
            answer = cluster.get(f"{path}?{urlencode({'limit': limit, 'continue': token})}")
        except BadInput:  # More values than memory should hold.
            answer = Answer(200, {})
        items, following = answer.body.get("items"), text_at(answer.body, "metadata", "continue")
        if answer.status == 410 and expiries < _MOST_EXPIRIES:
            # The token has expired. The server usually offers one that goes on in today's list.
            token, expiries, followed = following or "", expiries + 1, set()
        elif answer.status == 200 and not isinstance(items, list) and limit > 1:
            limit = max(limit // 8, 1)  # Large objects make a page too large to read.
        elif answer.status == 200 and isinstance(items, list):
            implied = {"apiVersion": f"{kind.group}/{version}", "kind": kind.kind}
            yield from (each | implied for each in items if isinstance(each, dict))
            if not following:
                return
            if following in followed:
                raise Unreachable(f"{cluster.name} lists {kind.resource} without end")
            followed.add(token := following)
        else:
            raise _refusal(cluster, kind, answer.status)


def _refusal(cluster: Cluster, kind: ObjectKind, status: int) -> CrdtrackError:
    if status == 403:
        return Refused(f"{cluster.name} does not let you list {kind.resource} in all namespaces")
    cause = "a cut or malformed answer" if status == 200 else f"HTTP {status}"
    return Unreachable(f"{cluster.name} gave {cause} for {kind.resource}")


class _Sieve:
    """Tells which files of a must-gather can go unparsed. Most hold other groups' objects.

    A name alone proves nothing: GitOps repositories have `namespaces/prod/apps/` too.
    """

    def __init__(self, groups: Collection[str], is_excluded: Callable[[str], bool]) -> None:
        self._groups, self._is_excluded = groups, is_excluded
        self._is_gathered = False
        names = b"|".join(re.escape(group.encode()) for group in groups)
        self._mention = re.compile(names)
        self._object = re.compile(rb"^(?:- |  )?apiVersion: \W?(?:%b)/" % names, re.MULTILINE)

    def is_needed(self, path: str) -> bool:
        self._is_gathered |= self._group_of(path) is not None
        return not self._is_excluded(path)

    def _is_foreign(self, path: str) -> bool:
        return self._group_of(path) not in (None, *self._groups)

    def is_kept(self, path: str, data: bytes) -> bool:
        return not self._is_foreign(path) or self._may_hold_one(path, data)

    def passes(self, path: str, stream: io.BufferedReader) -> bool:
        """A must-gather also has the output of tools, under the names of manifests."""
        if not self._is_gathered or self._group_of(path) in self._groups:
            return True
        parts = iter(lambda: stream.read(limits.MIB) + stream.readline(limits.MIB), b"")
        passes = any(self._may_hold_one(path, part) for part in parts)
        stream.seek(0)
        return passes

    def _may_hold_one(self, path: str, data: bytes) -> bool:
        # Pods and events that came from a server name the group in their references.
        is_served = self._is_foreign(path) and b" resourceVersion: " in data
        return bool((self._object if is_served else self._mention).search(as_utf8(data)))

    @staticmethod
    def _group_of(path: str) -> str | None:
        group = gathered_group(path) or ""
        return group if group in _GROUPS_WITHOUT_DOT or "." in group else None


class _File(NamedTuple):
    path: str
    open: Callable[[], io.BufferedReader]
    problem: str | None = None


def _in_files(
    target: str,
    groups: Collection[str],
    access: RegistryAccess | None,
    is_excluded: Callable[[str], bool],
) -> Found:
    sieve = _Sieve(groups, is_excluded)
    try:
        for file in _files_of(target, sieve, access):
            yield from _in_file(file, sieve, groups)
    except CrdtrackError as error:
        yield UnreadObjects(str(error))


def _files_of(target: str, sieve: _Sieve, access: RegistryAccess | None) -> list[_File]:
    path = Path(target)
    if target == "-":
        return [
            _File(files.STANDARD_INPUT, partial(io.BufferedReader, cast(Any, sys.stdin.buffer)))
        ]
    if target.startswith(("git:", "https:")) and not os.path.lexists(target):
        from crdtrack.sources.targets import read_target

        return [_held(f) for f in read_target(target, access).files if sieve.is_needed(f.path)]
    with reading(target):
        if files.is_folder(path):
            found = files.walk(path, is_manifest)
            return [_member(*each) for each in found if sieve.is_needed(str(each[0]))]
        if files.is_archive(path.name):
            from crdtrack.sources.archives import read_archive

            return list(map(_held, read_archive(path, sieve.is_needed, "", sieve.is_kept).files))
    return [_File(target, lambda: path.open("rb"))]


def _held(file: ManifestFile) -> _File:
    return _File(file.path, lambda: io.BufferedReader(io.BytesIO(file.data)), file.problem)


def _member(path: Path, problem: str | None) -> _File:
    if not os.path.isfile(path):  # noqa: PTH113  It never raises.
        problem = problem or "it is not a regular file"
    return _File(str(path), lambda: path.open("rb"), problem)


def _in_file(file: _File, sieve: _Sieve, groups: Collection[str]) -> Found:
    if file.problem:
        yield UnreadObjects(describe(file.path, 0, file.problem))
        return
    try:
        with file.open() as stream:
            for document in documents_in_parts(stream) if sieve.passes(file.path, stream) else ():
                yield from _in_document(document, file.path, groups)
    except OSError as error:
        yield UnreadObjects(describe(file.path, 0, reason(error)))
    except Unparsable as error:
        # Only a cause that names a line can quote one.
        cause = "it is not valid YAML or JSON" if error.line else error.cause
        yield UnreadObjects(describe(file.path, error.line, cause))


def _in_document(document: Any, path: str, groups: Collection[str]) -> Found:
    if _is_cut(document):
        yield UnreadObjects(describe(path, 0, CUT_LIST))
    for each in objects_in(document):
        group, kind = str(each.get("apiVersion")).partition("/")[0], each.get("kind")
        if kind == "" or (group in groups and not kind):
            yield UnreadObjects(describe(path, 0, "an object in it has no kind"))
        yield each


def _is_cut(document: Any) -> bool:
    """`oc` prints a list's kind after its items, and a server's page says that more follow."""
    if not isinstance(value_at(document, "items"), list) or text_at(document, "metadata", "name"):
        return False
    is_list = (text_at(document, "kind") or "").endswith("List")
    return bool(text_at(document, "metadata", "continue")) or (
        "apiVersion" in document and not is_list
    )
