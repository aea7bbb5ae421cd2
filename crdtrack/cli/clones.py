"""`crdtrack backport clone`."""

import click

from crdtrack.actions.clones import create_clone
from crdtrack.cli.bug_text import say_filing
from crdtrack.cli.context import BUG, call, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import NO, warn


@click.command()
@config_option
@click.argument("bug", type=BUG)
@click.option("--release", required=True, metavar="X.Y")
@click.option("--approve", is_flag=True, help="File it although bugzilla.write is off.")
@format_option
def clone(bug: int, release: str, approve: bool, output: str) -> None:
    """File the clone of BUG that a release lacks.

    With writing off, it prints the clone instead and exits 1.
    """
    view = call(create_clone, bug, release, approve=approve)
    show(view, output, say_filing)
    if view.bug is None:
        warn("nothing was filed, as bugzilla.write is off: add --approve to file this one")
        raise click.exceptions.Exit(NO)
