"""Whether some variants apply wherever others did. Files split and merge between builds."""

from collections.abc import Collection, Iterable
from itertools import product

from crdtrack.model.results import Variant

_DEFAULT_FEATURE_SET = "Default"
_DEFAULT_PROFILE = "self-managed-high-availability"


def cover(variants: Collection[Variant], others: Iterable[Variant]) -> bool:
    """Does every (feature set, profile) of `others` get one of `variants`?

    "All" has no closed list, so a file for all is taken to be covered when the default is, in
    every combination with the names that `variants` use.
    """
    feature_sets = {_DEFAULT_FEATURE_SET}.union(*(variant.feature_sets for variant in variants))
    profiles = {_DEFAULT_PROFILE}.union(*(variant.profiles for variant in variants))
    return all(
        any(_applies(variant, feature_set, profile) for variant in variants)
        for other in others
        for feature_set, profile in product(
            other.feature_sets or feature_sets, other.profiles or profiles
        )
    )


def _applies(variant: Variant, feature_set: str, profile: str) -> bool:
    return (not variant.feature_sets or feature_set in variant.feature_sets) and (
        not variant.profiles or profile in variant.profiles
    )
