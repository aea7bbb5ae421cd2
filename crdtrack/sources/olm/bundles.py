"""A bundle, which is a ClusterServiceVersion (CSV) and its manifests, and finding those of a tree.

A CSV alone does not make a bundle: source trees keep templates of it far from their CRDs.
"""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, Manifests, OriginKind, OwnedCrd, ReleaseImage
from crdtrack.model.text import as_utf8, one_line
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import Found, find_crds, is_read_by_opm, may_hold_crd, read_documents
from crdtrack.sources import files
from crdtrack.sources.olm import names
from crdtrack.sources.olm.names import (
    BUNDLE_PREFIX,
    CSV_KIND,
    MANIFESTS_FOLDER,
    METADATA_FOLDER,
    PACKAGE_LABEL,
    may_hold_csv,
)
from crdtrack.sources.release import is_manifest

_PACKAGE_FILE = re.compile(r"(?:^|[/._-])package\.(?:ya?ml|json)$", re.IGNORECASE)
UNKNOWN_PACKAGE = "unknown"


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
    examples: str = ""

    @cached_property
    def digest(self) -> str:
        """A hash of the bundle's content, which stays the same if it is moved."""
        files = sorted(
            (file.path.rpartition("/")[2], _sha256(file.data), not file.problem)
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
    return f"sha256:{_sha256(json.dumps(value).encode())}"


def _sha256(data: bytes) -> str:
    import hashlib  # Every folder is searched for bundles, and few hold one.

    return hashlib.sha256(data).hexdigest()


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
        package = bundle.package or ""
        owned += (
            OwnedCrd(name, package, bundle.version, bundle.path, tuple(apis[name]), bundle.examples)
            for name in apis
        )
    return Manifests(tuple(files), owned=tuple(dict.fromkeys(owned)))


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
        problem = f"a bundle has one {CSV_KIND}, and this one has {len(others) + 1}"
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
        return [Bundle(folder, package, guess, tuple(files), problem=f"it holds no {CSV_KIND}")]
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
            n: each
            for n, each in enumerate(documents_in(file))
            if value_at(each, "kind") == CSV_KIND
        }
        if not all(is_read_by_opm(file.data, (number,)) for number in csvs):
            raise BadInput(
                f"opm reads only a file's first document, and the {CSV_KIND} comes later"
            )
        return [_described_by(csv, file.path, package) for csv in csvs.values()]
    except BadInput as error:
        name = file.path.rpartition("/")[2]
        stem = re.sub(rf"(?i)(\.{CSV_KIND}|\.csv)?\.(ya?ml|json)$", "", name)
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
    examples = value_at(csv, "metadata", "annotations", "alm-examples") or ""
    text = examples if isinstance(examples, str) else json.dumps(examples)
    return Bundle(path, package, version, owned=tuple(owned), examples=text)


class BundleLocation(NamedTuple):
    bundle: Bundle
    home: str
    """The smallest folder that holds all that is known about the bundle."""
    names_its_package: bool = True


def as_bundles(manifests: Manifests, prefix: str) -> Manifests:
    """The files below `prefix`, those of bundles with their operator and version."""
    tree = Tree(manifests.files, prefix)
    bundles = [each.bundle for each in tree.marked() if each.bundle.files] or tree.lone()
    if not bundles:
        return manifests
    taken = {path for each in bundles for path in (each.path, *(f.path for f in each.files))}
    others = [file for file in manifests.files if file.path not in taken]
    if len(bundles) == 1 and not bundles[0].problem and not any(map(_may_matter, others)):
        return bundles[0].manifests()
    gathered = manifests_of(bundles)
    files = sorted((*gathered.files, *others), key=lambda file: file.path.split("/"))
    return replace(gathered, files=tuple(files), referenced=manifests.referenced)


def annotated_bundle(
    folder: str,
    files: Sequence[ManifestFile],
    annotations: ManifestFile | None,
    guess: str,
    package: str | None = None,
) -> Bundle:
    """`package` counts if the annotations name none."""
    if annotations:
        try:
            package = _stated(annotations, "annotations", PACKAGE_LABEL) or package
        except BadInput as error:
            return _broken_by(one_bundle(folder, files, package, guess), annotations, error)
    return one_bundle(folder, files, package, guess)


def annotations_among(metadata: Sequence[ManifestFile]) -> ManifestFile | None:
    return next((f for f in metadata if BUNDLE_PREFIX.encode() in as_utf8(f.data)), None)


class Tree:
    """Folders are named from the top of the tree, which is the empty name."""

    def __init__(self, files: Sequence[ManifestFile], prefix: str) -> None:
        self._prefix = prefix
        self._files: dict[str, list[ManifestFile]] = defaultdict(list)
        for file in files:
            self._files[posixpath.dirname(file.path.removeprefix(prefix))].append(file)
        self._annotations = {
            posixpath.dirname(folder): annotations
            for folder, held in self._files.items()
            if posixpath.basename(folder) == METADATA_FOLDER
            and (annotations := annotations_among(held))
        }
        self._packages = {
            folder: file
            for folder, held in self._files.items()
            for file in held
            if _PACKAGE_FILE.search(file.path.removeprefix(prefix))
            and b"packageName" in as_utf8(file.data)
        }

    def marked(self) -> Iterator[BundleLocation]:
        """The bundles that annotations or a package file declare."""
        for home, annotations in self._annotations.items():
            folder = posixpath.join(home, MANIFESTS_FOLDER)
            files = self._files.get(folder, [])
            bundle = annotated_bundle(self._shown(folder), files, annotations, self._guess(home))
            yield BundleLocation(bundle, home)
        for folder in self._unannotated():
            if (owner := self._package_folder(folder)) is not None and self._is_likely(folder):
                yield from (BundleLocation(each, owner) for each in self._packaged(folder, owner))

    def every(self) -> Iterator[BundleLocation]:
        """In a tree that is known to hold bundles, every folder that could be one."""
        yield from self.marked()
        for folder in self._unannotated():
            if self._package_folder(folder) is None and self._is_likely(folder):
                home = _home(folder)
                yield from (
                    BundleLocation(each, home, False) for each in self._bundles(folder, None)
                )
            for file in self._files[folder]:
                if file.problem and not is_manifest(file.path):  # A folder that cannot be listed.
                    guess = names.guessed_version(posixpath.basename(_home(file.path)))
                    yield BundleLocation(
                        Bundle(file.path, None, guess, problem=file.problem), folder
                    )

    def lone(self) -> list[Bundle]:
        """An undeclared bundle that was named by itself, such as one version of a package."""
        folders = [folder for folder, held in self._files.items() if any(map(_may_matter, held))]
        if len(folders) != 1 or _home(folders[0]) or not self._holds_csv(folders[0]):
            return []
        bundles = self._bundles(folders[0], None)
        return bundles if any(bundle.holds_an_owned_crd for bundle in bundles) else []

    def is_all_of_its_home(self, placed: BundleLocation) -> bool:
        """Whether its home, as a TARGET, is read as this bundle and nothing else."""
        own = {file.path for file in placed.bundle.files}
        return placed.home in self._annotations and not any(
            file.path not in own and _may_matter(file)
            for folder, held in self._files.items()
            if not placed.home or f"{folder}/".startswith(f"{placed.home}/")
            for file in held
        )

    def _unannotated(self) -> list[str]:
        """Those that are not inside an annotated bundle, the top of the tree aside."""
        inside = tuple(f"{home}/" if home else f"{MANIFESTS_FOLDER}/" for home in self._annotations)
        return [folder for folder in self._files if not f"{folder}/".startswith(inside)]

    def _package_folder(self, folder: str) -> str | None:
        above = (folder, posixpath.dirname(_home(folder)))
        return next((each for each in above if each in self._packages), None)

    def _is_likely(self, folder: str) -> bool:
        """A folder named for a version is a bundle even if it has lost its CSV."""
        named = names.version_in(posixpath.basename(_home(folder)))
        return self._holds_csv(folder) or bool(named and any(map(_may_matter, self._files[folder])))

    def _holds_csv(self, folder: str) -> bool:
        return any(map(may_hold_csv, self._files[folder]))

    def _packaged(self, folder: str, owner: str) -> list[Bundle]:
        file = self._packages[owner]
        try:
            return self._bundles(folder, _stated(file, "packageName"))
        except BadInput as error:
            return [_broken_by(bundle, file, error) for bundle in self._bundles(folder, None)]

    def _bundles(self, folder: str, package: str | None) -> list[Bundle]:
        # The package file changes with every release, and must not make old bundles new.
        files = [file for file in self._files[folder] if file is not self._packages.get(folder)]
        return bundles_of(self._shown(folder), files, package, self._guess(_home(folder)))

    def _guess(self, home: str) -> str:
        return names.guessed_version(posixpath.basename(self._shown(home)))

    def _shown(self, folder: str) -> str:
        return f"{self._prefix}{folder}".rstrip("/") or "."


def _home(folder: str) -> str:
    above, name = posixpath.split(folder)
    return above if name == MANIFESTS_FOLDER else folder


def _may_matter(file: ManifestFile) -> bool:
    return bool(file.problem) or may_hold_crd(file.data)


def _stated(file: ManifestFile, *keys: str) -> str | None:
    stated = next(filter(None, (value_at(each, *keys) for each in documents_in(file))), None)
    return None if stated is None else names.checked(stated, "the package's name")


def _broken_by(bundle: Bundle, file: ManifestFile, error: BadInput) -> Bundle:
    return replace(bundle, path=file.path, owned=(), problem=str(error))


class LocatedBundle(NamedTuple):
    bundle: Bundle
    target: str
    declared_package: str | None


def bundles_at(folder: Path) -> list[LocatedBundle]:
    """No two of one package have the same version."""
    tree = Tree(files.read_folder(folder).files, files.prefix_of(folder))
    rivals: dict[tuple[str, str], list[BundleLocation]] = defaultdict(list)
    for placed in tree.every():
        rivals[placed.bundle.package or UNKNOWN_PACKAGE, placed.bundle.version].append(placed)
    located = []
    for (package, version), same in rivals.items():
        placed = same[0]
        bundle = placed.bundle if len(same) == 1 else _one_of([each.bundle for each in same])
        choice = f"#{package}@{version}"
        if len(same) > 1 or bundle.problem:
            target = f"{folder}{choice}"
        else:
            target = f"{folder / placed.home}{'' if tree.is_all_of_its_home(placed) else choice}"
        declared = bundle.package if placed.names_its_package and not bundle.problem else None
        located.append(LocatedBundle(bundle, target, declared))
    return located


def _one_of(bundles: list[Bundle]) -> Bundle:
    """Equal copies count once. Differing ones make the version unreadable, as either may ship."""
    first = bundles[0]
    other = next((each for each in bundles if each.digest != first.digest), None)
    if other is None:
        return first
    if broken := next((each for each in bundles if each.problem), None):
        return broken
    problem = f"another bundle has version {first.version} too: {other.path}"
    return replace(first, owned=(), problem=problem)
