"""The bug tracker."""
