"""Custom resources from a cluster or from files, one at a time.

Objects can hold secrets, so no error here quotes a file, a parser or a server.
"""

import base64
import hashlib
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from crdtrack.model.errors import BadInput, CrdtrackError, Refused, Unreachable
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.objects import Object, ObjectKind, UnreadObjects
from crdtrack.model.text import as_utf8
from crdtrack.schema.documents import Unparsable, decode_text, value_at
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


def _in_files(
    target: str,
    groups: Collection[str],
    access: RegistryAccess | None,
    is_excluded: Callable[[str], bool],
) -> Found:
    is_gathered = False

    def is_needed(path: str) -> bool:
        nonlocal is_gathered
        group = gathered_group(path)
        if group is None or not (group in _GROUPS_WITHOUT_DOT or "." in group):
            return not is_excluded(path)
        is_gathered = True
        return group in groups and not is_excluded(path)

    mention = re.compile(b"|".join(re.escape(group.encode()) for group in groups))
    try:
        for file in _files_of(target, is_needed, access):
            # A must-gather also has the output of tools, under the names of manifests.
            is_aside = is_gathered and not (gathered_group(file.path) or file.problem)
            if not is_aside or mention.search(as_utf8(file.data)):
                yield from _in_file(file, groups)
    except CrdtrackError as error:
        yield UnreadObjects(str(error))


def _files_of(
    target: str, is_needed: Callable[[str], bool], access: RegistryAccess | None
) -> Iterable[ManifestFile]:
    """`is_needed` has seen every name before the first file is given."""
    path = Path(target)
    if target == "-":
        return [files.read_given(sys.stdin.buffer, limits.OBJECT_FILE_BYTES)]
    if target.startswith(("git:", "https:")) and not os.path.lexists(target):
        from crdtrack.sources.targets import read_target

        return [file for file in read_target(target, access).files if is_needed(file.path)]
    with reading(target):
        if files.is_folder(path):
            found = [each for each in files.walk(path, is_manifest) if is_needed(str(each[0]))]
            return starmap(_read_member, found)
        if files.is_archive(path.name):
            from crdtrack.sources.archives import read_archive

            return read_archive(path, is_needed).files
    return [_read(path)]


def _read_member(path: Path, problem: str | None) -> ManifestFile:
    if problem or not os.path.isfile(path):  # noqa: PTH113  It never raises.
        return ManifestFile(str(path), b"", problem=problem or "it is not a regular file")
    return _read(path)


def _read(path: Path) -> ManifestFile:
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > limits.OBJECT_FILE_BYTES:
                raise BadInput
            return files.read_given(stream, limits.OBJECT_FILE_BYTES)
    except OSError as error:
        return ManifestFile(str(path), b"", problem=reason(error))
    except BadInput:
        return ManifestFile(str(path), b"", problem=limits.file_too_large(limits.OBJECT_FILE_BYTES))


def _in_file(file: ManifestFile, groups: Collection[str]) -> Found:
    if file.problem:
        yield UnreadObjects(describe(file.path, 0, file.problem))
        return
    try:
        for document in documents_in_parts(decode_text(file.data)):
            if _is_cut(document):
                yield UnreadObjects(describe(file.path, 0, CUT_LIST))
            for each in objects_in(document):
                group, kind = str(each.get("apiVersion")).partition("/")[0], each.get("kind")
                if kind == "" or (group in groups and not kind):
                    yield UnreadObjects(describe(file.path, 0, "an object in it has no kind"))
                yield each
    except Unparsable as error:
        # Only a cause that names a line can quote one.
        cause = "it is not valid YAML or JSON" if error.line else error.cause
        yield UnreadObjects(describe(file.path, error.line, cause))


def _is_cut(document: Any) -> bool:
    """`oc` prints a list's kind after its items, and a server's page says that more follow."""
    if not isinstance(value_at(document, "items"), list) or text_at(document, "metadata", "name"):
        return False
    is_list = (text_at(document, "kind") or "").endswith("List")
    return bool(text_at(document, "metadata", "continue")) or (
        "apiVersion" in document and not is_list
    )
