"""Bugzilla, upstream's or Red Hat's, through python-bugzilla."""

from crdtrack.tracker.bugzilla.tracker import BugzillaTracker

__all__ = ["BugzillaTracker"]
