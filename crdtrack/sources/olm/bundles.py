"""One bundle: a ClusterServiceVersion (CSV) and the manifests that come with it."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, Manifests, OriginKind, OwnedCrd, ReleaseImage
from crdtrack.model.text import as_utf8, one_line
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import Found, find_crds, is_read_by_opm, may_hold_crd, read_documents
from crdtrack.sources.olm import names

_KIND = "ClusterServiceVersion"
_KIND_AS_A_VALUE = re.compile(rb"""kind["']?\s*:\s*["']?ClusterServiceVersion\b""")


class OwnedApi(NamedTuple):
    crd: str
    version: str
    kind: str


@dataclass(frozen=True)
class Bundle:
    path: str
    """Its CSV's file; if it is broken, the file or folder that is at fault."""
    package: str | None
    version: str
    """Guessed from its name if the bundle is broken."""
    files: tuple[ManifestFile, ...] = ()
    owned: tuple[OwnedApi, ...] = ()
    problem: str | None = None

    @cached_property
    def digest(self) -> str:
        """A hash of the bundle's content, which stays the same if it is moved."""
        files = sorted(
            (file.path.rpartition("/")[2], hashlib.sha256(file.data).hexdigest(), not file.problem)
            for file in self.files
        )
        return fingerprint([self.package, self.version, not self.problem, files])

    @property
    def holds_an_owned_crd(self) -> bool:
        owned = {api.crd for api in self.owned}
        return any(
            entry.crd.name in owned and is_read_by_opm(file.data, entry.place.steps)
            for file in self.files
            if may_hold_crd(file.data)
            for entry in find_crds(file.data)
            if isinstance(entry, Found)
        )

    def sound(self) -> "Bundle":
        if self.problem:
            raise BadInput(one_line(f"{self.path}: {self.problem}"))
        return self

    def manifests(self) -> Manifests:
        image = ReleaseImage(self.version, self.digest, None, None, None, OriginKind.BUNDLE)
        return replace(manifests_of([self]), image=image)


def fingerprint(value: object) -> str:
    return f"sha256:{hashlib.sha256(json.dumps(value).encode()).hexdigest()}"


def manifests_of(bundles: Iterable[Bundle]) -> Manifests:
    """A broken bundle shows as an unreadable file, beside its other files."""
    files: list[ManifestFile] = []
    owned: list[OwnedCrd] = []
    for bundle in bundles:
        own = bundle.files
        if bundle.problem:
            fault = ManifestFile(bundle.path, b"", problem=bundle.problem)
            own = (fault, *(file for file in own if file.path != bundle.path))
        files += (replace(file, operator=bundle.package, version=bundle.version) for file in own)
        apis: dict[str, list[tuple[str, str]]] = {}
        for api in bundle.owned:
            apis.setdefault(api.crd, []).append((api.version, api.kind))
        owned += (
            OwnedCrd(name, bundle.package or "", bundle.version, bundle.path, tuple(apis[name]))
            for name in apis
        )
    return Manifests(tuple(files), owned=tuple(dict.fromkeys(owned)))


def may_hold_csv(file: ManifestFile) -> bool:
    if f"{_KIND.lower()}." in file.path.rpartition("/")[2].lower():
        return True
    data = as_utf8(file.data)
    return _KIND.encode() in data and bool(_KIND_AS_A_VALUE.search(data))


def documents_in(file: ManifestFile) -> list[Any]:
    """Errors give the cause, and the caller adds the name of the file."""
    if file.problem:
        raise BadInput(file.problem)
    try:
        return [document.value for document in read_documents(file.data, "")]
    except BadInput as error:
        raise BadInput(str(error).lstrip(",: ")) from error


def one_bundle(
    folder: str, files: Sequence[ManifestFile], package: str | None, guess: str
) -> Bundle:
    """The bundle of manifests that must hold one CSV. Otherwise a broken one, named `guess`."""
    first, *others = bundles_of(folder, files, package, guess)
    if others:
        problem = f"a bundle has one {_KIND}, and this one has {len(others) + 1}"
        return Bundle(folder, package, guess, tuple(files), problem=problem)
    return first


def bundles_of(
    folder: str, files: Sequence[ManifestFile], package: str | None, guess: str
) -> list[Bundle]:
    """A bundle for each CSV, and at least one. In package manifests they share the other files."""
    found = [
        bundle for file in files if may_hold_csv(file) for bundle in _read(file, package, guess)
    ]
    if not found:
        return [Bundle(folder, package, guess, tuple(files), problem=f"it holds no {_KIND}")]
    csvs = {bundle.path for bundle in found}
    return [
        replace(
            bundle, files=tuple(f for f in files if f.path == bundle.path or f.path not in csvs)
        )
        for bundle in found
    ]


def _read(file: ManifestFile, package: str | None, guess: str) -> list[Bundle]:
    try:
        csvs = {
            n: each for n, each in enumerate(documents_in(file)) if value_at(each, "kind") == _KIND
        }
        if not all(is_read_by_opm(file.data, (number,)) for number in csvs):
            raise BadInput(f"opm reads only a file's first document, and the {_KIND} comes later")
        return [_described_by(csv, file.path, package) for csv in csvs.values()]
    except BadInput as error:
        name = file.path.rpartition("/")[2]
        stem = re.sub(rf"(?i)(\.{_KIND}|\.csv)?\.(ya?ml|json)$", "", name)
        return [Bundle(file.path, package, names.version_in(stem) or guess, problem=str(error))]


def _described_by(csv: object, path: str, package: str | None) -> Bundle:
    version = names.checked(value_at(csv, "spec", "version"), "spec.version")
    version = names.with_release(version, value_at(csv, "spec", "release"))
    package = package or names.without_version(
        names.checked(value_at(csv, "metadata", "name"), "metadata.name")
    )
    entries = value_at(csv, "spec", "customresourcedefinitions", "owned") or []
    if not isinstance(entries, list):
        raise BadInput("spec.customresourcedefinitions.owned is not a list")
    owned = dict.fromkeys(
        OwnedApi(
            names.checked(value_at(entry, "name"), "the name of an owned CRD"),
            *(str(value_at(entry, key) or "")[:100] for key in ("version", "kind")),
        )
        for entry in entries
    )
    return Bundle(path, package, version, owned=tuple(owned))
