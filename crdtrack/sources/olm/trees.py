"""Which folders of a tree of files are bundles.

A CSV alone does not make one: source trees keep templates of it far from their CRDs.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile, Manifests
from crdtrack.model.text import as_utf8
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import may_hold_crd
from crdtrack.sources import files
from crdtrack.sources.olm import names
from crdtrack.sources.olm.bundles import (
    Bundle,
    bundles_of,
    documents_in,
    manifests_of,
    may_hold_csv,
    one_bundle,
)
from crdtrack.sources.olm.names import (
    BUNDLE_PREFIX,
    MANIFESTS_FOLDER,
    METADATA_FOLDER,
    PACKAGE_LABEL,
)
from crdtrack.sources.release import is_manifest

_PACKAGE_FILE = re.compile(r"(?:^|[/._-])package\.(?:ya?ml|json)$", re.IGNORECASE)
UNKNOWN_PACKAGE = "unknown"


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
