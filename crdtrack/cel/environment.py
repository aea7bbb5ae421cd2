"""Which server compiles an expression, and which of its libraries the expression may use."""

from typing import NamedTuple

from crdtrack.model.kubernetes import KubernetesVersion

FIRST_MINOR = 25
"""CEL is on by default from Kubernetes 1.25."""
LAST_MINOR = 38
"""The last Kubernetes that is known to compile otherwise than the one before it."""
_RESULTS_SIZED = {26: 9, 27: 6, 28: 2}

RELEASES = (
    *(KubernetesVersion(1, minor, 0) for minor in range(FIRST_MINOR, LAST_MINOR + 1)),
    *(KubernetesVersion(1, minor, patch) for minor, patch in _RESULTS_SIZED.items()),
    KubernetesVersion(1, 29, 1),
    KubernetesVersion(1, 32, 4),  # Mends `containsCIDR`.
)
"""Each one that compiles or runs rules otherwise than the release before it."""


class Environment(NamedTuple):
    """`server` and `libraries` are minors of Kubernetes 1."""

    server: int
    libraries: int
    sizes_results: bool = True
    """Early servers know no size for what functions such as `trim` give."""
    presence_costs: bool = False
    """For a while, `has` was estimated to cost 1."""


def for_new_rules(kubernetes: KubernetesVersion) -> Environment:
    """A server holds each library back for one release, so that a cluster can be rolled back."""
    stored = for_stored_rules(kubernetes)
    return stored._replace(
        libraries=stored.server - 1,
        presence_costs=stored.server == 28 or (stored.server, kubernetes.patch) == (29, 0),
    )


def for_stored_rules(kubernetes: KubernetesVersion) -> Environment:
    server = _minor(kubernetes)
    is_early = kubernetes.patch is not None and kubernetes.patch < _RESULTS_SIZED.get(server, 0)
    return Environment(server, server, server > FIRST_MINOR and not is_early, server == 28)


def _minor(kubernetes: KubernetesVersion) -> int:
    return min(kubernetes.minor, LAST_MINOR) if kubernetes.major == 1 else LAST_MINOR
