"""The list of every rule, and giving one another severity with `--error` and `--warn`."""

from collections.abc import Collection, Mapping
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crdtrack.checks.base import Check
from crdtrack.model.errors import BadInput
from crdtrack.model.history import PRESENCE
from crdtrack.model.results import Severity, regraded
from crdtrack.model.text import did_you_mean


class Effect(StrEnum):
    """What a finding of a rule usually does to its result."""

    FAIL = "fail"
    WARNING = "warning"
    ERROR = "error"
    SKIP = "skip"
    SAFE = "safe"
    """A change that only `diff` lists."""


class Rule(NamedTuple):
    check: str
    name: str
    effect: Effect
    summary: str


@cache
def rules_by_check() -> Mapping[str, Mapping[str, Rule]]:
    """Read on first use, since most runs never ask."""
    import tomllib

    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    # The server refuses most CRDs that are not structural, and names the same violations.
    listed["admission"]["fail"] = listed["structural"]["fail"] | listed["admission"]["fail"]
    return {
        check: {
            name: Rule(check, name, Effect(effect), summary)
            for effect, summaries in effects.items()
            for name, summary in sorted(summaries.items())
        }
        for check, effects in listed.items()
    }


def all_rules() -> list[Rule]:
    return [rule for rules in rules_by_check().values() for rule in rules.values()]


def rules_of(check: str) -> Mapping[str, Rule]:
    """Every `expect:NAME` has the rules of `expect`."""
    return rules_by_check().get(check.partition(":")[0], {})


def severities_of(errors: Collection[str], warnings: Collection[str]) -> dict[str, Severity]:
    """A misspelt rule is refused, or what was meant to fail would go on passing."""
    for rule in (*errors, *warnings):
        if rule not in _adjustable():
            hint = did_you_mean(rule, sorted(_adjustable())) or "; see `crdtrack rules`"
            raise BadInput(f"there is no rule {rule[:60]!r} whose severity can be set{hint}")
        if rule in errors and rule in warnings:
            raise BadInput(f"the rule {rule} cannot be both an error and a warning")
    return dict.fromkeys(errors, Severity.ERROR) | dict.fromkeys(warnings, Severity.WARNING)


def with_severities(check: Check, severities: Mapping[str, Severity]) -> Check:
    """They count among its settings, so results from before they changed are not comparable."""
    own = severities_for(check.name, severities)
    if not own:
        return check
    stated = (f"{rule}={severity}" for rule, severity in sorted(own.items()))
    return check._replace(
        judge=lambda given: regraded(check.judge(given), own),
        settings=" ".join([check.settings, *stated]),
    )


def severities_for(check: str, severities: Mapping[str, str]) -> dict[str, Severity]:
    return {
        name: Severity(severity)
        for name, severity in severities.items()
        if name in rules_of(check) and _is_adjustable(rules_of(check)[name])
    }


def _is_adjustable(rule: Rule) -> bool:
    """A lost CRD is worked out from a stream's history, and only a waiver accepts it."""
    return rule.effect in (Effect.FAIL, Effect.WARNING) and rule.check != PRESENCE


@cache
def _adjustable() -> frozenset[str]:
    return frozenset(rule.name for rule in all_rules() if _is_adjustable(rule))
