"""`crdtrack doctor`."""

import click

from crdtrack.actions.doctor import Examination, examine
from crdtrack.actions.operating import examine_service
from crdtrack.cli.context import call, current_config, remote, show
from crdtrack.cli.options import config_option, format_option
from crdtrack.cli.output import NO, YES, say
from crdtrack.cli.progress import show_progress
from crdtrack.model.text import one_line


@click.command()
@config_option
@format_option
def doctor(output: str) -> None:
    """Try everything that the config names, and say what to mend.

    Exits 1 if there is something to mend, and 2 if the config cannot be read.
    """
    with show_progress():
        # Here it must not start by opening the database, which may be what is broken.
        examination = call(examine_service) if remote() else examine(current_config())
    show(examination, output, _say_examination)
    raise click.exceptions.Exit(YES if examination.healthy else NO)


def _say_examination(examination: Examination) -> None:
    for each in examination.diagnoses:
        say(f"{f'[{each.health}]':<6} {each.subject}: {one_line(each.message)}")
