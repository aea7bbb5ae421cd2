"""OLM's labels and file names, a bundle's name and version, and what follows a TARGET's `#`."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from crdtrack.model.errors import BadInput
from crdtrack.model.manifests import ManifestFile
from crdtrack.model.text import as_utf8
from crdtrack.sources.common import quoted

BUNDLE_PREFIX = "operators.operatorframework.io.bundle."
PACKAGE_LABEL = f"{BUNDLE_PREFIX}package.v1"
CATALOG_LABEL = "operators.operatorframework.io.index.configs.v1"
SQLITE_LABEL = "operators.operatorframework.io.index.database.v1"
PACKAGE_SCHEMA = "olm.package"
SQLITE_MARK = b"SQLite format 3\0"
MANIFESTS_FOLDER = "manifests"
METADATA_FOLDER = "metadata"
CSV_KIND = "ClusterServiceVersion"
_CSV_KIND_AS_A_VALUE = rb"""kind["']?\s*:\s*["']?ClusterServiceVersion\b"""
NAME = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,252}"
_VERSION_AT_THE_END = re.compile(r"(?:^|[._-])v?(\d+\.\d+[0-9A-Za-z.+-]{0,100})$", re.ASCII)
_CHOICE = re.compile(rf"({NAME})(?::([^@]+)|@({NAME}))?")


def may_be_catalog(data: bytes) -> bool:
    """A quick test, which parses nothing."""
    return data.startswith(SQLITE_MARK) or PACKAGE_SCHEMA.encode() in as_utf8(data)


def may_hold_csv(file: ManifestFile) -> bool:
    if f"{CSV_KIND.lower()}." in file.path.rpartition("/")[2].lower():
        return True
    data = as_utf8(file.data)
    return CSV_KIND.encode() in data and bool(re.search(_CSV_KIND_AS_A_VALUE, data))


def may_mark_a_bundle(file: ManifestFile) -> bool:
    """A tree with no such file has no bundle."""
    is_declaration = f"{METADATA_FOLDER}/" in file.path or "package." in file.path.lower()
    return is_declaration or may_hold_csv(file)


def is_of_olm(labels: Iterable[str]) -> bool:
    return any(label.startswith((BUNDLE_PREFIX, CATALOG_LABEL, SQLITE_LABEL)) for label in labels)


def checked(value: object, subject: str) -> str:
    if value is None or value == "":
        raise BadInput(f"{subject} is missing")
    if not isinstance(value, str):
        raise BadInput(f"{subject} is not a string; quote it")
    if not re.fullmatch(NAME, value):
        raise BadInput(f"{subject} cannot be {quoted(value)}")
    return value


def with_release(version: str, release: object) -> str:
    """A rebuild of a version states a `release` beside it, as text or as a number."""
    if release is None or release == "":
        return version
    text = str(release) if type(release) in (int, float) else release
    return f"{version}+{checked(text, 'its release')}"


def version_in(name: str) -> str | None:
    """`0.9.2` of `etcdoperator.v0.9.2`."""
    match = _VERSION_AT_THE_END.search(name)
    return match[1] if match else None


def without_version(name: str) -> str:
    return _VERSION_AT_THE_END.sub("", name) or name


def guessed_version(name: str) -> str:
    """What to call a bundle whose version cannot be read, so that it still sorts in order."""
    return version_in(name) or "-".join(re.findall(NAME, name))[:128] or "unnamed"


class Choice(NamedTuple):
    package: str
    channel: str | None = None
    version: str | None = None


def parse_choices(text: str) -> list[Choice]:
    choices = []
    for item in text.split(","):
        match = _CHOICE.fullmatch(item.strip())
        if not match:
            raise BadInput("after # write PACKAGE, PACKAGE:CHANNEL or PACKAGE@VERSION, with commas")
        choices.append(Choice(*match.groups()))
    return choices
