"""Reading a TARGET. `NAME.py` here reads those that start with `NAME:`, in its function `read`.

A path and an image need no such prefix. A path may hold a chart, a catalog, a cluster's dump,
bundles or plain manifests. Each reader loads only once there is a sign of its kind, so checking a
file starts fast.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import Manifests, OriginKind
from crdtrack.model.text import as_utf8
from crdtrack.sources import files
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.common import reading
from crdtrack.sources.olm.names import may_be_catalog, may_mark_a_bundle

Excluded = Callable[[str], bool] | None
CHART_FILE = "Chart.yaml"
_SIGNS_OF_A_DUMP = (b"ClusterVersion", b"serverVersion")


def read_target(
    target: str, access: RegistryAccess | None = None, is_excluded: Excluded = None
) -> Manifests:
    """A path that exists wins over any other meaning. Excluded files are left out of a dump."""
    if not target:
        raise BadInput("the target is empty: name a file, a folder or an image")
    access = access or RegistryAccess.from_environment()
    if target == "-":
        with reading("standard input"):
            return read_standard_input(is_excluded)
    if target.startswith("https://"):
        target = getattr(target, "whole", target)  # Of a `ShownUrl`.
    if "#" in target and not os.path.lexists(target):
        target, chart = access.chart.taken_from(target)
        access = access._replace(chart=chart)
    if not os.path.lexists(target) and (manifests := _read_elsewhere(target, access)):
        return manifests
    with reading(target):
        return read_path(Path(target), access, is_excluded)


def _read_elsewhere(target: str, access: RegistryAccess) -> Manifests | None:
    """None if it can only be a path that does not exist."""
    prefix, colon, _ = target.partition(":")
    if target.startswith("http://"):
        raise BadInput("a URL must start with https://")
    if colon and any(module.name == prefix for module in iter_modules(__path__)):
        manifests: Manifests = import_module(f"{__name__}.{prefix}").read(target, access)
        return manifests
    if "#" in target:
        from crdtrack.sources.repositories import read_chosen

        if chosen := read_chosen(target, access):
            return chosen
    from crdtrack.sources.repositories import read_named_image

    return read_named_image(target, access)


def read_standard_input(is_excluded: Excluded) -> Manifests:
    return _recognised(files.read_standard_input(), is_excluded)


def read_path(path: Path, access: RegistryAccess, is_excluded: Excluded) -> Manifests:
    if files.is_folder(path):
        if os.path.lexists(path / CHART_FILE):
            from crdtrack.sources.charts import render

            return render(path, files.read_folder(path).files, files.prefix_of(path), access.chart)
        return _as_catalog(path, access) or _read_tree(
            partial(files.read_folder, path), is_excluded, files.prefix_of(path)
        )
    if files.is_archive(path.name):
        return read_archive_at(path, str(path), access, is_excluded)
    manifests = files.read_file(path)
    if may_be_catalog(manifests.files[0].data) and (catalog := _as_catalog(path, access)):
        return catalog
    return _recognised(manifests, is_excluded)


def read_archive_at(
    path: Path, name: str, access: RegistryAccess, is_excluded: Excluded
) -> Manifests:
    """Its files are named below `name`. A packed chart is a gzipped tar of the chart's folder."""
    from crdtrack.sources.archives import read_archive

    found = _read_tree(partial(read_archive, path, shown=name), is_excluded, f"{name}/")
    inside = {file.path.removeprefix(f"{name}/") for file in found.files}
    top, *others = {each.partition("/")[0] for each in inside} or {""}
    if others or f"{top}/{CHART_FILE}" not in inside or not path.name.lower().endswith("gz"):
        return found
    from crdtrack.sources.charts import render

    return render(path, found.files, f"{name}/{top}/", access.chart)


def _read_tree(
    read: Callable[[Callable[[str], bool]], Manifests], is_excluded: Excluded, prefix: str
) -> Manifests:
    """Most of a must-gather says nothing of CRDs, and a large cluster's would exceed the limits."""
    has_skipped = False

    def is_needed(path: str) -> bool:
        nonlocal has_skipped
        if "namespaces/" not in path and "cluster-scoped-resources/" not in path:
            return True
        from crdtrack.sources.clusters.dumps import may_tell_of_crds

        needed = may_tell_of_crds(path)
        has_skipped |= not needed
        return needed

    found = _recognised(read(is_needed), is_excluded, prefix)
    if has_skipped and not (found.image and found.image.kind is OriginKind.CLUSTER):
        return _recognised(read(lambda path: True), is_excluded, prefix)
    return found


def as_dump(manifests: Manifests) -> Manifests:
    """The cluster that the files were saved from or, if they are not a dump, `manifests` itself."""
    if manifests.image or not any(_may_be_of_a_dump(file.data) for file in manifests.files):
        return manifests
    from crdtrack.sources.clusters.dumps import is_dump, snapshot_of

    if not is_dump(manifests.files):
        return manifests
    from crdtrack.sources.clusters.build import build_of

    return build_of(snapshot_of(manifests.files))


def _may_be_of_a_dump(data: bytes) -> bool:
    text = as_utf8(data)
    return any(sign in text for sign in _SIGNS_OF_A_DUMP)


def _recognised(
    manifests: Manifests, is_excluded: Excluded, prefix: str | None = None
) -> Manifests:
    """As a cluster's dump or, if they are a tree below `prefix`, as bundles; else as they are."""
    if manifests.image:
        return manifests
    kept = tuple(file for file in manifests.files if not (is_excluded and is_excluded(file.path)))
    if (dump := as_dump(replace(manifests, files=kept))).image:
        return dump
    if prefix is None or not any(map(may_mark_a_bundle, manifests.files)):
        return manifests
    from crdtrack.sources.olm.bundles import as_bundles

    return as_bundles(manifests, prefix)


def _as_catalog(path: Path, access: RegistryAccess) -> Manifests | None:
    from crdtrack.sources.olm.catalog_files import is_catalog

    if not is_catalog(path):
        return None
    from crdtrack.sources.olm.pulling import read_catalog

    return read_catalog(path, access)
