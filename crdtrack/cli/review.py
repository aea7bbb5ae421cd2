"""What `check` and `diff` found, for CI: a pull request's comment in Markdown, SARIF and JUnit."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crdtrack import __version__
from crdtrack.checks.rules import rules_of
from crdtrack.cli.check_report import (
    Placed,
    acceptance,
    by_cause,
    describe,
    extent,
    place_of,
    subject,
    to_report,
)
from crdtrack.model.causes import HARMS, cause_of, statement, urgency
from crdtrack.model.results import Outcome, Severity
from crdtrack.model.text import count, markdown_code, markdown_text, one_line
from crdtrack.offline.results import Result

_COMMENT_LENGTH = 60_000
"""GitHub refuses a comment of over 65,536 characters."""
_MESSAGE_LENGTH = 2000
_PLACES_SHOWN = 10
# GitHub links a mention or a reference even if it is escaped, but never inside code.
_AS_CODE = re.compile(r"`([^`]+)`|((?<!\w)@\w[\w/-]*|#\d+)")
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_MOST_ANNOTATIONS = 25_000
"""GitHub refuses a run with more."""
_ELEMENTS = {Outcome.FAIL: "failure", Outcome.ERROR: "error", Outcome.SKIP: "skipped"}


class Review(NamedTuple):
    results: Sequence[Result]
    summary: str
    problems: Sequence[str]
    """What could not be read or compared."""
    notes: Sequence[str]
    compatible: Sequence[str] = ()
    """A line for each change that does no harm."""

    def render(self, output: str) -> str:
        return _as_markdown(self) if output == "markdown" else json.dumps(_sarif(self), indent=2)


def _as_markdown(review: Review) -> str:
    parts = list(_parts(review))
    ends = accumulate(len(part) + 2 for part in parts)
    kept = [part for part, end in zip(parts, ends, strict=True) if end <= _COMMENT_LENGTH]
    if len(kept) < len(parts):
        kept.append("The rest does not fit in a comment. `--format json` has everything.")
    return "\n\n".join(kept)


def _parts(review: Review) -> Iterator[str]:
    """Headings, paragraphs and items of lists, the most urgent first."""
    yield f"## crdtrack: {_verdict(review)}"
    if review.summary:
        yield _prose(review.summary)
    yield from _section("Could not be read", review.problems)
    for title, groups in groupby(by_cause(to_report(review.results)), key=_title):
        yield f"### {title}"
        yield from map(_item, groups)
    waived = [(result, finding) for result in review.results for finding in result.waivers]
    accepted = [
        f"{subject(result)}: `{finding.cause}`, {count(1 + len(others), 'finding')}, "
        + acceptance(result, finding)
        for (result, finding), *others in by_cause(waived)
    ]
    yield from _section("Waived", accepted)
    yield from _section("Compatible", review.compatible)
    yield from _section("Notes", review.notes)


def _verdict(review: Review) -> str:
    outcomes = {result.outcome for result in review.results}
    if Outcome.FAIL in outcomes:
        return "failed"
    return "could not tell" if review.problems or Outcome.ERROR in outcomes else "passed"


def _section(title: str, lines: Sequence[str]) -> Iterator[str]:
    if lines:
        yield f"### {title}"
        yield from (f"- {_prose(line)}" for line in lines)


def _title(group: list[Placed]) -> str:
    finding = group[0][1]
    if finding.object and finding.harm and finding.severity is Severity.ERROR:
        return "Harms objects that exist"
    return f"Harms {HARMS[finding.harm]}" if finding.harm else "Other findings"


def _item(group: list[Placed]) -> str:
    result, finding = group[0]
    outcome = result.judgement.outcome
    label = {Outcome.SKIP: "skipped", Outcome.ERROR: "not judged"}.get(outcome, finding.severity)
    where = " ".join(map(markdown_code, filter(None, (finding.object, finding.path))))
    head = f"**{label.capitalize()}** in {markdown_code(subject(result))} {where}".rstrip()
    lines = [f"- {head}: {_prose(finding.message)} ({markdown_code(finding.rule)})"]
    if remark := extent(group):
        lines.append(f"  - {_prose(remark)}")
    places = dict.fromkeys(place_of(*placed) for placed in group[:_PLACES_SHOWN])
    more = f" and {len(group) - _PLACES_SHOWN} more" if len(group) > _PLACES_SHOWN else ""
    return "\n".join([*lines, f"  - {', '.join(map(markdown_code, places))}{more}"])


def _prose(text: str) -> str:
    """What is in backticks becomes code, and all else stays text, even at the start of a line."""
    text = one_line(text)[:_MESSAGE_LENGTH]
    written, start = "", 0
    for found in _AS_CODE.finditer(text):
        # Two spans that touch would be read as one.
        between = text[start : found.start()] or " " * bool(start)
        written += _spaced(between) + markdown_code(found[1] or found[2])
        start = found.end()
    return re.sub(r"^(\d*)([-+]|(?<=\d)[.)])", r"\1\\\2", written + _spaced(text[start:]))


def _spaced(text: str) -> str:
    return " ".join(map(markdown_text, text.split(" ")))


def _sarif(review: Review) -> dict[str, Any]:
    """Accepted findings are left out, since GitHub would show them even if marked suppressed."""
    found = [
        (result, finding)
        for result in review.results
        for finding in result.judgement.findings
        if result.judgement.outcome is not Outcome.SKIP and not result.accepts(finding)
    ]
    # Each place of a cause gets an annotation, and all objects that are hit there share it.
    groups: list[list[Placed]] = []
    for group in by_cause(found):
        places: dict[object, list[Placed]] = {}
        for result, finding in group:
            key = result.file, subject(result), finding.path, finding.message
            places.setdefault(key, []).append((result, finding))
        groups += places.values()
    checks = {finding.rule: result.check for result, finding in reversed(found)}
    remarks = [*(("error", t) for t in review.problems), *(("note", t) for t in review.notes)]
    is_judged = all(result.outcome is not Outcome.ERROR for result in review.results)
    root = next(
        (path for path in (Path.cwd(), *Path.cwd().parents) if (path / ".git").exists()), Path.cwd()
    )
    run = {
        "tool": {
            "driver": {
                "name": "crdtrack",
                "version": __version__,
                "rules": [_rule(*each) for each in sorted(checks.items())],
            }
        },
        "invocations": [
            {
                "executionSuccessful": is_judged and not review.problems,
                "toolExecutionNotifications": [
                    {"level": level, "message": _message(text)} for level, text in remarks
                ],
            }
        ],
        "results": [_annotation(group, root) for group in groups[:_MOST_ANNOTATIONS]],
    }
    return {"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(rule: str, check: str | None) -> dict[str, Any]:
    known = rules_of(check or "").get(rule) or rules_of("read").get(rule)
    return {
        "id": rule,
        "shortDescription": {"text": rule.replace("-", " ").capitalize()},
        "fullDescription": _message(known.summary if known else rule),
        "help": {"text": "Mend it as the message says, or accept it with a waiver of its cause."},
    }


def _annotation(group: list[Placed], root: Path) -> dict[str, Any]:
    result, finding = group[0]
    remark = extent(group) if finding.object else ""
    place = {
        "artifactLocation": {"uri": _uri(result.file, root)},
        # GitHub shows nothing without a line, and a CRD that is gone has none.
        "region": {"startLine": result.line_of(finding) or 1},
    }
    fingerprint = cause_of(finding.rule, subject(result), finding.path, finding.cause)
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _message(f"{subject(result)}: {statement(finding)} {remark}"),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"finding/v1": fingerprint},
        "properties": {
            "crd": result.crd,
            "check": result.check,
            "cause": finding.cause,
            "harm": finding.harm,
        },
    }


def _message(text: str) -> dict[str, str]:
    """SARIF takes `{0}` for a placeholder, and `[text](target)` for a link."""
    text = re.sub("[{}]", r"\g<0>\g<0>", one_line(text))
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", text) if "](" in text else text}


def _uri(file: str, root: Path) -> str:
    """GitHub finds a file by its path from the root of the repository."""
    if file.startswith("git:"):
        file = file.rpartition(":")[2]
    elif (path := Path(file).resolve()).is_relative_to(root):
        file = path.relative_to(root).as_posix()
    elif Path(file).is_absolute():
        return path.as_uri()
    return quote(file, errors="replace")


def as_junit(results: list[Result], notes: list[str]) -> str:
    """One test for each result: the check is its class, and the CRD its name."""
    cases = [_case(result, name) for result, name in zip(results, _names(results), strict=True)]
    tags = Counter(child.tag for case in cases for child in case)
    totals = {
        "name": "crdtrack",
        "tests": str(len(cases)),
        "failures": str(tags["failure"]),
        "errors": str(tags["error"]),
        "skipped": str(tags["skipped"]),
        "time": "0",
    }
    suites = Element("testsuites", totals)
    suite = SubElement(suites, "testsuite", totals)
    suite.extend(cases)
    if notes:
        SubElement(suite, "system-err").text = "\n".join(notes)
    indent(suites)
    # ASCII with character references survives whatever encoding the terminal or pipe has.
    xml: bytes = tostring(suites, encoding="us-ascii", xml_declaration=True)
    return xml.decode()


def _names(results: list[Result]) -> list[str]:
    """CI servers keep one test of each class and name, so no two may be equal."""
    plain = [(r.check, subject(r) if r.crd else one_line(r.file)) for r in results]
    repeats = Counter(plain)
    seen: Counter[tuple[str | None, str]] = Counter()
    names = []
    for result, (check, name) in zip(results, plain, strict=True):
        if result.crd and repeats[check, name] > 1:
            name = one_line(f"{name} in {result.file}")
        seen[check, name] += 1
        names.append(name if seen[check, name] == 1 else f"{name} ({seen[check, name]})")
    return names


def _case(result: Result, name: str) -> Element:
    case = Element("testcase", classname=result.check or "read", name=name, time="0")
    case.set("file", one_line(result.file))
    # Open errors first: the first finding is all that some servers show.
    errors = result.judgement.errors
    findings = sorted(
        result.judgement.findings,
        key=lambda f: (f.severity is not Severity.ERROR, result.accepts(f), urgency(f)),
    )
    if not findings:
        return case
    details = "\n".join(line for each in findings for line in describe(result, each, in_full=True))
    if result.judgement.outcome is Outcome.PASS:
        SubElement(case, "system-out").text = details
        return case
    first = findings[0]
    if line := result.line_of(first):
        case.set("line", str(line))
    if result.accepts(first) and errors:
        message = one_line(f"{statement(first)} ({acceptance(result, first)})")
        verdict = SubElement(case, "skipped", message=message)
    else:
        verdict = SubElement(case, _ELEMENTS[result.outcome], message=one_line(statement(first)))
        if result.outcome is not Outcome.SKIP:
            verdict.set("type", first.rule)
    verdict.text = details
    return case
