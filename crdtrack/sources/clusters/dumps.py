"""Saved `oc get -o yaml` output and must-gathers."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.schema.documents import UTF16_MARKS
from crdtrack.schema.reader import read_documents
from crdtrack.sources.clusters.snapshot import (
    CLUSTER_VERSION,
    CONFIG_MAP,
    GROUPS,
    Object,
    Snapshot,
    is_wanted,
    mapping_at,
    objects_at,
)
from crdtrack.sources.documents import text_at
from crdtrack.sources.release import is_manifest

_SAMPLE_FOLDERS = frozenset({"testdata", "vendor"})
_CLUSTER_VERSION = re.compile(rb"""kind["']?\s*:\s*["']?ClusterVersion""")
_ITS_API_VERSION = re.compile(rb"config\.openshift\.io\\?/")
_SERVER_VERSION = re.compile(rb"serverVersion")
_NAMES_A_KIND = re.compile(
    rf"""kind["']?\s*:\s*["']?(?:{"|".join(GROUPS)})|serverVersion""".encode()
)
# In a must-gather, a file's place tells its API group.
_GATHERED = re.compile(r"(?:^|/)(?:namespaces/[^/]+|cluster-scoped-resources)/([^/]+)/([^/]+)")


def is_dump(files: Sequence[ManifestFile]) -> bool:
    """Whether they say which version a cluster ran. A source tree's own samples do not count."""
    root = posixpath.dirname(posixpath.commonprefix([file.path for file in files]))
    for file in files:
        is_sample = not _SAMPLE_FOLDERS.isdisjoint(file.path.removeprefix(root).split("/"))
        if is_sample or not _may_state_a_version(file):
            continue
        try:
            if any(map(_states_a_version, _objects(file, whole=False))):
                return True
        except BadInput:
            continue  # Whoever reads it as a plain file will say what is wrong.
    return False


def snapshot_of(files: Sequence[ManifestFile]) -> Snapshot:
    objects: list[Object] = []
    servers, unreadable = set[str](), []
    is_gathered = any(_GATHERED.search(file.path) for file in files)
    for file in files:
        if not _may_matter(file, is_gathered):
            continue
        if file.problem:
            unreadable.append(file)
            continue
        try:
            found = list(_objects(file, whole=True))
        except BadInput as error:
            cause = str(error).removeprefix(file.path).lstrip(",: ")
            unreadable.append(ManifestFile(file.path, b"", problem=cause))
            continue
        objects += filter(is_wanted, found)
        servers |= set(filter(None, map(_server_version, found)))
    if len(servers) > 1:
        raise BadInput("it mixes several server versions; give each dump by itself")
    # The manifest that a cluster was installed from is a ClusterVersion too.
    objects = [
        each for each in objects if each["kind"] != CLUSTER_VERSION or _states_a_version(each)
    ]
    if unreadable and not servers and not any(map(_states_a_version, objects)):
        raise BadInput(f"{unreadable[0].path}: {unreadable[0].problem}")
    return Snapshot(objects, next(iter(servers), None), unreadable)


def _may_matter(file: ManifestFile, is_gathered: bool) -> bool:
    """Most of a must-gather does not, and some of it is too large to read or is not YAML."""
    if places := _GATHERED.findall(file.path):
        group, resource = places[-1]
        if group == "core":
            return bool(resource.startswith(f"{CONFIG_MAP.lower()}s"))
        if group not in GROUPS.values():
            return False
    elif is_gathered and file.problem and is_manifest(file.path):
        return False
    return bool(file.problem) or _mentions(_NAMES_A_KIND, file)


def _may_state_a_version(file: ManifestFile) -> bool:
    """The CRD of ClusterVersion names the kind too, and is slow to parse."""
    return _mentions(_SERVER_VERSION, file) or (
        _mentions(_ITS_API_VERSION, file) and _mentions(_CLUSTER_VERSION, file)
    )


def _mentions(pattern: re.Pattern[bytes], file: ManifestFile) -> bool:
    return file.data.startswith(UTF16_MARKS) or bool(pattern.search(file.data))


def _objects(file: ManifestFile, *, whole: bool) -> Iterator[Object]:
    for _, document in read_documents(file.data, file.path):
        if not isinstance(document, dict):
            continue
        kind = text_at(document, "kind")
        if "items" not in document or not (kind is None or kind.endswith("List")):
            yield document
            continue
        # `oc` prints a list's kind after its items.
        if whole and (kind is None or text_at(document, "metadata", "continue")):
            raise BadInput("its list is cut short; save it again")
        implied = {
            "apiVersion": document.get("apiVersion"),
            "kind": (kind or "").removesuffix("List"),
        }
        yield from (implied | item for item in objects_at(document, "items"))


def _states_a_version(value: Object) -> bool:
    if is_wanted(value) and value["kind"] == CLUSTER_VERSION:
        status = mapping_at(value, "status")
        return bool(status.get("history") or text_at(status, "desired", "version"))
    return _server_version(value) is not None


def _server_version(value: Object) -> str | None:
    """As `oc version -o yaml` prints it."""
    return text_at(value, "serverVersion", "gitVersion")
