"""OLM's images and catalogs as a TARGET, whole or narrowed by what follows a `#`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import Manifests
from crdtrack.model.text import did_you_mean
from crdtrack.sources import files
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.images.repository import LabelledImage
from crdtrack.sources.olm.bundles import Bundle, manifests_of
from crdtrack.sources.olm.catalog import Catalog, ListedBundle
from crdtrack.sources.olm.catalog_files import catalog_at, catalog_in, is_catalog
from crdtrack.sources.olm.names import CATALOG_LABEL, SQLITE_LABEL, Choice
from crdtrack.sources.olm.pulling import Puller, bundle_in, distinct
from crdtrack.sources.olm.trees import UNKNOWN_PACKAGE, bundles_at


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
