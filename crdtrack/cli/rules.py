"""`crdtrack rules`."""

import sys
from itertools import groupby
from shutil import get_terminal_size
from textwrap import fill

import click

from crdtrack.checks.rules import Rule, all_rules, rules_by_check, rules_of
from crdtrack.cli.options import format_option
from crdtrack.cli.output import say, say_json
from crdtrack.model.errors import NotFound
from crdtrack.model.text import did_you_mean

_NARROWEST = 80


@click.command()
@click.argument("name", metavar="[CHECK|RULE]", required=False)
@format_option
def rules(name: str | None, output: str) -> None:
    """List what each check looks for, or say what one rule means.

    \b
    Beside each rule is what its findings usually do:
      fail     The check fails. --warn RULE makes them warnings.
      warning  The check still passes. --error RULE makes it fail.
      error    The CRD could not be judged.
      skip     There was nothing to judge.
      safe     A compatible change, which only `crdtrack diff` lists.

    Only streams run `presence`. `read` is what can go wrong before any check runs.
    """
    found = all_rules() if name is None else _named(name)
    if output == "json":
        say_json({"rules": [rule._asdict() for rule in found]})
        return
    column = max(len(rule.name) for rule in found)
    say(
        "\n\n".join(
            "\n".join([f"{check}:", *(_row(rule, column) for rule in of_check)])
            for check, of_check in groupby(found, key=lambda rule: rule.check)
        )
    )


def _named(name: str) -> list[Rule]:
    found = list(rules_of(name).values()) or [r for r in all_rules() if r.name == name]
    if not found:
        checks = list(rules_by_check())
        hint = did_you_mean(name, [*checks, *(rule.name for rule in all_rules())])
        hint = hint or f"; the checks are {', '.join(checks)}"
        raise NotFound(f"there is no check or rule named {name[:60]!r}{hint}")
    return found


def _row(rule: Rule, column: int) -> str:
    """Wrapped for a terminal, and on one line for `grep`."""
    start = f"  {rule.name:<{column}}  {rule.effect:<7}  "
    if not sys.stdout.isatty():
        return start + rule.summary
    return fill(
        rule.summary,
        max(get_terminal_size().columns, _NARROWEST),
        initial_indent=start,
        subsequent_indent=" " * len(start),
        break_on_hyphens=False,
    )
