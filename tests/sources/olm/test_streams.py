"""Folders of bundles and catalogs, as the sources of streams."""

import os
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from crdtrack.demo.images import csv
from crdtrack.model.errors import BadInput, NotFound, Unreachable
from crdtrack.model.manifests import OriginKind
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.olm import catalog_files
from crdtrack.sources.streams.bundles import BundleFolders
from crdtrack.sources.streams.catalog import CatalogBundles, CatalogHeads
from crdtrack.sources.targets import read_target
from tests.sources.olm.samples import (
    GADGETS,
    WIDGETS,
    as_json,
    bundle_folder,
    bundle_image,
    catalog_folder,
    catalog_image,
    channel,
    crd,
    entry,
    held,
    owned,
    package,
    package_folder,
)
from tests.support.targets import write

GADGET = package("gadget", "0.1.0")


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield lambda source: stack.enter_context(closing(source))


@pytest.fixture
def bundles(opened):
    return lambda target, *channels: opened(
        CatalogBundles(target, "widget", channels, RegistryAccess())
    )


@pytest.fixture
def heads(opened):
    return lambda target, packages=("widget",), channels=(): opened(
        CatalogHeads(target, packages, channels, RegistryAccess())
    )


@pytest.fixture(params=["folder", "image"])
def publish(request, layout):
    """Writes the catalog anew, and gives its target."""
    if request.param == "folder":
        return catalog_folder
    repository = request.getfixturevalue("registry").repository
    return lambda **packages: catalog_image(layout, **packages) and f"{repository}:catalog"


def survey(source):
    return {listing.name: source.locate(listing.name) for listing in source.listings()}


def assert_versions(source, versions):
    """Each is a whole build, which its target reads again."""
    locations = survey(source)
    assert sorted(locations) == versions
    for version, location in locations.items():
        manifests = source.read(location)
        assert (manifests.image.version, manifests.image.digest) == (version, location.digest)
        assert held(manifests) == owned(manifests) == [("widget", version, WIDGETS)]
        assert held(read_target(location.target)) == held(manifests)


def test_each_bundle_folder_is_a_build_named_by_its_csv():
    bundle_folder("all/first", "1.0.0")
    bundle_folder("all/deep/second", "1.1.0+2")
    write("all/first/tests/crd.yaml", crd(GADGETS))
    write("all/undeclared/csv.yaml", csv("widget", "2.0.0", [WIDGETS]))
    write("all/undeclared/crd.yaml", crd())
    assert_versions(BundleFolders(Path("all")), ["1.0.0", "1.1.0+2", "2.0.0"])


def test_a_new_version_of_a_package_leaves_the_old_ones_as_they_were():
    package_folder("p", "1.0.0")
    before = survey(BundleFolders(Path("p")))
    package_folder("p", "1.1.0")
    write("p/widget.package.yaml", "packageName: widget\ndefaultChannel: stable\n")
    assert_versions(BundleFolders(Path("p")), ["1.0.0", "1.1.0"])
    assert survey(BundleFolders(Path("p")))["1.0.0"] == before["1.0.0"]


def test_a_bundle_folder_is_followed_when_it_moves_and_gone_when_it_changes():
    bundle_folder("all/a", "1.0.0")
    source = BundleFolders(Path("all"))
    location = survey(source)["1.0.0"]
    Path("all/a").rename("all/b")
    assert source.read(location).image.digest == location.digest
    write("all/b/manifests/crd.yaml", crd(note="edited"))
    with pytest.raises(NotFound, match="no longer holds"):
        source.read(location)
    assert survey(source)["1.0.0"].digest != location.digest


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"kind: ClusterServiceVersion\n[", "not valid YAML"),
        (b"", "holds no ClusterServiceVersion"),
    ],
)
@pytest.mark.parametrize("is_packaged", [True, False])
def test_a_broken_folder_is_listed_and_says_why(data, cause, is_packaged):
    if is_packaged:
        package_folder("all", "1.0.0", "2.0.0")
        write("all/2.0.0/csv.yaml", data)
    else:
        bundle_folder("all/1.0.0", "1.0.0")
        bundle_folder("all/widget.v2.0.0", "2.0.0")
        write("all/widget.v2.0.0/manifests/widget.clusterserviceversion.yaml", data)
    source = BundleFolders(Path("all"))
    locations = survey(source)
    assert source.read(locations["1.0.0"]).image.version == "1.0.0"
    with pytest.raises(BadInput, match=cause):
        source.read(locations["2.0.0"])
    with pytest.raises(BadInput, match=cause):
        read_target(locations["2.0.0"].target)


def test_copies_of_a_version_count_once_and_rivals_make_it_unreadable():
    shutil.copytree(bundle_folder("all/a", "1.0.0"), "all/b")
    source = BundleFolders(Path("all"))
    assert_versions(source, ["1.0.0"])
    write("all/b/manifests/crd.yaml", crd(note="other"))
    with pytest.raises(BadInput, match=r"another bundle has version 1\.0\.0 too"):
        source.read(survey(source)["1.0.0"])


def test_a_folder_of_two_packages_is_no_stream():
    bundle_folder("all/a", "1.0.0")
    bundle_folder("all/b", "2.0.0", "gadget")
    with pytest.raises(BadInput, match="one package, and it holds gadget, widget"):
        BundleFolders(Path("all")).listings()


def test_a_catalogs_bundles_are_those_of_the_chosen_channels(publish, bundles):
    fast = [channel("widget", "fast", "2.0.0"), entry("widget", "2.0.0")]
    target = publish(widget=[*package("widget", "1.0.0", "1.1.0"), *fast], gadget=GADGET)
    assert_versions(bundles(target), ["1.0.0", "1.1.0", "2.0.0"])
    assert_versions(bundles(target, "fast"), ["2.0.0"])
    with pytest.raises(NotFound, match="no channel 'beta'"):
        bundles(target, "fast", "beta").listings()


def test_a_rebuild_of_a_version_is_a_build_of_its_own(bundles):
    rebuild = entry("widget", "1.0.0", note="rebuilt") | {"name": "widget-v1.0.0-2"}
    rebuild["properties"][0]["value"]["release"] = "2"
    target = catalog_folder(widget=[*package("widget", "1.0.0"), rebuild])
    assert sorted(survey(bundles(target))) == ["1.0.0", "1.0.0+2"]


def test_a_pulled_bundle_is_known_by_its_images_digest(layout, registry, bundles):
    digest = bundle_image(layout, "1.0.0")
    target = catalog_folder(widget=package("widget", "1.0.0", image=f"{registry.repository}:1.0.0"))
    assert_versions(bundles(target), ["1.0.0"])
    location = survey(bundles(target))["1.0.0"]
    assert (location.digest, location.target) == (digest, f"{registry.repository}@{digest}")
    moved = bundle_image(layout, "1.0.0", note="rebuilt")
    assert survey(bundles(target))["1.0.0"].digest == moved
    with pytest.raises(NotFound):
        bundles(target).read(location)


def test_a_bundle_that_is_offered_but_not_yet_mirrored_may_arrive(layout, registry, bundles):
    digest = bundle_image(Path("elsewhere"), "1.0.0")
    widget = package("widget", "1.0.0", image=f"{registry.repository}@{digest}")
    source = bundles(catalog_folder(widget=widget))
    location = survey(source)["1.0.0"]
    assert registry.requests == []
    with pytest.raises(Unreachable, match="has no manifest"):
        source.read(location)
    bundle_image(layout, "1.0.0")
    assert source.read(location).image.digest == digest


def test_a_broken_bundle_of_a_catalog_is_listed_and_says_why(registry, bundles):
    garbled = entry("widget", "3.0.0")
    garbled["properties"][1]["value"]["data"] = "*"
    documents = [
        *package("widget", "1.0.0", "2.0.0")[:-1],
        garbled,
        entry("widget", "4.0.0", image=f"{registry.repository}:gone"),
        entry("widget", "5.0.0", objects=[]),
        entry("widget", "6.0.0", objects=[crd()]),
        *(entry("widget", "7.0.0", note=note) for note in "ab"),
        *(entry("widget", "8.0.0") | {"name": name} for name in "ab"),
    ]
    causes = ["does not hold it", "not base64", "no such tag", "neither its objects", "holds no"]
    source = bundles(catalog_folder(widget=documents))
    sound, *broken = (location for _, location in sorted(survey(source).items()))
    assert source.read(sound).image.version == "1.0.0"
    for location, cause in zip(broken, [*causes, "two bundles", "same version"], strict=True):
        with pytest.raises(BadInput, match=cause):
            source.read(location)


def test_a_catalogs_bundle_is_gone_when_it_changes_and_waits_while_it_is_half_written(bundles):
    source = bundles(catalog_folder(widget=package("widget", "1.0.0")))
    location = survey(source)["1.0.0"]
    write("catalog/widget/catalog.json", '{"package": "widget", ')
    with pytest.raises(Unreachable, match="not valid JSON"):
        source.read(location)
    catalog_folder(widget=package("widget", "1.0.0", note="edited"))
    with pytest.raises(NotFound):
        source.read(location)


def test_heads_are_one_build_that_its_target_reads_again(publish, heads):
    widget = [*package("widget", "1.0.0"), channel("widget", "fast", "2.0.0")]
    target = publish(widget=[*widget, entry("widget", "2.0.0")], gadget=GADGET)
    for channels, versions in [((), ["1.0.0"]), (("fast", "stable"), ["1.0.0", "2.0.0"])]:
        source = heads(target, ("widget", "gadget"), channels)
        (location,) = survey(source).values()
        manifests = source.read(location)
        expected = [("gadget", "0.1.0", GADGETS), *(("widget", v, WIDGETS) for v in versions)]
        assert held(manifests) == held(read_target(location.target)) == expected
        assert manifests.image.kind is OriginKind.CATALOG


@pytest.mark.parametrize("channels", [("fast",), ("stable", "beta")])
def test_a_channel_or_package_that_matches_nothing_fails_the_poll(heads, channels):
    widget = [*package("widget", "1.0.0"), channel("widget", "fast", "1.0.0")]
    source = heads(catalog_folder(widget=widget, gadget=GADGET), ("widget", "gadget"), channels)
    with pytest.raises(NotFound, match="has no channel"):
        source.listings()


def test_only_a_change_of_the_chosen_heads_is_a_new_build(publish, heads):
    def digests(**packages):
        return {name: at.digest for name, at in survey(heads(publish(**packages))).items()}

    first = digests(widget=package("widget", "1.0.0"), gadget=GADGET)
    assert digests(widget=package("widget", "0.9.0", "1.0.0"), gadget=[]) == first
    moved = digests(widget=package("widget", "1.0.0", "1.1.0"))
    assert moved.keys() == first.keys()
    assert moved != first
    assert digests(widget=package("widget", "1.0.0", note="edited")) != first


def test_heads_with_a_broken_bundle_are_unreadable_not_partial(heads):
    target = catalog_folder(widget=package("widget", "1.0.0")[:-1], gadget=GADGET)
    source = heads(target, ("gadget", "widget"))
    with pytest.raises(BadInput, match=r"widget/1\.0\.0: a channel lists"):
        source.read(survey(source)["heads"])


def test_an_unchanged_catalog_image_is_fetched_once(layout, registry, repository, heads):
    digest = catalog_image(layout, widget=package("widget", "1.0.0"))
    for _ in range(2):
        source = heads(f"{registry.repository}:catalog")
        source.read(survey(source)["heads"])
    assert registry.blobs_fetched.count(repository.inspect(digest).layers[0].digest) == 1


def test_a_build_outlives_the_catalog_image_that_it_was_found_in(layout, registry, heads):
    target = f"{registry.repository}:catalog"
    catalog_image(layout, widget=package("widget", "1.0.0"))
    location = survey(heads(target))["heads"]
    registry.delete("catalog")
    catalog_image(layout, widget=package("widget", "1.0.0", "1.1.0"))
    assert held(heads(target).read(location)) == [("widget", "1.0.0", WIDGETS)]
    catalog_image(layout, widget=package("widget", "1.1.0"))
    with pytest.raises(NotFound):
        heads(target).read(location)


def test_a_remembered_catalog_folder_is_read_again_once_a_file_changes(monkeypatch, bundles):
    monkeypatch.setattr(catalog_files, "_SETTLED_SECONDS", -60)
    source = bundles(catalog_folder(widget=package("widget", "1.0.0")))
    assert list(survey(source)) == ["1.0.0"]
    draft = write("draft", as_json(package("widget", "2.0.0")))
    Path(draft).replace("catalog/widget/catalog.json")
    assert list(survey(source)) == ["2.0.0"]


def test_a_bundle_folder_that_cannot_be_listed_is_not_left_out(monkeypatch):
    def scandir(folder, real=os.scandir):
        if str(folder).endswith("2.0.0"):
            raise PermissionError(13, "Permission denied")
        return real(folder)

    for version in ("1.0.0", "2.0.0"):
        bundle_folder(f"all/{version}", version)
    monkeypatch.setattr(os, "scandir", scandir)
    source = BundleFolders(Path("all"))
    with pytest.raises(BadInput, match="permission denied"):
        source.read(survey(source)["2.0.0"])
