"""A small client for the pull side of the registry API. Only this package knows requests."""
