"""Comparing variants by where they apply, since files split and merge between builds."""

from collections.abc import Collection, Iterable

from crdtrack.model.results import Variant

DEFAULT_FEATURE_SET = "Default"
DEFAULT_PROFILE = "self-managed-high-availability"


def overlap(one: Variant, other: Variant) -> Variant | None:
    """Where both apply, if anywhere."""
    feature_sets = _shared(one.feature_sets, other.feature_sets)
    profiles = _shared(one.profiles, other.profiles)
    return None if feature_sets is None or profiles is None else Variant(feature_sets, profiles)


def cover(variants: Collection[Variant], others: Iterable[Variant]) -> bool:
    rest = [other for other in others if other not in variants]
    return not (rest and uncovered(variants, rest))


def uncovered(variants: Collection[Variant], others: Iterable[Variant]) -> list[Variant]:
    """Where one of `others` applies and none of `variants` does.

    "All" has no closed list. It stands for the default, and for the names that `variants` use.
    """
    if not variants:
        return list(dict.fromkeys(others))
    feature_sets = {DEFAULT_FEATURE_SET}.union(*(variant.feature_sets for variant in variants))
    profiles = {DEFAULT_PROFILE}.union(*(variant.profiles for variant in variants))
    gaps: dict[str, set[str]] = {}
    for other in others:
        for feature_set in other.feature_sets or feature_sets:
            applying = [v for v in variants if not v.feature_sets or feature_set in v.feature_sets]
            lacking = set(other.profiles or profiles).difference(*(v.profiles for v in applying))
            if lacking and all(v.profiles for v in applying):
                gaps.setdefault(feature_set, set()).update(lacking)
    merged: dict[tuple[str, ...], list[str]] = {}
    for feature_set in sorted(gaps):
        merged.setdefault(tuple(sorted(gaps[feature_set])), []).append(feature_set)
    return [Variant(tuple(names), in_profiles) for in_profiles, names in merged.items()]


def _shared(names: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...] | None:
    if not (names and others):
        return names or others
    return tuple(name for name in names if name in others) or None
