"""`crdtrack expectation`."""

import click
import yaml

from crdtrack.actions import expectations as actions
from crdtrack.checks.expect import collect_expectations
from crdtrack.cli.context import call, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import say
from crdtrack.model.results import Outcome
from crdtrack.model.text import one_line
from crdtrack.offline.request import files_in
from crdtrack.reports import expectations as reports
from crdtrack.reports.expectations import Expectations, ExpectationView


@click.group()
@config_option
def expectation() -> None:
    """Keep QE's own checks, each for one bug's exact claim."""


@expectation.command()
@config_option
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--replace", is_flag=True, help="Overwrite others of the same names.")
@format_option
def add(paths: tuple[str, ...], replace: bool, output: str) -> None:
    """Store the expectations and test suites in files or folders, and run them over the builds."""
    new = collect_expectations(map(files_in, paths))
    added = call(actions.import_expectations, [each.document for each in new], replace=replace)
    show(added, output, _say_standings)


@expectation.command("list")
@config_option
@format_option
def list_all(output: str) -> None:
    """List expectations, with their outcome in each stream's newest build."""
    show(call(reports.list_expectations), output, _say_standings)


@expectation.command("show")
@config_option
@click.argument("name")
@format_option
def show_one(name: str, output: str) -> None:
    """Print an expectation as a file for `check --expect`."""
    show(call(reports.show_expectation, name), output, _say_document)


@expectation.command()
@config_option
@click.argument("name")
def remove(name: str) -> None:
    """Remove an expectation or a suite that no bug is linked to."""
    call(actions.remove_expectation, name)
    say(f"Removed {name}.")


def _say_standings(found: Expectations) -> None:
    for each in found.expectations:
        say(f"{each.check} on {one_line(each.crd)}")
        for standing in each.streams.values():
            say(f"  {standing.outcome:<5}  {standing.build}")
            # A suite's findings are those of its tests, which follow.
            is_explained = standing.outcome is not Outcome.PASS and not each.tests
            for finding in standing.findings if is_explained else ():
                say(f"         {one_line(finding.message)}")
        if not each.streams:
            say("  No stream's newest build has this CRD.")
    if not found.expectations:
        say("There are no expectations. Add some with: crdtrack expectation add PATH")


class _Dumper(yaml.SafeDumper):
    """Quotes every string, since Kubernetes reads a bare `y` or `1e3` otherwise than PyYAML."""


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style=None if text.isalpha() and len(text) > 1 else '"'
    ),
)


def _say_document(view: ExpectationView) -> None:
    say(yaml.dump(view.document, Dumper=_Dumper, sort_keys=False).rstrip())
