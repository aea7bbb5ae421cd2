"""Bugzilla, upstream's or Red Hat's. `site` loads python-bugzilla only to connect."""
