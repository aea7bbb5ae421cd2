"""Bugzilla, upstream's or Red Hat's, through python-bugzilla."""

from crdtrack.trackers.bugzilla.tracker import BugzillaTracker

__all__ = ["BugzillaTracker"]
