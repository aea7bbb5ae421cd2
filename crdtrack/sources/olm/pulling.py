"""Reading OLM's images and catalogs, whole or narrowed by what follows a `#`."""

import posixpath
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.model.manifests import ManifestFile, Manifests, OriginKind, ReleaseImage
from crdtrack.model.text import did_you_mean
from crdtrack.sources import files, limits
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import json_object, reading, text_at
from crdtrack.sources.images.layers import Overlay, merge
from crdtrack.sources.images.names import is_digest, split_image
from crdtrack.sources.images.repository import ImageRepository, LabelledImage, registry_store
from crdtrack.sources.olm import names
from crdtrack.sources.olm.bundles import (
    UNKNOWN_PACKAGE,
    Bundle,
    annotated_bundle,
    annotations_among,
    bundles_at,
    fingerprint,
    manifests_of,
    one_bundle,
)
from crdtrack.sources.olm.catalog import Catalog, ListedBundle
from crdtrack.sources.olm.catalog_files import catalog_at, catalog_in, is_catalog
from crdtrack.sources.olm.names import (
    CATALOG_LABEL,
    MANIFESTS_FOLDER,
    METADATA_FOLDER,
    PACKAGE_LABEL,
    SQLITE_LABEL,
    Choice,
)
from crdtrack.sources.release import is_manifest

_FOLDERS = (MANIFESTS_FOLDER, METADATA_FOLDER)


def bundle_in(image: LabelledImage) -> Bundle:
    budget = limits.Budget()

    def keep(path: str, data: bytes | None) -> ManifestFile:
        if data is None:
            return ManifestFile(path, b"", problem=limits.file_too_large())
        budget.spend(len(data))
        return ManifestFile(path, data)

    held: dict[str, list[ManifestFile]] = {folder: [] for folder in _FOLDERS}
    for path, file in merge(image.each_layer(Overlay(_FOLDERS, keep).read_layer)).items():
        folder, name = posixpath.split(path)
        if folder in held and is_manifest(name) and not name.startswith("."):
            dangling = ManifestFile(path, b"", problem="it is a link to no file of the bundle")
            held[folder].append(replace(file, path=path) if file else dangling)
    label = image.labels.get(PACKAGE_LABEL)
    package = names.checked(label, "its package label") if label else None
    annotations = annotations_among(held[METADATA_FOLDER])
    files = held[MANIFESTS_FOLDER]
    return annotated_bundle(f"{MANIFESTS_FOLDER}/", files, annotations, "unknown", package)


class Puller:
    """For one thread. It keeps one connection and login for each repository of bundles."""

    def __init__(self, access: RegistryAccess) -> None:
        self._access = access
        self._repositories: dict[str, ImageRepository] = {}

    def pin(self, entry: ListedBundle) -> ListedBundle:
        """With a digest for its image's tag, or with no image if its own objects will do."""
        if entry.problem or not entry.image or _needs_no_image(entry):
            return entry._replace(image=None)
        name, tag, digest = split_image(entry.image.removeprefix("docker://"))
        try:
            repository = self._repository(name)
            digest = digest or repository.digest(tag or "latest")
            if not is_digest(digest):
                raise BadInput("its image has a malformed digest")
        except (BadInput, NotFound) as error:
            return entry._replace(image=None, problem=str(error))
        return entry._replace(image=f"{name}@{digest}")

    def bundle(self, pinned: ListedBundle) -> Bundle:
        """Raises only if a later try may work."""
        if not pinned.image:
            return _held_by_catalog(pinned)
        name, _, digest = pinned.image.partition("@")
        try:
            with reading(pinned.image):
                bundle = bundle_in(self._repository(name).inspect(digest))
        except BadInput as error:
            return _broken(pinned, str(error))
        except NotFound as error:
            # The catalog still offers it, so it was not pruned: a mirror may be behind.
            raise Unreachable(str(error)) from error
        folder = _folder(pinned)
        return replace(
            bundle,
            path=f"{folder}/{bundle.path}",
            package=pinned.package,
            version=pinned.version if bundle.problem else bundle.version,
            files=tuple(replace(file, path=f"{folder}/{file.path}") for file in bundle.files),
        )

    def pull_all(self, entries: Sequence[ListedBundle]) -> Manifests:
        """For a TARGET, where one bundle that cannot be pulled must not hide the others."""
        pinned, bundles = [], []
        budget = limits.Budget()
        for entry in entries:
            try:
                entry = self.pin(entry)
                bundles.append(self.bundle(entry))
            except CrdtrackError as error:
                bundles.append(_broken(entry, str(error)))
            pinned.append(entry)
            spend_on(bundles[-1], budget)
        return as_catalog(bundles, digest_of_all(pinned))

    def close(self) -> None:
        while self._repositories:
            self._repositories.popitem()[1].close()

    def _repository(self, name: str) -> ImageRepository:
        """Always in a registry: a catalog cannot make us read the local disk."""
        if name not in self._repositories:
            self._repositories[name] = ImageRepository(registry_store(name, self._access))
        return self._repositories[name]


def digest_of_entry(pinned: ListedBundle) -> str:
    return pinned.image.partition("@")[2] if pinned.image else _held_by_catalog(pinned).digest


def digest_of_all(pinned: Sequence[ListedBundle]) -> str:
    return fingerprint(sorted({(e.package, e.version, digest_of_entry(e)) for e in pinned}))


def distinct(entries: Sequence[ListedBundle]) -> list[ListedBundle]:
    """Channels often share their head."""
    by_version = {(entry.package, entry.version): entry for entry in entries}
    return [by_version[key] for key in sorted(by_version)]


def as_catalog(bundles: Sequence[Bundle], digest: str) -> Manifests:
    version = f"catalog-{digest.partition(':')[2][:12]}"
    image = ReleaseImage(version, digest, None, None, None, OriginKind.CATALOG)
    return replace(manifests_of(bundles), image=image)


def spend_on(bundle: Bundle, budget: limits.Budget) -> None:
    budget.spend(sum(len(file.data) for file in bundle.files), len(bundle.files))


def _needs_no_image(entry: ListedBundle) -> bool:
    """Some catalogs keep only the CSV of each bundle, to show in a console."""
    if not entry.objects:
        return False
    bundle = _held_by_catalog(entry)
    return not bundle.problem and (not bundle.owned or bundle.holds_an_owned_crd)


def _held_by_catalog(entry: ListedBundle) -> Bundle:
    if entry.problem or not entry.objects:
        return _broken(entry, entry.problem or "the catalog has neither its objects nor its image")
    folder = _folder(entry)
    files = [
        ManifestFile(f"{folder}/{_file_name(data, number)}", data)
        for number, data in enumerate(entry.objects, 1)
    ]
    return one_bundle(folder, files, entry.package, entry.version)


def _file_name(data: bytes, number: int) -> str:
    document = json_object(data)
    kind, name = text_at(document, "kind"), text_at(document, "metadata", "name")
    try:
        return names.checked(kind and name and f"{name}.{kind.lower()}.json", "a name")
    except BadInput:
        return f"object-{number}.yaml"


def _broken(entry: ListedBundle, problem: str) -> Bundle:
    return Bundle(_folder(entry), entry.package, entry.version, problem=problem)


def _folder(entry: ListedBundle) -> str:
    return f"{entry.package}/{entry.version}"


def read_image(
    image: LabelledImage, access: RegistryAccess, choices: Sequence[Choice] = ()
) -> Manifests:
    if choices or CATALOG_LABEL in image.labels or SQLITE_LABEL in image.labels:
        manifests = _read_catalog(catalog_in(image, packages_of(choices)), choices, access)
    else:
        manifests = bundle_in(image).sound().manifests()
    assert manifests.image
    identity = replace(
        manifests.image, digest=image.digest, list_digest=image.list_digest, created=image.created
    )
    return replace(manifests, image=identity)


def read_catalog(path: Path, access: RegistryAccess) -> Manifests:
    return _read_catalog(catalog_at(path, ()), (), access)


def read_chosen_at(path: Path, choices: Sequence[Choice], access: RegistryAccess) -> Manifests:
    """From a catalog, or else from a folder of bundles."""
    packages = packages_of(choices)
    catalog = None
    if is_catalog(path) or not files.is_folder(path):
        catalog = catalog_at(path, packages)
    elif not (bundles := _bundles_of(path, packages)):
        catalog = catalog_at(path, packages)  # It may be one, with stray files beside it.
    if catalog:
        return _read_catalog(catalog, choices, access)
    chosen = list(dict.fromkeys(each for choice in choices for each in _pick(bundles, choice)))
    return chosen[0].sound().manifests() if len(chosen) == 1 else manifests_of(chosen)


def packages_of(choices: Sequence[Choice]) -> set[str]:
    return {choice.package for choice in choices}


def entries_of(catalog: Catalog, choices: Sequence[Choice]) -> list[ListedBundle]:
    return distinct(
        [
            catalog.bundle(package, version) if version else catalog.head(package, channel)
            for package, channel, version in choices
        ]
    )


def _read_catalog(catalog: Catalog, choices: Sequence[Choice], access: RegistryAccess) -> Manifests:
    entries = entries_of(catalog, choices) or [_head(catalog, each) for each in catalog.packages]
    if not entries:
        raise BadInput("it holds no package")
    with closing(Puller(access)) as puller:
        if len(choices) == 1 and choices[0].version:
            return puller.bundle(puller.pin(entries[0])).sound().manifests()
        return puller.pull_all(entries)


def _head(catalog: Catalog, package: str) -> ListedBundle:
    try:
        return catalog.head(package)
    except (BadInput, NotFound) as error:
        return ListedBundle(package, package, "head", problem=str(error))


def _bundles_of(folder: Path, packages: set[str]) -> list[Bundle]:
    bundles = (each.bundle for each in bundles_at(folder))
    return [each for each in bundles if (each.package or UNKNOWN_PACKAGE) in packages]


def _pick(bundles: Sequence[Bundle], choice: Choice) -> list[Bundle]:
    package, channel, version = choice
    if channel:
        raise BadInput("a channel can be chosen only in a catalog; write PACKAGE@VERSION")
    own = {each.version: each for each in bundles if (each.package or UNKNOWN_PACKAGE) == package}
    if not own:
        raise NotFound(f"it has no package {package}")
    if version and version not in own:
        raise NotFound(f"{package} has no version {version}{did_you_mean(version, own)}")
    return [own[version]] if version else list(own.values())
