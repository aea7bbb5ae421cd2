"""Operator bundles, package manifests and file-based catalogs, as OLM reads them."""
