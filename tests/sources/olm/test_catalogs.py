"""File-based catalogs as a TARGET."""

import tracemalloc

import pytest

from crdtrack.demo.images import csv
from crdtrack.model.errors import BadInput, NotFound
from crdtrack.model.manifests import OriginKind
from crdtrack.sources import limits
from crdtrack.sources.olm.names import SQLITE_LABEL
from crdtrack.sources.targets import read_target
from tests.sources.olm.samples import (
    GADGETS,
    WIDGETS,
    as_json,
    as_yaml,
    bundle_image,
    catalog_folder,
    catalog_image,
    channel,
    crd,
    entry,
    held,
    owned,
    package,
    problems,
)
from tests.sources.samples import add_image
from tests.support.targets import write

WIDGET = [
    *package("widget", "1.0.0", "1.1.0"),
    channel("widget", "fast", "1.1.0", "2.0.0"),
    entry("widget", "2.0.0"),
]
GADGET = package("gadget", "0.1.0")
HEADS = [("gadget", "0.1.0", GADGETS), ("widget", "1.1.0", WIDGETS)]
FORMS = {
    "json": as_json,
    "yaml": as_yaml,
    "crlf": lambda documents: as_yaml(documents).replace(b"\n", b"\r\n"),
    "utf-16": lambda documents: as_json(documents).decode().encode("utf-16"),
    "joined": lambda documents: b"".join(b"\xef\xbb\xbf" + as_yaml([d]) for d in documents),
}


@pytest.fixture(params=["folder", "image"])
def catalog_of(request, layout):
    """From files to a TARGET."""

    def make(files):
        if request.param == "folder":
            for path, data in files.items():
                write(f"catalog/{path}", data)
            return "catalog"
        catalog_image(layout, {f"configs/{path}": data for path, data in files.items()})
        return f"oci:{layout}:catalog"

    return make


@pytest.mark.parametrize("form", FORMS)
def test_a_catalog_gives_the_head_of_each_default_channel(catalog_of, form):
    manifests = read_target(catalog_of({"index.yaml": FORMS[form]([*WIDGET, *GADGET])}))
    assert held(manifests) == owned(manifests) == HEADS
    assert manifests.image.kind is OriginKind.CATALOG


@pytest.mark.parametrize("form", FORMS)
def test_one_file_may_be_a_catalog(form):
    write("rendered", FORMS[form]([*WIDGET, *GADGET]))
    assert held(read_target("rendered")) == HEADS
    assert held(read_target("rendered#gadget")) == HEADS[:1]


@pytest.mark.parametrize(
    ("choice", "versions", "kind"),
    [
        ("widget", ["1.1.0"], OriginKind.CATALOG),
        ("widget:fast", ["2.0.0"], OriginKind.CATALOG),
        ("widget@1.0.0", ["1.0.0"], OriginKind.BUNDLE),
        ("widget:stable,gadget,widget@1.1.0", ["0.1.0", "1.1.0"], OriginKind.CATALOG),
    ],
)
def test_packages_channels_and_versions_can_be_chosen(catalog_of, choice, versions, kind):
    target = catalog_of({"w/c.json": as_json(WIDGET), "g/c.yaml": as_yaml(GADGET)})
    manifests = read_target(f"{target}#{choice}")
    assert ([version for _, version, _ in held(manifests)], manifests.image.kind) == (
        versions,
        kind,
    )


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("gizmo", "no package gizmo"),
        ("widget:beta", "no channel 'beta', only 'fast, stable'"),
        ("widget@3.0.0", "no version 3.0.0"),
    ],
)
def test_what_the_catalog_lacks_is_not_found(catalog_of, choice, message):
    with pytest.raises(NotFound, match=message):
        read_target(f"{catalog_of({'c.json': as_json(WIDGET)})}#{choice}")


def test_the_head_is_what_nothing_replaces_or_skips_whatever_its_version():
    documents = package("widget", "2.0.0", "1.0.0", "1.5.0")
    documents[1]["entries"][2] = {"name": "widget.v1.5.0"}
    with pytest.raises(BadInput, match=r"has 2 heads: 'widget\.v1\.0\.0, widget\.v1\.5\.0'"):
        read_target(f"{catalog_folder(widget=documents, gadget=GADGET)}#widget")
    assert (held(read_target("catalog")), len(problems(read_target("catalog")))) == (HEADS[:1], 1)
    documents[1]["entries"][1]["skips"] = ["widget.v1.5.0"]
    assert held(read_target(f"{catalog_folder(widget=documents)}#widget"))[0][1] == "1.0.0"


@pytest.mark.parametrize(
    ("where", "patterns", "is_ignored"),
    [
        ("", "c.json", True),
        ("", "/c.json", False),
        ("", "old/", True),
        ("", "g/c.json", False),
        ("", "g/*/c.js?n", True),
        ("", "g/**", True),
        ("", "g/*", True),
        ("", "[z-a]\nc.json\\", False),
        ("", "# old\n\nc.json/", False),
        ("", "**/*\n!*.json", False),
        ("", "**/*\r\n!*.json\r\n**/old/*.json\r\n", True),
        ("g/", "/old", True),
        ("w/", "old", False),
    ],
)
def test_ignored_files_are_no_part_of_it(catalog_of, where, patterns, is_ignored):
    files = {"w/w.json": as_json(WIDGET), "g/old/c.json": as_json(GADGET)}
    target = catalog_of({**files, f"{where}.indexignore": patterns.encode()})
    assert held(read_target(target)) == (HEADS[1:] if is_ignored else HEADS)


def test_ignored_manifests_and_a_readme_do_not_spoil_it(catalog_of):
    files = {".indexignore": b"objects", "objects/crd.yaml": crd(), "README": b"widget: [ hello"}
    assert held(read_target(catalog_of({**files, "w.json": as_json(WIDGET)}))) == HEADS[1:]


def test_a_source_tree_with_a_catalog_in_it_is_a_source_tree():
    catalog_folder(gadget=GADGET)
    write("config/crd.yaml", crd())
    assert held(read_target(".")) == [(None, None, WIDGETS)]
    assert held(read_target(".#gadget")) == HEADS[:1]


@pytest.mark.parametrize(
    ("name", "data"),
    [("g.json", as_json(GADGET)[:-9]), ("g.yaml", as_yaml(GADGET) + b"package: gadget\n[")],
    ids=["json", "yaml"],
)
def test_a_broken_file_spoils_only_the_packages_that_it_names(catalog_of, name, data):
    target = catalog_of({name: data, "w.json": as_json(WIDGET)})
    assert held(read_target(f"{target}#widget")) == HEADS[1:]
    with pytest.raises(BadInput, match=rf"{name}: line \d\d+: not valid"):
        read_target(f"{target}#gadget")


def test_a_higher_layer_removes_a_package(layout):
    catalog_image(layout, {"configs/.wh.gadget": b""}, widget=WIDGET, gadget=GADGET)
    assert held(read_target(f"oci:{layout}:catalog")) == HEADS[1:]


@pytest.mark.parametrize("objects", [[], [csv("widget", "1.0.0", [WIDGETS])]], ids=["none", "csv"])
def test_a_bundle_is_pulled_when_the_catalog_holds_no_schema(layout, registry, objects):
    bundle_image(layout, "1.0.0")
    widget = package("widget", "1.0.0", image=f"{registry.repository}:1.0.0", objects=objects)
    assert held(read_target(catalog_folder(widget=widget))) == [("widget", "1.0.0", WIDGETS)]


def test_inline_objects_are_read_without_a_pull(registry):
    objects = [csv("widget", "1.0.0", [WIDGETS, GADGETS]), crd()]
    widget = package("widget", "1.0.0", image=f"{registry.repository}:1.0.0", objects=objects)
    manifests = read_target(catalog_folder(widget=widget))
    assert (len(held(manifests)), len(owned(manifests)), registry.requests) == (1, 2, [])


def test_a_bundle_that_cannot_be_pulled_hides_no_other(registry):
    registry.status = 403
    widget = package("widget", "1.0.0", image=f"{registry.repository}:1.0.0")
    manifests = read_target(catalog_folder(widget=widget, gadget=GADGET))
    assert (held(manifests), list(problems(manifests))) == (HEADS[:1], ["widget/1.0.0"])


def test_a_catalog_cannot_name_an_image_on_disk(layout):
    bundle_image(layout, "1.0.0")
    target = catalog_folder(widget=package("widget", "1.0.0", image="oci:layout:1.0.0"))
    assert "is not a repository" in problems(read_target(target))["widget/1.0.0"]


@pytest.mark.parametrize("target", ["oci:layout", "oci:layout#a", "db/index.db", "db#a"])
def test_a_sqlite_catalog_is_refused_with_the_way_out(layout, target):
    add_image(layout, b"never read", config={"config": {"Labels": {SQLITE_LABEL: "/index.db"}}})
    write("db/index.db", b"SQLite format 3\0" + bytes(100))
    with pytest.raises(BadInput, match=r"SQLite catalog, which is not read.*opm migrate"):
        read_target(target)


@pytest.mark.parametrize("form", [as_json, as_yaml])
def test_only_what_was_chosen_is_held_in_memory(monkeypatch, form):
    other = form([entry("other", "1.0.0", objects=[bytes(50_000)])])
    write("catalog/all.yaml", other * 150 + form(WIDGET) + other * 150)
    monkeypatch.setattr(limits, "FILE_BYTES", limits.MIB)
    read_target("catalog#widget")  # Loads the modules.
    write("catalog/more.yaml", "")
    tracemalloc.start()
    manifests = read_target("catalog#widget")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert held(manifests) == HEADS[1:]
    assert peak < len(other) * 300 / 5


def test_too_much_says_how_to_choose_less(catalog_of, monkeypatch):
    large = package("large", "1.0.0", objects=[bytes(20_000)])
    target = catalog_of({"c.json": as_json([*WIDGET, *large])})
    monkeypatch.setattr(limits, "TOTAL_BYTES", 15_000)
    assert held(read_target(f"{target}#widget")) == HEADS[1:]
    with pytest.raises(BadInput, match="limit of 15000 bytes; choose fewer"):
        read_target(target)


def test_a_file_too_large_for_an_image_spoils_only_its_own_package(layout, monkeypatch):
    catalog_image(layout, widget=WIDGET, large=package("large", "1.0.0", objects=[bytes(20_000)]))
    monkeypatch.setattr(limits, "FILE_BYTES", 15_000)
    assert held(read_target("oci:layout:catalog#widget")) == HEADS[1:]
    with pytest.raises(BadInput, match=r"large/catalog\.json: it is larger than"):
        read_target("oci:layout:catalog#large")
