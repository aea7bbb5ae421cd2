"""The tables. Every change here needs a revision in migrations/."""

import pkgutil
from importlib import import_module

from crdtrack.store.tables.columns import metadata

for _found in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_found.name}")

__all__ = ["metadata"]
