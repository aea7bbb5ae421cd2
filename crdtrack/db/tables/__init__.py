"""The tables. Every change here needs a revision in migrations/.

They are kept together because backups and pruning must see every one, whichever features a
command has imported.
"""

import pkgutil
from importlib import import_module

from crdtrack.db.tables.columns import metadata

for _found in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_found.name}")

__all__ = ["metadata"]
