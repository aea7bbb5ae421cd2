"""Frozen values for the project's vocabulary. Standard library only."""
