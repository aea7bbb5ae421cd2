"""Clusters as builds: live or saved, both become a `Snapshot`, and the rest is pure."""
