"""Names and versions that a bundle chose, which end up in builds' names and in targets."""

import re

from crdtrack.model.errors import BadInput
from crdtrack.sources.errors import quoted

NAME = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,252}"
_VERSION_AT_THE_END = re.compile(r"(?:^|[._-])v?(\d+\.\d+[0-9A-Za-z.+-]{0,100})$", re.ASCII)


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
    """What to call a bundle whose version cannot be read, so that it keeps its place."""
    return version_in(name) or "-".join(re.findall(NAME, name))[:128] or "unnamed"
