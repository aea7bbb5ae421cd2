"""The results of `crdtrack check`, for people."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from crdtrack.checks.admission.advice import CEL_NOT_COMPILED
from crdtrack.model.results import Finding, Outcome, Severity
from crdtrack.model.text import count, one_line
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
    said: dict[tuple[str, str], str | None] = {}
    blocks = [
        "\n".join(_block(result, said, verbose))
        for result in judged
        if verbose or _needs_attention(result)
    ]
    unreadable = len({result.file for result in results if result.crd is None})
    return "\n\n".join([*blocks, _summary(judged, unreadable, verbose)])


def subject(result: Result) -> str:
    variant = str(result.variant)
    return one_line(f"{result.crd} [{variant}]" if variant else f"{result.crd}")


def describe(result: Result, finding: Finding, *, in_full: bool) -> list[str]:
    """One line that starts with `file:line`, as editors like it, then any witness and waiver."""
    line = result.line_of(finding)
    place = f"{result.file}:{line}" if line else result.file
    severity = "warning: " if finding.severity is Severity.WARNING else ""
    field = f" at {finding.field}" if in_full and finding.field else ""
    lines = [f"{place}: {severity}{statement(finding)} [{finding.rule}{field}]"]
    details = [acceptance(result, finding)] if result.accepts(finding) else []
    if finding.witness is not None:
        details.append(f"witness: {_witness(finding.witness, in_full)}")
    return [one_line(lines[0]), *(f"  {one_line(detail)}" for detail in details)]


def statement(finding: Finding) -> str:
    return one_line(f"{finding.path}: {finding.message}" if finding.path else finding.message)


def acceptance(result: Result, finding: Finding) -> str:
    if waiver := result.waivers.get(finding):
        return f"waived{f' until {waiver.until}' if waiver.until else ''}: {waiver.reason}"
    return "the base has this finding too"


def _needs_attention(result: Result) -> bool:
    return result.outcome in (Outcome.FAIL, Outcome.ERROR) or (
        result.judgement.outcome is Outcome.SKIP
    )


def _block(result: Result, said: dict[tuple[str, str], str | None], verbose: bool) -> Iterator[str]:
    """`said` remembers which check first printed a line, since one fault can fail several."""
    marks = {
        result.version or "": bool(result.version),
        "gone": result.is_gone,
        "CEL not compiled": result.cel_not_compiled,
    }
    remarks = ", ".join(mark for mark, holds in marks.items() if holds)
    heading = one_line(subject(result) + (f" ({remarks})" if remarks else ""))
    yield f"{result.outcome.upper():<5} {result.check}  {heading}"

    shown = result.judgement.findings
    if not verbose and result.judgement.outcome is not Outcome.SKIP:
        shown = tuple(error for error in result.judgement.errors if not result.accepts(error))
    # The server repeats a violation for each version that shares the schema.
    entries = dict.fromkeys(tuple(describe(result, finding, in_full=verbose)) for finding in shown)
    sayers = [said.setdefault((heading, entry[0]), result.check) for entry in entries]
    fresh = [
        entry for entry, by in zip(entries, sayers, strict=True) if verbose or by == result.check
    ]
    kept = fresh if verbose else fresh[:_ERRORS_SHOWN]
    yield from (_INDENT + line for entry in kept for line in entry)
    if len(fresh) > len(kept):
        yield f"{_INDENT}and {len(fresh) - len(kept)} more (--verbose lists them)"
    if len(entries) > len(fresh):
        first = next(by for by in sayers if by != result.check)
        yield f"{_INDENT}{count(len(entries) - len(fresh), 'finding')} as under {first} above"
    if not entries:
        yield _INDENT + one_line(result.file)


def _witness(witness: dict[str, Any], in_full: bool) -> str:
    if in_full:
        return json.dumps(witness)
    telling = {k: v for k, v in witness.items() if k not in ("apiVersion", "kind", "metadata")}
    text = json.dumps(telling or witness)
    return text if len(text) <= _WITNESS_LENGTH else f"{text[:_WITNESS_LENGTH]}... (see --verbose)"


def _summary(judged: list[Result], unreadable: int, verbose: bool) -> str:
    crds = len({(result.file, result.version, result.crd, result.variant) for result in judged})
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


def _folded(judged: list[Result]) -> Iterator[str]:
    warnings = waived = preexisting = 0
    for result in judged:
        if result.judgement.outcome is Outcome.SKIP:
            continue
        for finding in result.judgement.findings:
            if finding in result.waivers:
                waived += 1
            elif finding in result.preexisting:
                preexisting += finding.severity is Severity.ERROR
            elif finding.severity is Severity.WARNING and finding.rule != CEL_NOT_COMPILED:
                warnings += 1
    if warnings:
        yield count(warnings, "warning")
    if waived:
        yield f"{count(waived, 'finding')} waived"
    if preexisting:
        yield f"{count(preexisting, 'error')} that the base has too"
