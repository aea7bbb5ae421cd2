"""Saved `oc get -o yaml` output and must-gathers."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.text import as_utf8
from crdtrack.schema.reader import CUT_LIST, is_meant_for_a_crd, objects_in, read_documents
from crdtrack.sources.clusters.snapshot import (
    CLUSTER_VERSION,
    CONFIG_MAP,
    CRD,
    GROUPS,
    INSTALL_PLAN,
    Object,
    Snapshot,
    is_wanted,
    lasting_part,
    looks_installed,
    mapping_at,
    name_of,
    objects_at,
)
from crdtrack.sources.common import text_at
from crdtrack.sources.files import shared_folder
from crdtrack.sources.release import is_manifest

_SAMPLE_FOLDERS = frozenset({"testdata", "vendor"})
_CLUSTER_VERSION = re.compile(rb"""kind["']?\s*:\s*["']?ClusterVersion""")
_ITS_API_VERSION = re.compile(rb"config\.openshift\.io\\?/")
_NAMES_A_KIND = re.compile(
    rf"""kind["']?\s*:\s*["']?(?:{"|".join(GROUPS)})|serverVersion|apiextensions\.""".encode()
)
# In a must-gather, a file's path tells its API group.
_GATHERED = re.compile(r"(?:^|/)(?:namespaces/[^/]+|cluster-scoped-resources)/([^/]+)/([^/]+)")


def is_dump(files: Sequence[ManifestFile]) -> bool:
    """Whether they say which version a cluster ran, and their CRDs are not merely sources."""
    root = shared_folder([file.path for file in files])
    stating = (
        _readable_objects(file)
        for file in files
        if _SAMPLE_FOLDERS.isdisjoint(file.path.removeprefix(root).split("/"))
        and _may_state_a_version(file)
    )
    beside_the_version = next((each for each in stating if any(map(_states_a_version, each))), None)
    if beside_the_version is None:
        return False
    is_gathered = _is_gathered(files)
    others = (_readable_objects(file) for file in files if _may_matter(file, is_gathered))
    has_sources = False
    for each in chain(beside_the_version, chain.from_iterable(others)):
        if _shows_an_installation(each):
            return True
        has_sources = has_sources or is_meant_for_a_crd(each)
    return not has_sources


def snapshot_of(files: Sequence[ManifestFile]) -> Snapshot:
    objects: list[Object] = []
    servers, unreadable = set[str](), []
    crds: dict[str, list[Object]] = {}
    from_the_cluster = set()
    is_gathered = _is_gathered(files)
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
        crds[file.path] = list(filter(is_meant_for_a_crd, found))
        if any(_shows_an_installation(each) or _states_a_version(each) for each in found):
            from_the_cluster.add(file.path)
        servers |= set(filter(None, map(_server_version, found)))
    if len(servers) > 1:
        raise BadInput("it mixes several server versions; give each dump by itself")
    # The manifest that a cluster was installed from is a ClusterVersion too.
    objects = [
        each for each in objects if each["kind"] != CLUSTER_VERSION or _states_a_version(each)
    ]
    if unreadable and not servers and not any(map(_states_a_version, objects)):
        raise BadInput(f"{unreadable[0].path}: {unreadable[0].problem}")
    doubts = dict(chain(_conflicting_files(crds), _foreign_files(crds, from_the_cluster)))
    unreadable += (ManifestFile(path, b"", problem=cause) for path, cause in doubts.items())
    return Snapshot(objects, next(iter(servers), None), unreadable)


def _foreign_files(
    crds: dict[str, list[Object]], from_the_cluster: set[str]
) -> Iterator[tuple[str, str]]:
    """Files with a CRD that must not be taken for one that the server has accepted."""
    is_trimmed = not any(looks_installed(crd) for held in crds.values() for crd in held)
    for path, held in crds.items():
        if not all(crd.get("kind") == CRD and is_wanted(crd) for crd in held):
            yield path, "a CRD in it has a kind or apiVersion that no cluster would have saved"
        elif held and not is_trimmed and path not in from_the_cluster:
            yield path, "it lies in a cluster's dump but is not from a cluster; check it by itself"


def _conflicting_files(crds: dict[str, list[Object]]) -> Iterator[tuple[str, str]]:
    """Files with a copy of a CRD that differs from another, when neither is known to be later."""
    copies: dict[str, list[tuple[str, Object]]] = {}
    for path, held in crds.items():
        for crd in filter(is_wanted, held):
            for other_path, other in copies.setdefault(name_of(crd), []):
                revisions = {text_at(each, "metadata", "resourceVersion") for each in (crd, other)}
                is_ordered = len(revisions - {None}) == 2
                if not is_ordered and lasting_part(crd) != lasting_part(other):
                    yield path, f"its {name_of(crd)} differs from the copy in {other_path}"
                    break
            copies[name_of(crd)].append((path, crd))


def _shows_an_installation(value: Object) -> bool:
    if value.get("kind") == INSTALL_PLAN:
        return bool(mapping_at(value, "status"))
    return value.get("kind") == CRD and looks_installed(value)


def _is_gathered(files: Sequence[ManifestFile]) -> bool:
    return any(_GATHERED.search(file.path) for file in files)


def gathered_group(path: str) -> str | None:
    """The API group of the objects in a must-gather's file."""
    places = _GATHERED.findall(path)
    return str(places[-1][0]) if places else None


def may_tell_of_crds(path: str) -> bool:
    """False where a must-gather keeps objects of other kinds."""
    if not (places := _GATHERED.findall(path)):
        return True
    group, resource = places[-1]
    if group == "core":
        return bool(resource.startswith(f"{CONFIG_MAP.lower()}s"))
    return group in GROUPS.values()


def _may_matter(file: ManifestFile, is_gathered: bool) -> bool:
    """Most files of a must-gather are of no use to us, and some are too large or are not YAML."""
    if not may_tell_of_crds(file.path):
        return False
    if places := _GATHERED.findall(file.path):
        if places[-1][0] == "core":
            return True
    elif is_gathered and file.problem and is_manifest(file.path):
        return False
    return bool(file.problem) or _mentions(_NAMES_A_KIND, file)


def _may_state_a_version(file: ManifestFile) -> bool:
    """The CRD of ClusterVersion names the kind too, and is slow to parse."""
    text = as_utf8(file.data)
    if b"serverVersion" in text:
        return True
    patterns = _CLUSTER_VERSION, _ITS_API_VERSION
    return CLUSTER_VERSION.encode() in text and all(p.search(text) for p in patterns)


def _mentions(pattern: re.Pattern[bytes], file: ManifestFile) -> bool:
    return bool(pattern.search(as_utf8(file.data)))


def _readable_objects(file: ManifestFile) -> list[Object]:
    try:
        return list(_objects(file, whole=False))
    except BadInput:
        return []  # Whoever reads the file next will say what is wrong.


def _objects(file: ManifestFile, *, whole: bool) -> Iterator[Object]:
    for _, document in read_documents(file.data, file.path):
        kind = text_at(document, "kind")
        if not (isinstance(document, dict) and "items" in document):
            yield from objects_in(document)
            continue
        # `oc` prints a list's kind after its items.
        is_cut = not (kind or "").endswith("List") or text_at(document, "metadata", "continue")
        if whole and is_cut:
            raise BadInput(CUT_LIST)
        implied = {
            "apiVersion": document.get("apiVersion"),
            "kind": (kind or "").removesuffix("List"),
        }
        for item in objects_at(document, "items"):
            yield from objects_in(implied | item)


def _states_a_version(value: Object) -> bool:
    if is_wanted(value) and value["kind"] == CLUSTER_VERSION:
        status = mapping_at(value, "status")
        return bool(status.get("history") or text_at(status, "desired", "version"))
    return _server_version(value) is not None


def _server_version(value: Object) -> str | None:
    """As `oc version -o yaml` prints it."""
    return text_at(value, "serverVersion", "gitVersion")
