"""The results of `crdtrack check`, for people."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from crdtrack.model.results import Finding, Outcome, Severity
from crdtrack.model.text import count, one_line
from crdtrack.offline.loaded import LoadedCrd
from crdtrack.offline.results import Result

_TALLY = {
    Outcome.PASS: "passed",
    Outcome.FAIL: "failed",
    Outcome.SKIP: "skipped",
    Outcome.ERROR: "not judged",
}
_INDENT = " " * 6
_ERRORS_SHOWN = 10
_WITNESS_LENGTH = 200


def as_text(results: list[Result], *, verbose: bool) -> str:
    """Empty if no CRD was judged: files that could not be read are reported on stderr."""
    judged = [result for result in results if result.crd is not None]
    if not judged:
        return ""
    said: dict[tuple[str, str], Result] = {}
    blocks = []
    for result in judged:
        if verbose or result.outcome in (Outcome.FAIL, Outcome.ERROR) or _is_skipped(result):
            lines = _in_full(result) if verbose else _in_short(result, said)
            blocks.append(f"\n{_INDENT}".join([_heading(result), *lines]))
    unreadable = len({result.file for result in results if result.crd is None})
    return "\n\n".join([*blocks, _summary(judged, unreadable, verbose)])


def subject(result: Result) -> str:
    variant = str(result.variant)
    return one_line(f"{result.crd} [{variant}]" if variant else f"{result.crd}")


def describe(result: Result, finding: Finding, *, in_full: bool) -> list[str]:
    """One line that starts with `file:line`, as editors like it, then any witness and waiver."""
    line = result.line_of(finding)
    place = f"{result.file}:{line}" if line else result.file
    is_warning = finding.severity is Severity.WARNING and not _is_skipped(result)
    severity = "warning: " if is_warning else ""
    field = f" at {finding.field}" if in_full and finding.field else ""
    lines = [f"{place}: {severity}{statement(finding)} [{finding.rule}{field}]"]
    details = [acceptance(result, finding)] if result.accepts(finding) else []
    if finding.witness is not None:
        details.append(f"witness: {json.dumps(finding.witness) if in_full else _brief(finding)}")
    return [one_line(lines[0]), *(f"  {one_line(detail)}" for detail in details)]


def statement(finding: Finding) -> str:
    return one_line(f"{finding.path}: {finding.message}" if finding.path else finding.message)


def acceptance(result: Result, finding: Finding) -> str:
    if waiver := result.waivers.get(finding):
        return f"waived{f' until {waiver.until}' if waiver.until else ''}: {waiver.reason}"
    return "the base has this finding too"


def _is_skipped(result: Result) -> bool:
    """By its check, in which case its findings only say why."""
    return result.judgement.outcome is Outcome.SKIP


def _heading(result: Result) -> str:
    marks = (result.version, "gone" if result.is_gone else None)
    remarks = one_line(", ".join(filter(None, marks)))
    what = subject(result) + (f" ({remarks})" if remarks else "")
    return f"{result.outcome.upper():<5} {result.check}  {what}"


def _in_full(result: Result) -> Iterator[str]:
    entries = _entries(result, result.judgement.findings, in_full=True)
    yield from (line for entry in entries for line in entry)
    if not entries:
        yield one_line(result.file)


def _in_short(result: Result, said: dict[tuple[str, str], Result]) -> Iterator[str]:
    """`said` has the result that first printed each line, since one fault can fail several."""
    open_errors = [error for error in result.judgement.errors if not result.accepts(error)]
    findings = result.judgement.findings if _is_skipped(result) else open_errors
    fresh, repeated = [], []
    for entry in _entries(result, findings, in_full=False):
        first = said.setdefault((subject(result), entry[0]), result)
        if first.check == result.check:
            fresh.append(entry)
        else:
            repeated.append(first.check)
    yield from (line for entry in fresh[:_ERRORS_SHOWN] for line in entry)
    if len(fresh) > _ERRORS_SHOWN:
        yield f"and {len(fresh) - _ERRORS_SHOWN} more (--verbose lists them)"
    if repeated:
        yield f"{count(len(repeated), 'finding')} as under {repeated[0]} above"


def _entries(
    result: Result, findings: Iterable[Finding], *, in_full: bool
) -> list[tuple[str, ...]]:
    # The server repeats a violation for each version that shares the schema.
    return list(dict.fromkeys(tuple(describe(result, f, in_full=in_full)) for f in findings))


def _brief(finding: Finding) -> str:
    """The witness, without the parts that every object has unless the finding is about them."""
    top = finding.path.partition(".")[0]
    routine = {"apiVersion", "kind", "metadata"} - {top} if top else {"metadata"}
    text = json.dumps({k: v for k, v in (finding.witness or {}).items() if k not in routine})
    return text if len(text) <= _WITNESS_LENGTH else f"{text[:_WITNESS_LENGTH]}... (see --verbose)"


def _summary(judged: list[Result], unreadable: int, verbose: bool) -> str:
    crds = len(
        {(_own_file(result), result.version, result.crd, result.variant) for result in judged}
    )
    versions = sorted({result.kubernetes for result in judged if result.kubernetes})
    judged_as = f" on Kubernetes {' and '.join(map(str, versions))}" if versions else ""
    outcomes = Counter(result.outcome for result in judged)
    tally = ", ".join(f"{outcomes[key]} {word}" for key, word in _TALLY.items() if outcomes[key])
    sentences = [f"{count(crds, 'CRD')}{judged_as}: {tally}."]
    if unreadable:
        sentences.append(f"{count(unreadable, 'file')} could not be read.")
    if folded := ", ".join(_folded(judged)):
        sentences.append(folded + ("." if verbose else " (see --verbose)."))
    return " ".join(sentences)


def _own_file(result: Result) -> str | None:
    """A cluster's CRD and the plan that installed it count once."""
    return (
        None
        if isinstance(result.origin, LoadedCrd) and not result.origin.has_lines
        else result.file
    )


def _folded(judged: list[Result]) -> Iterator[str]:
    warnings = waived = preexisting = 0
    for result in judged:
        if _is_skipped(result):
            continue
        for finding in result.judgement.findings:
            if finding in result.waivers:
                waived += 1
            elif finding in result.preexisting:
                preexisting += finding.severity is Severity.ERROR
            elif finding.severity is Severity.WARNING:
                warnings += 1
    if warnings:
        yield count(warnings, "warning")
    if waived:
        yield f"{count(waived, 'finding')} waived"
    if preexisting:
        yield f"{count(preexisting, 'error')} that the base has too"
