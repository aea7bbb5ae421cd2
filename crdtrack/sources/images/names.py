"""Image names, and the mirrors that a repository is really pulled from."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from crdtrack.model.errors import BadInput, Unreachable
from crdtrack.sources.common import quoted

_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_PORT = r":(?P<port>[0-9]{1,5})"
_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(
    rf"(?P<host>(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9A-Fa-f:]+\])(?:{_PORT})?)"
    rf"/(?P<path>{_PART}(?:/{_PART})*)"
)
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
DOCKER_HUB = "docker.io"


class RepositoryName(NamedTuple):
    host: str
    """With its port, if one was given."""
    path: str

    @classmethod
    def parse(cls, text: str) -> "RepositoryName":
        if re.search(r":[^/]*@[^/]*/", text):
            raise BadInput("a repository's name cannot hold a password: use a pull secret")
        match = _REPOSITORY.fullmatch(text.removeprefix("docker://"))
        if not match or not is_host(match["host"]) or not 0 < int(match["port"] or 1) < 65536:
            raise BadInput(
                f"{text!r} is not a repository of the form HOST/REPO, "
                "such as quay.io/openshift-release-dev/ocp-release"
            )
        return cls(match["host"], match["path"])

    def __str__(self) -> str:
        return f"{self.host}/{self.path}"

    def in_full(self) -> "RepositoryName":
        """Docker Hub has several host names, and leaves out its namespace `library`."""
        if usual_host(self.host) != DOCKER_HUB:
            return self
        return RepositoryName(DOCKER_HUB, self.path if "/" in self.path else f"library/{self.path}")

    def prefixes(self) -> list[str]:
        """The whole name as written and in full, then each namespace above it, then the host."""
        parts = str(self.in_full()).split("/")
        in_full = ("/".join(parts[:length]) for length in range(len(parts), 0, -1))
        return list(dict.fromkeys((usual_prefix(str(self)), *in_full)))

    def endpoint(self) -> "RepositoryName":
        """The host and path to send requests to. Only Docker Hub's differ from its name."""
        name = self.in_full()
        return name._replace(host=f"registry-1.{DOCKER_HUB}") if name.host == DOCKER_HUB else name


def usual_host(host: str) -> str:
    """One of the names that a registry goes by."""
    return DOCKER_HUB if host in (f"index.{DOCKER_HUB}", f"registry-1.{DOCKER_HUB}") else host


def usual_prefix(prefix: str) -> str:
    """A host, namespace or repository, under the usual name of its registry."""
    host, slash, path = prefix.partition("/")
    return usual_host(host) + slash + path


def is_prefix(text: str) -> bool:
    """A host, a namespace or a whole repository."""
    try:
        RepositoryName.parse(f"{text}/repository")
    except BadInput:
        return False
    return True


def is_host(text: str) -> bool:
    """As in podman and Docker, a dot or a port tells a registry from the first part of a path."""
    return text == "localhost" or (("." in text or ":" in text) and not text.startswith("."))


def is_tag(text: str) -> bool:
    return bool(_TAG.fullmatch(text))


def is_digest(text: str) -> bool:
    return bool(_DIGEST.fullmatch(text))


def split_image(text: str) -> tuple[str, str | None, str | None]:
    """The name, tag and digest in `NAME[:TAG][@DIGEST]`."""
    name, at, digest = text.rpartition("@")
    if not at or "/" in digest:
        name, at = text, ""
    untagged, colon, tag = name.rpartition(":")
    if not colon or "/" in tag:
        return name, None, digest if at else None
    return untagged, tag, digest if at else None


def parse_mirror(text: str) -> tuple[str, str]:
    """The prefix and its replacement in `FROM=TO`."""
    prefix, _, replacement = map(_tidy, text.partition("="))
    if not (is_prefix(prefix) and is_prefix(replacement)):
        # The text is not repeated: a wrong one is the likeliest to hold a password.
        raise BadInput(
            "a mirror is FROM=TO, each a HOST or HOST/PATH with no scheme or tag, "
            "such as quay.io/openshift-release-dev=mirror.example.com:5000/ocp"
        )
    return prefix, replacement


def mirror_of(name: RepositoryName, mirrors: Iterable[tuple[str, str]]) -> RepositoryName | None:
    """By the longest prefix that ends where a part of the name does; of equals, the first."""
    replacements = {
        usual_prefix(_tidy(prefix).lower()): _tidy(to) for prefix, to in reversed(tuple(mirrors))
    }
    if not all(map(is_prefix, replacements)):
        # It could never match, and the origin would silently be asked instead.
        raise Unreachable("what a mirror replaces must be HOST or HOST/PATH, with no scheme or tag")
    whole = name.prefixes()[0]
    for prefix in name.prefixes():
        if (replacement := replacements.get(prefix.lower())) is not None:
            rest = "" if prefix == whole else str(name.in_full()).removeprefix(prefix)
            try:
                return RepositoryName.parse(replacement + rest)
            except BadInput:
                # The settings can be mended, so this error is temporary.
                cause = (
                    f"the mirror for {quoted(prefix)} does not give a name of the form HOST/REPO"
                )
                raise Unreachable(cause) from None
    return None


def _tidy(prefix: str) -> str:
    return prefix.strip().removeprefix("docker://").rstrip("/")
