"""The Kubernetes versions at which the treatment of a CRD or a custom resource changed.

A check lists the changes that it depends on, and judges by the era alone: the last of those
changes that a version has reached. Versions of one era therefore cannot be judged differently.
"""

from collections.abc import Collection
from functools import lru_cache

from crdtrack.cel.environment import RELEASES
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import V1, V1BETA1

_version = KubernetesVersion.parse
BEGINNING = _version("1.0.0")
REVIEW_VERSIONS = _version("1.14.0")
"""Also brought `nullable`."""
STRUCTURAL_SCHEMAS = _version("1.15.0")
"""Also turned on conversion webhooks, and schemas for single versions."""
PRESERVED_ROOT_UNPUBLISHED = _version("1.15.1")
UNPRUNED_CRD_UNPUBLISHED = _version("1.15.4")
V1_SERVED = _version("1.16.0-beta.1")
"""Also brought list types, and until the next change published almost any schema."""
PUBLISHING_SETTLED = _version("1.16.0-rc.2")
ATOMIC_SET_ITEMS = _version("1.16.4")
MAP_TYPES = _version("1.17.0")
"""Also made the NonStructuralSchema condition number versions instead of naming them."""
CONDITION_PER_VERSION = _version("1.18.0")
LIST_KEYS_REQUIRED = _version("1.18.0")
PRESERVED_ARRAYS_MENDED = _version("1.18.13")
DEPRECATION_WARNINGS = _version("1.19.0")
CONDITION_NEEDS_PRUNING = _version("1.20.0")
REQUIRED_DESPITE_DEFAULT = _version("1.20.0")
"""Until then a default could lack a required field that had a default of its own."""
OWNERS_DEDUPLICATED = _version("1.20.0")
V1BETA1_REMOVED = _version("1.22.0")
KEYS_ALWAYS_CASE_SENSITIVE = _version("1.23.0")
NULL_IN_ENUMS = _version("1.23.0")
ITEMS_NUMBERED = _version("1.24.0")
"""An error in an item of a default has the item's index in its field."""
RULES_READ = _version("1.23.0")
"""The server decodes CEL rules, and then drops them."""
VALIDATION_RULES = _version("1.25.0")
CEL_RELEASES = RELEASES
"""Each compiles or costs rules in its own way."""
EXPLAIN_READS_OPENAPI_V3 = _version("1.27.0")
MESSAGE_EXPRESSIONS = _version("1.27.0")
RULE_REASONS = _version("1.28.0")
"""Also brought `fieldPath`."""
STORED_COSTS_SPARED = _version("1.29.0")
"""An update that keeps a schema is not held to the budget for one rule."""
OPTIONAL_OLD_SELF_READ = _version("1.29.0")
NEW_SCRIPTS = _version("1.29.0")
r"""Built with Go 1.21, whose patterns may name the scripts of Unicode 15, such as `\p{Kawi}`."""
OPTIONAL_OLD_SELF = _version("1.30.0")
SHORT_NAMED_GROUPS = _version("1.30.0")
"""Built with Go 1.22, whose patterns may say `(?<name>...)`."""
CLAUSES_MAY_CLOSE_OBJECTS = _version("1.31.0")
SELECTABLE_FIELDS = _version("1.31.0")
LONG_CLASS_NAMES = _version("1.34.0")
r"""Built with Go 1.25, whose patterns may say `\p{Letter}`."""
EXAMPLES_ARE_STRUCTURE = _version("1.36.0")
NEWEST = _version("1.36")
_NEWEST_WITH_V1BETA1 = _version("1.21")
# A change that reached an older branch first; from and until when a newer branch lacked it; and
# the version that those act like.
_LAGGING = (
    (UNPRUNED_CRD_UNPUBLISHED, _version("1.16.0-alpha.0"), V1_SERVED, PRESERVED_ROOT_UNPUBLISHED),
    (PRESERVED_ARRAYS_MENDED, _version("1.19.0"), _version("1.19.5"), CONDITION_PER_VERSION),
)
NULLABLE = REVIEW_VERSIONS
LIST_TYPES_ENFORCED = _version("1.18.0")
NULLS_PRUNED = _version("1.20.0")
NAME_FORMATS = _version("1.35.0")
"""1.34 knows `k8s-short-name` and `k8s-long-name`, but enforces only what 1.33 did."""
NUMBER_FORMATS = _version("1.36.0")
OBJECT_CHANGES = frozenset(
    {
        NULLABLE,
        STRUCTURAL_SCHEMAS,
        V1_SERVED,
        LIST_TYPES_ENFORCED,
        NULLS_PRUNED,
        VALIDATION_RULES,
        NEW_SCRIPTS,
        SHORT_NAMED_GROUPS,
        LONG_CLASS_NAMES,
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
    ITEMS_NUMBERED,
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


@lru_cache
def era_of(
    kubernetes: KubernetesVersion, changes: Collection[KubernetesVersion]
) -> KubernetesVersion:
    """`changes` must be hashable. A frozenset is quickest, as it keeps its hash."""
    minor = kubernetes.major, kubernetes.minor
    if minor != (V1_SERVED.major, V1_SERVED.minor):
        # Only the prereleases of that one minor are told apart from their release.
        kubernetes = KubernetesVersion(*minor, kubernetes.patch)
    for change, start, end, acts_like in _LAGGING:
        if change in changes and start <= kubernetes < end:
            kubernetes = acts_like
    return max((change for change in changes if change <= kubernetes), default=BEGINNING)


def serves(era: KubernetesVersion, api_version: str) -> bool:
    return {V1: era >= V1_SERVED, V1BETA1: era < V1BETA1_REMOVED}.get(api_version, False)


def newest_serving(api_version: str) -> KubernetesVersion:
    return _NEWEST_WITH_V1BETA1 if api_version == V1BETA1 else NEWEST


def object_era_of(kubernetes: KubernetesVersion) -> KubernetesVersion:
    return era_of(kubernetes, OBJECT_CHANGES)
