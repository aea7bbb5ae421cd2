"""The results of `crdtrack check`, for people."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

import click

from crdtrack.model.causes import Cause, is_prominent, statement, urgency
from crdtrack.model.results import Finding, Outcome, Severity
from crdtrack.model.text import count, listing, one_line
from crdtrack.offline.loaded import LoadedCrd
from crdtrack.offline.results import Result
from crdtrack.schema.crd import VALIDATIONS

REVIEW_FORMATS = ("markdown", "sarif")
_TALLY = {
    Outcome.PASS: "passed",
    Outcome.FAIL: "failed",
    Outcome.SKIP: "skipped",
    Outcome.ERROR: "not judged",
}
_INDENT = " " * 6
_ERRORS_SHOWN = 10
_WITNESS_LENGTH = 200
_LAST = urgency(Finding("", Severity.ERROR, ""))[:2]
"""The rank of a finding that harms nothing which exists."""

Placed = tuple[Result, Finding]


def finding_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command is given `waivers`, `errors` and `warnings`."""
    for *names, metavar, text in (
        ("--warn", "warnings", "RULE", "Make this rule's findings warnings."),
        ("--error", "errors", "RULE", "Make this rule's findings errors."),
        ("--waivers", "FILE", "Accept the findings named here."),
    ):
        command = click.option(*names, metavar=metavar, multiple=True, help=text)(command)
    return command


def as_text(results: list[Result], *, verbose: bool) -> str:
    """Empty if no CRD was judged: files that could not be read are reported on stderr."""
    judged = [result for result in results if result.crd is not None]
    if not judged:
        return ""
    blocks = _in_full(judged) if verbose else _in_short(judged)
    texts = map(f"\n{_INDENT}".join, blocks)
    return "\n\n".join([*texts, summary(results, verbose=verbose)])


def to_report(results: Sequence[Result]) -> list[Placed]:
    """The findings that are shown without `--verbose`."""
    return [
        (result, finding)
        for result in results
        for finding in result.judgement.findings
        if _is_skipped(result) or (is_prominent(finding) and not result.accepts(finding))
    ]


def by_cause(findings: Sequence[Placed]) -> list[list[Placed]]:
    """The most urgent first. A fault that several checks or versions repeat is in it once."""
    groups: dict[tuple[str, Severity], dict[object, Placed]] = defaultdict(dict)
    for result, finding in sorted(findings, key=lambda placed: urgency(placed[1])):
        place = result.file, result.version, subject(result), statement(finding)
        groups[finding.cause, finding.severity].setdefault(place, (result, finding))
    return [list(group.values()) for group in groups.values()]


def extent(group: Sequence[Placed]) -> str:
    """Such as "38 findings of cause X; harms stored data; also in Y". It can be empty."""
    remark = Cause(tuple(finding for _, finding in group)).remark
    others = list(dict.fromkeys(str(result.crd) for result, _ in group))[1:]
    return one_line(f"{remark}; also in {listing(others)}" if others else remark)


def subject(result: Result) -> str:
    variant = str(result.variant)
    return one_line(f"{result.crd} [{variant}]" if variant else f"{result.crd}")


def place_of(result: Result, finding: Finding) -> str:
    line = result.line_of(finding)
    return f"{result.file}:{line}" if line else result.file


def describe(result: Result, finding: Finding, *, in_full: bool, remark: str = "") -> list[str]:
    """One line that starts with `file:line`, as editors like it, then any witness and waiver."""
    is_warning = finding.severity is Severity.WARNING and not _is_skipped(result)
    severity = "warning: " if is_warning else ""
    field = f" at {finding.field}" if in_full and finding.field else ""
    first = f"{place_of(result, finding)}: {severity}{statement(finding)} [{finding.rule}{field}]"
    details = [acceptance(result, finding)] if result.accepts(finding) else []
    if finding.witness is not None:
        details.append(f"witness: {json.dumps(finding.witness) if in_full else _brief(finding)}")
    return [one_line(first), *(f"  {one_line(detail)}" for detail in (*details, remark) if detail)]


def acceptance(result: Result, finding: Finding) -> str:
    if waiver := result.waivers.get(finding):
        return f"waived{f' until {waiver.until}' if waiver.until else ''}: {waiver.reason}"
    return "the base has this finding too"


def _is_skipped(result: Result) -> bool:
    """By its check, in which case its findings only say why."""
    return result.judgement.outcome is Outcome.SKIP


def _heading(result: Result, *, warns: bool = False) -> str:
    marks = (result.version, "gone" if result.is_gone else None)
    remarks = one_line(", ".join(filter(None, marks)))
    what = subject(result) + (f" ({remarks})" if remarks else "")
    return f"{'WARN' if warns else result.outcome.upper():<5} {result.check}  {what}"


def _in_full(results: list[Result]) -> Iterator[list[str]]:
    def rank(result: Result) -> tuple[bool, int]:
        return min((urgency(f)[:2] for f in result.judgement.findings), default=_LAST)

    for result in sorted(results, key=rank):
        # The server repeats a violation for each version that shares the schema.
        entries = dict.fromkeys(
            tuple(describe(result, finding, in_full=True, remark=extent([(result, finding)])))
            for finding in sorted(result.judgement.findings, key=lambda f: urgency(f)[:2])
        )
        lines = [line for entry in entries for line in entry] or [one_line(result.file)]
        yield [_heading(result), *lines]


def _in_short(results: list[Result]) -> Iterator[list[str]]:
    """Each cause once, under the first result that has it. A result has a block for each harm."""
    reported = to_report(results)
    numbers = {id(result): number for number, result in enumerate(results)}
    blocks: dict[tuple[tuple[bool, int], int], list[list[Placed]]] = defaultdict(list)
    shown_under = {}
    for group in by_cause(reported):
        result, finding = group[0]
        blocks[urgency(finding)[:2], numbers[id(result)]].append(group)
        shown_under[finding.cause, finding.severity] = result
    repeats: dict[int, dict[str, Result]] = defaultdict(dict)
    for result, finding in reported:
        first = shown_under[finding.cause, finding.severity]
        if first is not result and (finding.severity is Severity.ERROR or _is_skipped(result)):
            repeats[numbers[id(result)]][statement(finding)] = first
    for number, firsts in repeats.items():
        # A cause's own line names the other CRDs that have it.
        if any(first.crd == results[number].crd for first in firsts.values()):
            blocks.setdefault((_LAST, number), [])
    last_ranks = {
        number: rank
        for (rank, number), groups in sorted(blocks.items())
        if groups and groups[0][0][1].severity is Severity.ERROR
    }
    for (rank, number), groups in sorted(blocks.items()):
        result = results[number]
        lines = [
            line
            for group in groups[:_ERRORS_SHOWN]
            for line in describe(*group[0], in_full=False, remark=extent(group))
        ]
        if len(groups) > _ERRORS_SHOWN:
            lines.append(f"and {len(groups) - _ERRORS_SHOWN} more (--verbose lists them)")
        if number in repeats and rank == last_ranks.get(number, _LAST):
            lines.append(_as_elsewhere(result, list(repeats[number].values())))
        if lines:
            warns = bool(groups) and groups[0][0][1].severity is Severity.WARNING
            yield [_heading(result, warns=warns and not _is_skipped(result)), *lines]


def _as_elsewhere(result: Result, firsts: list[Result]) -> str:
    findings, first = count(len(firsts), "finding"), firsts[0]
    if all(each.origin is result.origin and each.crd == result.crd for each in firsts):
        return f"{findings} as under {first.check} above"
    return one_line(
        f"{result.file}: {findings} as under {listing(list(dict.fromkeys(map(subject, firsts))))}"
    )


def _brief(finding: Finding) -> str:
    """The witness, without the parts that every object has unless the finding is about them."""
    top = finding.path.partition(".")[0]
    routine = {"apiVersion", "kind", "metadata"} - {top} if top else {"metadata"}
    if not top and VALIDATIONS in finding.field:  # A rule at the root can read the name.
        routine = set()
    text = json.dumps({k: v for k, v in (finding.witness or {}).items() if k not in routine})
    return text if len(text) <= _WITNESS_LENGTH else f"{text[:_WITNESS_LENGTH]}... (see --verbose)"


def summary(results: Sequence[Result], *, verbose: bool) -> str:
    judged = [result for result in results if result.crd is not None]
    unreadable = len({result.file for result in results if result.crd is None})
    crds = len(
        {(_own_file(result), result.version, result.crd, result.variant) for result in judged}
    )
    versions = sorted({result.kubernetes for result in judged if result.kubernetes})
    judged_as = f" on Kubernetes {' and '.join(map(str, versions))}" if versions else ""
    outcomes = Counter(result.outcome for result in judged)
    tally = ", ".join(f"{outcomes[key]} {word}" for key, word in _TALLY.items() if outcomes[key])
    sentences = [f"{count(crds, 'CRD')}{judged_as}: {tally}."]
    groups = by_cause([each for each in to_report(judged) if not _is_skipped(each[0])])
    if (findings := sum(map(len, groups))) > len(groups):
        sentences.append(f"{findings} findings of {count(len(groups), 'cause')}.")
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
