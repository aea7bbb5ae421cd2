"""The results of `crdtrack check`, for CI servers."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from crdtrack.cli.check_report import acceptance, describe, subject
from crdtrack.model.causes import statement, urgency
from crdtrack.model.results import Outcome, Severity
from crdtrack.model.text import one_line
from crdtrack.offline.results import Result

_ELEMENTS = {Outcome.FAIL: "failure", Outcome.ERROR: "error", Outcome.SKIP: "skipped"}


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
