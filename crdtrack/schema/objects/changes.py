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

CHANGES = frozenset(
    {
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
    }
)
"""Every change to which values a schema takes, CEL aside."""

ERRORS_REWORDED = _version("1.20.0")
"""Until then an error quoted the bound, or nothing, in place of the value."""
KINDS_OF_ERRORS = _version("1.24.0")
"""Brought `Too long` and `Too many`."""
STATUS_LISTS_CHECKED = _version("1.26.0")
STATUS_VALIDATED_ALONE = _version("1.28.0")
"""Also made validation go on inside an object with too many or too few fields."""
ENUMS_BLOCK_RULES = _version("1.29.0")
RATCHETING = _version("1.30.0")
STATUS_IN_PATHS = _version("1.31.0")
LENGTHS_IN_BYTES = _version("1.32.0")
STATUS_RATCHETING = _version("1.33.0")
VALUES_AS_JSON = _version("1.34.0")
"""Also brought `1 item` for `1 items`, and a shorter `Required value`."""

OF_WRITES = (
    ERRORS_REWORDED,
    eras.ITEMS_NUMBERED,
    KINDS_OF_ERRORS,
    STATUS_LISTS_CHECKED,
    STATUS_VALIDATED_ALONE,
    ENUMS_BLOCK_RULES,
    RATCHETING,
    STATUS_IN_PATHS,
    LENGTHS_IN_BYTES,
    STATUS_RATCHETING,
    VALUES_AS_JSON,
)
"""The further changes to updates, and to the wording of errors."""


def era_of(kubernetes: KubernetesVersion) -> KubernetesVersion:
    return eras.era_of(kubernetes, CHANGES)
