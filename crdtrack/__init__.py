"""Checks CRDs in release images, verifies their bugs and reports errata readiness."""

__version__ = "0.2.0"
