"""The marks that OLM's images and files are known by. A bundle repeats its labels in a file."""

from collections.abc import Iterable

BUNDLE_PREFIX = "operators.operatorframework.io.bundle."
PACKAGE_LABEL = f"{BUNDLE_PREFIX}package.v1"
CATALOG_LABEL = "operators.operatorframework.io.index.configs.v1"
SQLITE_LABEL = "operators.operatorframework.io.index.database.v1"
PACKAGE_SCHEMA = "olm.package"
SQLITE_MARK = b"SQLite format 3\0"

MANIFESTS_FOLDER = "manifests"
METADATA_FOLDER = "metadata"


def may_be_catalog(data: bytes) -> bool:
    """Cheaply. The second spelling is UTF-16's, in either byte order."""
    spellings = (PACKAGE_SCHEMA.encode(), "\0".join(PACKAGE_SCHEMA).encode())
    return data.startswith(SQLITE_MARK) or any(each in data for each in spellings)


def is_of_olm(labels: Iterable[str]) -> bool:
    return any(label.startswith((BUNDLE_PREFIX, CATALOG_LABEL, SQLITE_LABEL)) for label in labels)
