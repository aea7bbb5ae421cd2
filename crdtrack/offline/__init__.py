"""Checking a target with no config and no database."""
