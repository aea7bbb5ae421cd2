"""Queries on mirrored bugs and their links."""
