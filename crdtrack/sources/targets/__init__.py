"""Reading a TARGET. `NAME.py` here reads those that start with `NAME:`, in its function `read`.

A path and an image need no such prefix. Each kind loads on use, so checking a file starts fast.
"""

import os
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import Manifests
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.errors import reading
from crdtrack.sources.paths import Excluded, read_path, read_standard_input


def read_target(
    target: str, access: RegistryAccess | None = None, is_excluded: Excluded = None
) -> Manifests:
    """What is on disk wins. Excluded files are no part of a dump."""
    if not target:
        raise BadInput("the target is empty: name a file, a folder or an image")
    access = access or RegistryAccess.from_environment()
    if target == "-":
        with reading("standard input"):
            return read_standard_input(is_excluded)
    if not os.path.lexists(target) and (manifests := _read_elsewhere(target, access)):
        return manifests
    with reading(target):
        return read_path(Path(target), access, is_excluded)


def _read_elsewhere(target: str, access: RegistryAccess) -> Manifests | None:
    """None if it can only be a path that does not exist."""
    prefix, colon, _ = target.partition(":")
    if colon and any(module.name == prefix for module in iter_modules(__path__)):
        manifests: Manifests = import_module(f"{__name__}.{prefix}").read(target, access)
        return manifests
    if "#" in target:
        from crdtrack.sources.repositories import read_chosen

        if chosen := read_chosen(target, access):
            return chosen
    from crdtrack.sources.repositories import read_named_image

    return read_named_image(target, access)
