"""The grammar of image names."""

import re
from dataclasses import dataclass

from crdtrack.model.errors import BadInput

_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_PORT = r":(?P<port>[0-9]{1,5})"
_PART = r"[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*"
_REPOSITORY = re.compile(
    rf"(?P<host>(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9A-Fa-f:]+\])(?:{_PORT})?)"
    rf"/(?P<path>{_PART}(?:/{_PART})*)"
)
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_DOCKER_HUB = "docker.io"


@dataclass(frozen=True)
class RepositoryName:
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

    def prefixes(self) -> list[str]:
        """The whole name, then each namespace above it, then the host."""
        parts = str(self).split("/")
        return ["/".join(parts[:length]) for length in range(len(parts), 0, -1)]

    def endpoint(self) -> "RepositoryName":
        """What to ask, and for what. Only Docker Hub does not answer to its own name."""
        if usual_host(self.host) != _DOCKER_HUB:
            return self
        path = self.path if "/" in self.path else f"library/{self.path}"
        return RepositoryName(f"registry-1.{_DOCKER_HUB}", path)


def usual_host(host: str) -> str:
    """One of the names that a registry goes by."""
    return _DOCKER_HUB if host in (f"index.{_DOCKER_HUB}", f"registry-1.{_DOCKER_HUB}") else host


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
