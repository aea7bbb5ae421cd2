"""Phrases and commands that verdicts, comments and messages quote."""

import shlex
from collections.abc import Iterable, Sequence

from crdtrack.checks.rules import severities_for
from crdtrack.model.builds import Build
from crdtrack.model.history import (
    COMPATIBILITY,
    EXPECT,
    FIDELITY,
    OBJECTS,
    PRESENCE,
    Change,
    Regression,
    RegressionKind,
    Subject,
)
from crdtrack.model.releases import Release
from crdtrack.model.results import Severity

_NAMES = {
    Change.CRD: "the CRD",
    Change.KUBERNETES: "the Kubernetes version",
    Change.OTHER_CRDS: "the names that CRDs share",
    Change.OBJECTS: "the objects",
}
_COMPARISONS = {
    RegressionKind.PASSED_BEFORE: "it passed in {}",
    RegressionKind.PASSED_IN_PREVIOUS_RELEASE: "it passed in the previous release, in {}",
    RegressionKind.NEW_AFTER_BASELINE: "there was no such schema in {}",
    RegressionKind.ABSENT_FROM_AGAINST: "it does not fail in {}",
    RegressionKind.FIRST_OBJECTS: "no object of it was checked in {}",
    RegressionKind.NEW_FINDING: "it has a finding that {} did not have",
    RegressionKind.REMOVED: "it was still shipped in {}",
}


def name_changes(changes: Sequence[Change]) -> str:
    return " and ".join(_NAMES[change] for change in changes)


def explain_regression(regression: Regression) -> str:
    if regression.spread_to:
        place = regression.spread_to
        return f"after {regression.compared_with} it spread to {place}, which had passed"
    comparison = _COMPARISONS[regression.kind].format(regression.compared_with)
    if not regression.changed:
        return comparison
    return f"{comparison}, and {name_changes(regression.changed)} changed"


def reproduce_command(build: Build, subject: Subject, last_good: Build | None = None) -> str:
    command = ["crdtrack", "check", build.target, "--kubernetes", str(build.kubernetes)]
    if subject.check == PRESENCE:
        # One build cannot show what it lost, but a comparison with an earlier one does.
        compared = ["--check", COMPATIBILITY, "--against", last_good.target] if last_good else []
        return shlex.join([*command, "--crd", subject.crd, *compared])
    command += _subject_options(subject)
    for rule, severity in sorted(severities_for(subject.check, build.severities or {}).items()):
        command += ["--error" if severity is Severity.ERROR else "--warn", rule]
    if subject.check == COMPATIBILITY and build.against:
        command += ["--against", build.against]
    if subject.check == OBJECTS:
        command += (word for each in build.objects or () for word in ("--objects", each))
    if subject.check == FIDELITY and build.declared:
        command += ["--declared", build.declared]
    if not subject.check.startswith(EXPECT):
        return shlex.join(command)
    show = ["crdtrack", "expectation", "show", subject.check.removeprefix(EXPECT)]
    return f"{shlex.join(show)} | {shlex.join([*command, '--expect', '-'])}"


def waive_command(
    release: Release, subject: Subject, reason: str = "TEXT", causes: Iterable[str] = ()
) -> str:
    only = (word for cause in causes for word in ("--cause", cause))
    options = ["--release", str(release), *_subject_options(subject), *only, "--reason", reason]
    return shlex.join(["crdtrack", "waive", *options])


def _subject_options(subject: Subject) -> list[str]:
    return ["--crd", subject.crd, "--check", subject.check]
