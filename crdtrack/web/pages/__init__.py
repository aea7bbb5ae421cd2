"""The pages. They render the features' views, and their forms call the actions."""

import pkgutil
from importlib import import_module

from flask import Flask

from crdtrack.web.pages.common import pages


def register_pages(app: Flask) -> None:
    for found in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{found.name}")
    app.register_blueprint(pages)
