"""Importing takes most of a short life, so each process is forked from one that did only that."""

import gc
from contextlib import suppress
from importlib import import_module
from pkgutil import walk_packages

import crdtrack

_UNUSED = ("crdtrack.__main__", "crdtrack.demo", "crdtrack.offline", "crdtrack.sources.cluster")
_OTHERS = (
    "pytest",  # A fork runs the main module's imports again.
    "sqlalchemy.dialects.sqlite",
    "sqlalchemy.dialects.postgresql",
    "tests.faults.launcher",
)

for _name in (*(each.name for each in walk_packages(crdtrack.__path__, "crdtrack.")), *_OTHERS):
    if not _name.startswith(_UNUSED):
        with suppress(ImportError):  # The postgres extra.
            import_module(_name)
gc.freeze()  # Or each fork's collector would copy all of it.
