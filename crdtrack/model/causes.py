"""Which findings are one change, and which of them a reader should see first."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from crdtrack.model.results import Finding, Harm, Judgement, Severity
from crdtrack.model.text import count, listing

HARMS = {
    Harm.UPGRADE: "the upgrade",
    Harm.STORED_DATA: "stored data",
    Harm.EDITS: "edits of existing objects",
    Harm.NEW_OBJECTS: "only new objects",
}
"""Each completes "It harms ...". The worst comes first."""
_RANKS = {harm: rank for rank, harm in enumerate([*HARMS, None])}


def cause_of(rule: str, *facts: object) -> str:
    """Such as `enum-narrowed-5d41402a`. The facts are JSON values that tell one change from others.

    Waivers name causes, so a change to any caller's facts makes waivers lapse.
    """
    digest = zlib.crc32(json.dumps([rule, *facts], sort_keys=True).encode())
    return f"{rule.partition(':')[0]}-{digest:08x}"


def with_causes(findings: Iterable[Finding], crd: str) -> tuple[Finding, ...]:
    """Where the check named none, fields of one name that get one message share a cause."""

    def named(finding: Finding) -> Finding:
        name = finding.path.rpartition(".")[2]
        words = finding.message.replace(finding.path, name)
        facts = (name, words) if name else (crd, words)
        return replace(finding, cause=cause_of(finding.rule, *facts))

    return tuple(finding if finding.cause else named(finding) for finding in findings)


def judgement_with_causes(judgement: Judgement, crd: str) -> Judgement:
    if all(finding.cause for finding in judgement.findings):
        return judgement
    return replace(judgement, findings=with_causes(judgement.findings, crd))


def urgency(finding: Finding) -> tuple[bool, int, bool]:
    """Sorts proven harm first, to objects that exist, and the rest by what it could harm."""
    is_warning = finding.severity is Severity.WARNING
    hits_an_object = finding.object is not None and not is_warning
    return not hits_an_object, _RANKS[finding.harm], is_warning


def greatest_urgency(findings: Iterable[Finding]) -> tuple[bool, int, bool]:
    """Sorts failures as `urgency` sorts findings."""
    return min(map(urgency, findings), default=(True, _RANKS[None], True))


def gravity(findings: Iterable[Finding]) -> int:
    """`greatest_urgency` as a number that can be stored: 0 for no known harm, and up from there."""
    spares_objects, rank, _ = greatest_urgency(findings)
    return (0 if spares_objects else len(_RANKS)) + _RANKS[None] - rank


def is_prominent(finding: Finding) -> bool:
    """An error, or a warning too grave to be left to `--verbose`, such as a new default."""
    return finding.severity is Severity.ERROR or finding.harm in (Harm.UPGRADE, Harm.STORED_DATA)


def harmed(harm: Harm, obj: str | None) -> str:
    """Completes "It harms ...". An object that a finding names is no new one."""
    return "creating it, not editing it" if obj and harm is Harm.NEW_OBJECTS else HARMS[harm]


def statement(finding: Finding) -> str:
    is_named = finding.message.startswith((f"{finding.path} ", f"{finding.path}[]"))
    parts = finding.object, "" if is_named else finding.path, finding.message
    return ": ".join(filter(None, parts))


class Cause(NamedTuple):
    """Findings that are one change, the most urgent first."""

    findings: tuple[Finding, ...]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def others(self) -> list[str]:
        """The objects, or else the paths, that it has beside those of `first`."""
        return list(dict.fromkeys(each.object or each.path for each in self.findings))[1:]

    @property
    def remark(self) -> str:
        """Empty for a lone fault of the CRD itself, since its finding says all."""
        if len(self.findings) == 1 and not self.first.harm:
            return ""
        return self.summary

    @property
    def summary(self) -> str:
        """Such as "38 findings of cause X; harms stored data"."""
        first = self.first
        cause = f" of cause {first.cause}" if first.cause else ""
        also = f", also in {listing(self.others)}" if first.object and self.others else ""
        harm = f"; harms {harmed(first.harm, first.object)}" if first.harm else ""
        return f"{count(len(self.findings), 'finding')}{cause}{also}{harm}"

    def in_brief(self) -> dict[str, Any]:
        """What webhooks and advisories cite of it."""
        keys = ("rule", "path", "message", "object", "cause", "harm")
        return {key: getattr(self.first, key) for key in keys} | {"count": len(self.findings)}


def by_cause(findings: Iterable[Finding]) -> list[Cause]:
    """The most urgent first. Findings in verdicts that an older release stored have no cause."""
    groups: dict[tuple[str, Severity], list[Finding]] = {}
    for finding in sorted(findings, key=urgency):
        groups.setdefault((finding.cause or finding.message, finding.severity), []).append(finding)
    return [Cause(tuple(group)) for group in groups.values()]
