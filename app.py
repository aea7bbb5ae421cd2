"""The WSGI entry. It serves the API only: `crdtrack serve` also runs the schedule."""

from crdtrack.web.app import app_from_environment

app = app_from_environment()
