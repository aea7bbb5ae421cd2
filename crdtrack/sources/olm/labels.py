"""The labels that tell OLM's images apart. A bundle repeats its own as annotations."""

BUNDLE_PREFIX = "operators.operatorframework.io.bundle."
PACKAGE_LABEL = f"{BUNDLE_PREFIX}package.v1"
CATALOG_LABEL = "operators.operatorframework.io.index.configs.v1"
SQLITE_LABEL = "operators.operatorframework.io.index.database.v1"

MANIFESTS_FOLDER = "manifests"
METADATA_FOLDER = "metadata"
