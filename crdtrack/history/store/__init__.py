"""Queries on streams, builds, results and failures."""
