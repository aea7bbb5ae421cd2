"""`crdtrack diff`."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, repeat
from typing import Any

import click

from crdtrack.checks.compatibility import Rank, describe
from crdtrack.checks.compatibility.changes import DESCRIPTION_CHANGED
from crdtrack.cli.options import Notes, format_option, json_even_on_error, target_options
from crdtrack.cli.output import COULD_NOT_TELL, NO, YES, say, say_json, show_progress, warn
from crdtrack.model.text import count, one_line
from crdtrack.offline.diff import CrdChange, Diff, diff_targets

_HEADINGS = {
    Rank.ERROR: "breaking",
    Rank.CANNOT_UPGRADE: "breaking only where clusters cannot upgrade",
    Rank.UNDECIDED: "undecided",
    Rank.COMPATIBLE: "compatible",
}
_WITNESS_WIDTH = 2000


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--crd", "crds", metavar="NAME", multiple=True, help="Compare only this CRD.")
@json_even_on_error(lambda _: Diff().as_json())
@target_options
@format_option
@click.option(
    "-v", "--verbose", is_flag=True, help="Also list descriptions, witnesses and how to mend."
)
@click.pass_context
def diff(ctx: click.Context, /, notes: Notes, output: str, verbose: bool, **options: Any) -> None:
    """Show how CRDs changed, breaking changes first.

    OLD and NEW are targets, as for `crdtrack check`. --crd and --exclude can be repeated.

    Exit status: 1 if something breaks, else 2 if something could not be read, else 0.
    """
    with show_progress():
        found = diff_targets(note=notes.say, **options)
    for problem in found.problems:
        warn(problem)
    if output == "json":
        say_json({**found.as_json(), "notes": notes.said})
    elif found.compared:
        say("\n".join([*_sections(found, verbose), _summary(found, verbose)]))
    ctx.exit(NO if found.breaks else COULD_NOT_TELL if found.problems else YES)


def _sections(found: Diff, verbose: bool) -> Iterator[str]:
    pairs = zip(found.entries, found.witnesses() if verbose else repeat(None), strict=False)
    shown = [pair for pair in pairs if verbose or not _is_prose(pair[0])]
    for rank, section in groupby(shown, key=lambda pair: pair[0].difference.rank):
        yield f"{_HEADINGS[rank].capitalize()}:"
        for crd, of_crd in groupby(section, key=lambda pair: pair[0].crd):
            yield f"  {one_line(crd)}"
            for entry, witness in of_crd:
                yield from _lines(entry, witness, verbose)
        yield ""


def _lines(entry: CrdChange, witness: dict[str, Any] | None, verbose: bool) -> Iterator[str]:
    difference, change = entry.difference, entry.difference.change
    path = f"{change.path}: " if change.path else ""
    text = change.message if verbose else change.text
    yield "    - " + one_line(f"{path}{text} [{change.rule}]")
    if not difference.everywhere and (where := describe(difference.variants)):
        yield f"      in {one_line(where)}"
    if witness:
        text = json.dumps(witness)
        fits = len(text) <= _WITNESS_WIDTH
        yield f"      witness: {text if fits else f'{len(text)} bytes; --format json has it'}"


def _summary(found: Diff, verbose: bool) -> str:
    listed = [entry for entry in found.entries if verbose or not _is_prose(entry)]
    ranks = Counter(entry.difference.rank for entry in listed)
    tally = [f"{ranks[rank]} {words}" for rank, words in _HEADINGS.items() if ranks[rank]]
    if folded := len(found.entries) - len(listed):
        tally.append(f"{count(folded, 'description')} changed (see --verbose)")
    summary = f"{count(found.compared, 'CRD')} compared: {', '.join(tally) or 'no changes'}."
    if found.problems:
        summary += f" {count(len(found.problems), 'file')} could not be compared."
    return summary


def _is_prose(entry: CrdChange) -> bool:
    return entry.difference.change.rule == DESCRIPTION_CHANGED
