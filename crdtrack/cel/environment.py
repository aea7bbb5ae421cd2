"""Which server compiles an expression, and which of its libraries the expression may use."""

from typing import NamedTuple

from crdtrack.model.kubernetes import KubernetesVersion

FIRST_MINOR = 25
"""CEL is on by default from Kubernetes 1.25."""
LAST_MINOR = 38
"""The last Kubernetes that is known to compile otherwise than the one before it."""


class Environment(NamedTuple):
    """Both are minors of Kubernetes 1."""

    server: int
    libraries: int


def for_new_rules(kubernetes: KubernetesVersion) -> Environment:
    """A server holds each library back for one release, so that a cluster can be rolled back."""
    server = _minor(kubernetes)
    return Environment(server, server - 1)


def for_stored_rules(kubernetes: KubernetesVersion) -> Environment:
    server = _minor(kubernetes)
    return Environment(server, server)


def _minor(kubernetes: KubernetesVersion) -> int:
    return min(kubernetes.minor, LAST_MINOR) if kubernetes.major == 1 else LAST_MINOR
