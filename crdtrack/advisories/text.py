"""A readiness report as plain text and as Markdown, from its view alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crdtrack.advisories.policy.values import BugStanding, CitedFinding, Party, Reason, term
from crdtrack.advisories.views import AdvisoryBugView, AdvisoryView, ReadinessView, WaiverView
from crdtrack.model.causes import harmed
from crdtrack.model.text import count, markdown_code, markdown_text, one_line

_PARTIES = {
    Party.DEVELOPER: "a developer",
    Party.QE: "QE",
    Party.RELEASE_LEAD: "the release lead",
    Party.ADMIN: "an admin of crdtrack",
}
_STANDINGS = {
    BugStanding.VERIFIED_BY_CRDTRACK: "verified by crdtrack",
    BugStanding.VERIFIED_BY_PERSON: "verified by a person",
    BugStanding.SECURITY_FLAW: "security flaw, excepted",
    BugStanding.NOT_VERIFIED: "not verified",
}


class _Line(NamedTuple):
    text: str
    command: str | None = None
    details: Sequence["_Line"] = ()


def as_text(view: ReadinessView) -> str:
    lines = [_headline(view), *map(one_line, _facts(view))]
    for title, items in _sections(view):
        lines += ["", f"{title}:"]
        for item in items:
            lines.append(f"  {one_line(item.text)}")
            lines += ["    " + one_line(f"{d.text} {d.command or ''}") for d in item.details]
    return "\n".join(lines)


def as_markdown(view: ReadinessView) -> str:
    lines = [f"# {markdown_text(_headline(view))}"]
    for fact in _facts(view):
        lines += ["", markdown_text(fact)]
    for title, items in _sections(view):
        lines += ["", f"## {title}", ""]
        for item in items:
            lines.append(f"- {markdown_text(item.text)}")
            lines += [f"  - {markdown_text(d.text)}{_code(d.command)}" for d in item.details]
    return "\n".join(lines)


def describe_advisory(advisory: AdvisoryView) -> str:
    limit = f" ({', '.join(advisory.operators)} only)" if advisory.operators else ""
    return f"{advisory.product}/{advisory.release}{limit}, {count(len(advisory.bugs), 'bug')}"


def describe_shared(advisory: AdvisoryView) -> list[str]:
    return [f"Bug {each.bug} is also in {each.advisory}." for each in advisory.shared]


def describe_waiver(waiver: WaiverView) -> str:
    terms = f"by {waiver.author} {term(waiver.expires_at, waiver.check)}"
    return one_line(f"{waiver.check} on {waiver.crd}, {terms}: {waiver.reason}")


def _headline(view: ReadinessView) -> str:
    name, answer = view.advisory.name, view.readiness.upper()
    if view.is_record:
        return f"{name} shipped on {view.advisory.shipped_at:%Y-%m-%d}, and was {answer}"
    return f"{name} is {answer}"


def _facts(view: ReadinessView) -> Iterator[str]:
    pinned = " (pinned)" if view.build and view.build == view.advisory.pinned else ""
    yield f"{describe_advisory(view.advisory)}, candidate {view.build or 'none'}{pinned}"
    if view.digest:
        yield f"Digest {view.digest}"
    if view.mirrored_at:
        yield f"Bugs as {view.tracker} had them on {view.mirrored_at:%Y-%m-%d at %H:%M} UTC"
    yield from describe_shared(view.advisory)


def _sections(view: ReadinessView) -> list[tuple[str, list[_Line]]]:
    told: set[str | None] = set()
    sections = {
        "Blocked by": [_reason(r, told) for r in view.reasons if r.effect == "blocked"],
        "Unknown because": [_reason(r, told) for r in view.reasons if r.effect != "blocked"],
        "Bugs": [_bug(bug) for bug in view.bugs],
        "Waived": [
            _Line(f"Waiver {each.id or 'in a file'}: {describe_waiver(each)}")
            for each in view.waived
        ],
        "Old failures, which do not block": [
            _Line(f"{each.check} on {each.crd}") for each in view.old_failures
        ],
        "Verified, and in no advisory": [
            _Line(f"Bug {bug.id} ({bug.component}): {bug.summary}") for bug in view.unattached
        ],
    }
    return [(title, items) for title, items in sections.items() if items]


def _reason(reason: Reason, told: set[str | None]) -> _Line:
    """A change that several CRDs share is spelled out once. `told` has those that were."""
    cited = reason.evidence.findings
    details = [_finding(each, is_told=each.cause in told) for each in cited]
    told.update(each.cause for each in cited if each.harm and not each.object)
    if (more := reason.evidence.findings_count - sum(each.count for each in cited)) > 0:
        details.append(_Line(f"And {count(more, 'more finding')}."))
    contact = f" ({reason.contact})" if reason.contact else ""
    details.append(_Line(f"Who: {_PARTIES[reason.who]}{contact}"))
    words, command = reason.step
    details.append(_Line(f"Next: {words}{':' if command else ''}", command))
    if reason.reproduce:
        details.append(_Line("Reproduce:", reason.reproduce))
    return _Line(reason.message, details=details)


def _bug(bug: AdvisoryBugView) -> _Line:
    stands = _STANDINGS.get(bug.standing, bug.standing.value)
    if bug.standing is BugStanding.VERIFIED_BY_PERSON and not bug.checks:
        stands += ", with no check"
    if word := bug.attestation:
        until = f"{word.expires_at:%Y-%m-%d}"
        return _Line(f"Bug {bug.id}, attested by {word.author} until {until}: {word.reason}")
    if bug.status is None:
        return _Line(f"Bug {bug.id}, {stands}")
    return _Line(f"Bug {bug.id}, {bug.status}, {stands}: {bug.summary}")


def _code(command: str | None) -> str:
    return f" {markdown_code(command)}" if command else ""


def _finding(finding: CitedFinding, *, is_told: bool) -> _Line:
    what = count(finding.count, "finding") if finding.count > 1 else "Finding"
    cause = f" of cause {finding.cause}" if finding.count > 1 or finding.harm else ""
    place = " ".join(filter(None, (finding.object, finding.path)))
    at = f"{', the first' * (finding.count > 1)} at {place}" if place else ""
    if is_told:
        return _Line(f"{what}{cause}{at}, as above.")
    harm = f" It harms {harmed(finding.harm, finding.object)}." if finding.harm else ""
    return _Line(f"{what}{cause}{at}: {finding.message}{harm}")
