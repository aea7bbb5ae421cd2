"""Phrases that verdicts, comments and messages share."""

from collections.abc import Sequence

from crdtrack.model.history import Change, Regression, RegressionKind

_NAMES = {
    Change.CRD: "the CRD",
    Change.KUBERNETES: "the Kubernetes version",
    Change.OTHER_CRDS: "the names that CRDs share",
}
_COMPARISONS = {
    RegressionKind.PASSED_BEFORE: "it passed in {}",
    RegressionKind.PASSED_IN_PREVIOUS_RELEASE: "it passed in the previous release, in {}",
    RegressionKind.NEW_AFTER_BASELINE: "there was no such schema in {}",
    RegressionKind.ABSENT_FROM_AGAINST: "it does not fail in {}",
    RegressionKind.NEW_FINDING: "it has a finding that {} did not have",
    RegressionKind.REMOVED: "it was still shipped in {}",
}


def name_changes(changes: Sequence[Change]) -> str:
    return " and ".join(_NAMES[change] for change in changes)


def explain_regression(regression: Regression) -> str:
    comparison = _COMPARISONS[regression.kind].format(regression.compared_with)
    if not regression.changed:
        return comparison
    return f"{comparison}, and {name_changes(regression.changed)} changed"
