"""Keeping the mirror and the links in step with the tracker."""
