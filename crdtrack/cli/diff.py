"""`crdtrack diff`."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import click

from crdtrack.checks.compatibility import describe
from crdtrack.checks.compatibility.changes import DESCRIPTION_CHANGED
from crdtrack.cli.check_report import REVIEW_FORMATS, acceptance, extent, finding_options
from crdtrack.cli.options import (
    Notes,
    format_option_with,
    json_even_on_error,
    target_options,
)
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say, say_json, show_progress, warn
from crdtrack.model.errors import CrdtrackError
from crdtrack.model.text import count, one_line
from crdtrack.offline.diff import CrdChange, Diff, Section, diff_targets

_WITNESS_WIDTH = 2000


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--crd", "crds", metavar="GLOB", multiple=True, help="Compare only these CRDs.")
@finding_options
@json_even_on_error(lambda _: Diff().as_json())
@target_options
@format_option_with(*REVIEW_FORMATS)
@click.option(
    "-v", "--verbose", is_flag=True, help="List every change, with witnesses and how to mend."
)
@click.pass_context
def diff(ctx: click.Context, /, notes: Notes, output: str, verbose: bool, **options: Any) -> None:
    """Show how CRDs changed, the most harmful changes first.

    OLD and NEW are targets, as for `crdtrack check`. --crd, --exclude, --waivers, --error and
    --warn can be repeated.

    Exit status: 1 if something breaks, else 2 if something could not be read, else 0.
    """
    shows_witnesses = output == "json" or (verbose and output not in REVIEW_FORMATS)
    try:
        with show_progress():
            found = diff_targets(note=notes.say, with_witnesses=shows_witnesses, **options)
    except CrdtrackError as error:
        if output in REVIEW_FORMATS:
            _say_review(Diff(problems=[str(error)]), output, notes)
        raise
    for problem in found.problems:
        warn(problem)
    if output == "json":
        say_json({**found.as_json(), "notes": notes.said})
    elif output in REVIEW_FORMATS:
        _say_review(found, output, notes)
    elif found.compared:
        say("\n".join([*_sections(found, verbose), _summary(found, verbose)]))
    ctx.exit(NO if found.breaks else COULD_NOT_TELL if found.problems else YES)


def _say_review(found: Diff, output: str, notes: Notes) -> None:
    from crdtrack.cli.review import Review

    summary = _summary(found, verbose=False, hint="") if found.compared else ""
    compatible = [
        f"{first.crd}: {_statement(first, verbose=False)} {_extent([first, *others])}"
        for first, *others in _by_cause(found)
        if first.section is Section.COMPATIBLE
    ]
    say(Review(found.results, summary, found.problems, notes.said, compatible).render(output))


def _by_cause(found: Diff) -> list[list[CrdChange]]:
    """Without the changes of descriptions."""
    groups: dict[tuple[Section, str], list[CrdChange]] = {}
    for entry in found.entries:
        if not _is_prose(entry):
            groups.setdefault((entry.section, entry.finding.cause), []).append(entry)
    return list(groups.values())


def _sections(found: Diff, verbose: bool) -> Iterator[str]:
    groups = [[entry] for entry in found.entries] if verbose else _by_cause(found)
    for section, of_section in groupby(groups, key=lambda group: group[0].section):
        yield f"{section.capitalize()}:"
        for crd, of_crd in groupby(of_section, key=lambda group: group[0].crd):
            yield f"  {one_line(crd)}"
            for group in of_crd:
                yield from _lines(group, verbose)
        yield ""


def _lines(group: list[CrdChange], verbose: bool) -> Iterator[str]:
    entry, difference = group[0], group[0].difference
    yield f"    - {_statement(entry, verbose)}"
    if not difference.everywhere and (where := describe(difference.variants)):
        yield f"      in {one_line(where)}"
    if remark := _extent(group):
        yield f"      {remark}"
    if entry.section is Section.WAIVED:
        yield f"      {one_line(acceptance(entry.result, entry.finding))}"
    if entry.witness:
        text = json.dumps(entry.witness)
        fits = len(text) <= _WITNESS_WIDTH
        yield f"      witness: {text if fits else f'{len(text)} bytes; --format json has it'}"


def _statement(entry: CrdChange, verbose: bool) -> str:
    change = entry.difference.change
    path = f"{change.path}: " if change.path else ""
    return one_line(f"{path}{change.message if verbose else change.text} [{change.rule}]")


def _extent(group: list[CrdChange]) -> str:
    return extent([(entry.result, entry.finding) for entry in group])


def _summary(found: Diff, verbose: bool, hint: str = " (see --verbose)") -> str:
    listed = [entry for entry in found.entries if verbose or not _is_prose(entry)]
    changes = Counter(entry.section for entry in listed)
    causes = Counter(section for section, _ in {(e.section, e.finding.cause) for e in listed})
    tally = [
        f"{number} {section}" + f" ({count(causes[section], 'cause')})" * (causes[section] < number)
        for section, number in changes.items()
    ]
    if folded := len(found.entries) - len(listed):
        tally.append(f"{count(folded, 'description')} changed{hint}")
    summary = f"{count(found.compared, 'CRD')} compared: {', '.join(tally) or 'no changes'}."
    if found.problems:
        summary += f" {count(len(found.problems), 'file')} could not be compared."
    return summary


def _is_prose(entry: CrdChange) -> bool:
    return entry.difference.change.rule == DESCRIPTION_CHANGED
