"""The Kubernetes versions at which the treatment of a custom resource changed."""

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema import eras

_version = KubernetesVersion.parse

NULLABLE = eras.REVIEW_VERSIONS
LIST_TYPES_ENFORCED = _version("1.18.0")
NULLS_PRUNED = _version("1.20.0")
NAME_FORMATS = _version("1.35.0")
"""1.34 knows `k8s-short-name` and `k8s-long-name`, but enforces only what 1.33 did."""
NUMBER_FORMATS = _version("1.36.0")

CHANGES = (
    NULLABLE,
    eras.STRUCTURAL_SCHEMAS,
    eras.V1_SERVED,
    LIST_TYPES_ENFORCED,
    NULLS_PRUNED,
    eras.VALIDATION_RULES,
    eras.SHORT_NAMED_GROUPS,
    eras.LONG_CLASS_NAMES,
    NAME_FORMATS,
    NUMBER_FORMATS,
)
"""Every change that this package depends on."""


def era_of(kubernetes: KubernetesVersion) -> KubernetesVersion:
    return eras.era_of(kubernetes, CHANGES)
