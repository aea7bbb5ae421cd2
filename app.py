"""The WSGI entry. It serves the API and the pages: `crdtrack serve` also runs the jobs."""

from crdtrack.web.app import app_from_environment

app = app_from_environment()
