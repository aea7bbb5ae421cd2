"""The results of `crdtrack check`, for people and for CI servers."""

from collections import Counter
from collections.abc import Iterator

from crdtrack.model.results import Finding, Outcome, Severity
from crdtrack.model.text import count, one_line
from crdtrack.offline.results import Result

_TALLY = {
    Outcome.PASS: "passed",
    Outcome.FAIL: "failed",
    Outcome.SKIP: "skipped",
    Outcome.ERROR: "not judged",
}
_JUNIT_ELEMENTS = {Outcome.FAIL: "failure", Outcome.ERROR: "error", Outcome.SKIP: "skipped"}
_INDENT = " " * 6
_ERRORS_SHOWN = 10


def as_text(results: list[Result], *, verbose: bool) -> str:
    """Empty if no CRD was judged: files that could not be read are reported on stderr."""
    judged = [result for result in results if result.crd is not None]
    if not judged:
        return ""
    blocks = [
        "\n".join(_block(result, verbose))
        for result in judged
        if verbose or result.judgement.outcome is not Outcome.PASS
    ]
    return "\n\n".join([*blocks, _summary(judged, len(results) - len(judged), verbose)])


def as_junit(results: list[Result]) -> str:
    from xml.etree.ElementTree import Element, SubElement, indent, tostring

    outcomes = Counter(result.judgement.outcome for result in results)
    totals = {
        "name": "crdtrack",
        "tests": str(len(results)),
        "failures": str(outcomes[Outcome.FAIL]),
        "errors": str(outcomes[Outcome.ERROR]),
        "skipped": str(outcomes[Outcome.SKIP]),
    }
    suites = Element("testsuites", totals)
    suite = SubElement(suites, "testsuite", totals)
    for result in results:
        file, judgement = one_line(result.file), result.judgement
        name = _subject(result) if result.crd else file
        case = SubElement(suite, "testcase", classname=result.check or "read", name=name, file=file)
        details = "\n".join(_line(finding, with_field=True) for finding in judgement.findings)
        if judgement.outcome in _JUNIT_ELEMENTS:
            message = _line(judgement.findings[0], with_field=False)
            SubElement(case, _JUNIT_ELEMENTS[judgement.outcome], message=message).text = details
        elif details:
            SubElement(case, "system-out").text = details
    indent(suites)
    # ASCII with character references survives whatever encoding the terminal or pipe has.
    return tostring(suites, encoding="us-ascii", xml_declaration=True).decode()


def _block(result: Result, verbose: bool) -> Iterator[str]:
    judgement = result.judgement
    yield f"{judgement.outcome.upper():<5} {result.check}  {_subject(result)}"
    yield _INDENT + one_line(result.file + (f" ({result.version})" if result.version else ""))
    shown = judgement.findings if verbose or judgement.outcome is Outcome.SKIP else judgement.errors
    # The server repeats a violation for each version that shares the schema.
    lines = list(dict.fromkeys(_line(finding, with_field=verbose) for finding in shown))
    kept = lines if verbose else lines[:_ERRORS_SHOWN]
    yield from (f"{_INDENT}- {line}" for line in kept)
    if len(lines) > len(kept):
        yield f"{_INDENT}- and {len(lines) - len(kept)} more (--verbose lists them)"


def _subject(result: Result) -> str:
    variant = str(result.variant)
    return one_line(f"{result.crd} [{variant}]" if variant else f"{result.crd}")


def _line(finding: Finding, *, with_field: bool) -> str:
    severity = "warning: " if finding.severity is Severity.WARNING else ""
    path = f"{finding.path}: " if finding.path else ""
    field = f" at {finding.field}" if with_field and finding.field else ""
    return one_line(f"{severity}{path}{finding.message} [{finding.rule}{field}]")


def _summary(judged: list[Result], unreadable: int, verbose: bool) -> str:
    crds = sum(result.check == judged[0].check for result in judged)
    versions = sorted({result.kubernetes for result in judged if result.kubernetes})
    outcomes = Counter(result.judgement.outcome for result in judged)
    tally = ", ".join(f"{outcomes[key]} {word}" for key, word in _TALLY.items() if outcomes[key])
    sentences = [f"{count(crds, 'CRD')} on Kubernetes {' and '.join(map(str, versions))}: {tally}."]
    if unreadable:
        sentences.append(f"{count(unreadable, 'file')} could not be read.")
    warnings = sum(
        len(result.judgement.findings) - len(result.judgement.errors)
        for result in judged
        if result.judgement.outcome is not Outcome.SKIP
    )
    if warnings:
        sentences.append(count(warnings, "warning") + ("." if verbose else " (see --verbose)."))
    return " ".join(sentences)
