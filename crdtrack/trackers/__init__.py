"""One adapter for each bug tracker."""
