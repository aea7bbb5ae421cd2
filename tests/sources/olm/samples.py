"""Bundles and catalogs of made-up operators."""

import base64
import json
from pathlib import Path

import yaml

from crdtrack.demo.images import bundle_contents, csv, write_bundle_image
from crdtrack.schema.reader import may_hold_crd, read_crds
from crdtrack.sources.olm.names import CATALOG_LABEL
from tests.sources.samples import add_image
from tests.support.targets import write, write_bundle_folder

WIDGETS, GADGETS = "widgets.example.com", "gadgets.example.com"


def crd(name=WIDGETS, note=""):
    document = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name, "annotations": {"note": note}},
    }
    return yaml.safe_dump(document).encode()


def bundle_folder(folder, version, package="widget", **more):
    return write_bundle_folder(Path(folder), package, version, {"crd.yaml": crd()}, **more)


def bundle_image(layout, version, note="", **more):
    return write_bundle_image(layout, "widget", version, {"crd.yaml": crd(note=note)}, **more)


def package_folder(folder, *versions):
    """The package and its CSVs have different names, as many real ones do."""
    write(f"{folder}/widget.package.yaml", "packageName: widget\n")
    for version in versions:
        write(f"{folder}/{version}/csv.yaml", csv("widgetoperator", version, [WIDGETS]))
        write(f"{folder}/{version}/crd.yaml", crd())


def entry(package, version, *, image=None, objects=None, note=""):
    """With its objects inline, unless it has an image."""
    if objects is None:
        files = bundle_contents(
            package, version, {"crd.yaml": crd(f"{package}s.example.com", note)}
        )
        objects = [] if image else [d for path, d in files.items() if path.startswith("manifests")]
    inline = [{"data": base64.b64encode(data).decode()} for data in objects]
    return {
        "schema": "olm.bundle",
        "package": package,
        "name": f"{package}.v{version}",
        "image": image or "",
        "properties": [
            {"type": "olm.package", "value": {"packageName": package, "version": version}},
            *({"type": "olm.bundle.object", "value": value} for value in inline),
        ],
    }


def channel(package, name, *versions):
    """Each version replaces the one before it."""
    names = [f"{package}.v{version}" for version in versions]
    pairs = zip(["", *names], names, strict=False)
    entries = [{"name": new, "replaces": old} for old, new in pairs]
    return {"schema": "olm.channel", "package": package, "name": name, "entries": entries}


def package(name, *versions, **more):
    return [
        {"schema": "olm.package", "name": name, "defaultChannel": "stable"},
        channel(name, "stable", *versions),
        *(entry(name, version, **more) for version in versions),
    ]


def as_json(documents):
    return "".join(json.dumps(document, indent=1) for document in documents).encode()


def as_yaml(documents):
    return yaml.safe_dump_all(documents, explicit_start=True).encode()


def catalog_folder(**packages):
    for name, documents in packages.items():
        write(f"catalog/{name}/catalog.json", as_json(documents))
    return "catalog"


def catalog_image(layout, *layers, **packages):
    top = {f"configs/{name}/catalog.json": as_json(each) for name, each in packages.items()}
    config = {"config": {"Labels": {CATALOG_LABEL: "/configs"}}}
    return add_image(layout, top, *layers, config=config, tag="catalog")["digest"]


def held(manifests):
    """(operator, version, CRD) of every CRD."""
    return [
        (file.operator, file.version, each.name)
        for file in manifests.files
        if may_hold_crd(file.data)
        for each in read_crds(file.data, file.path)
    ]


def owned(manifests):
    return [(each.operator, each.version, each.name) for each in manifests.owned]


def problems(manifests):
    return {file.path: file.problem for file in manifests.files if file.problem}
