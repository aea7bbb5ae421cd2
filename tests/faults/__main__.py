"""The long fault test: python -m tests.faults sqlite|postgres [--tracker T] [--kills N]

The story runs undisturbed, and then on processes that are killed. Relays hold each request and
each process reports its commits, so that most kills strike in the middle of work. Each chapter
must reach the undisturbed outcome, and one more sync must change nothing.

Waits are skipped by ageing rows, and nothing is killed while a job is close to being set aside.
The seed fixes the random choices but not the order of processes, so two runs with one seed differ.
"""

import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import closing, nullcontext, suppress
from itertools import count
from pathlib import Path

import click

from tests.faults.trial import ON_POSTGRES, ON_SQLITE, disturbed, undisturbed
from tests.support.jira_world import TRACKERS
from tests.support.postgres import Postgres


@click.command()
@click.argument("database", type=click.Choice(["sqlite", "postgres"]))
@click.option("--kills", default=200, show_default=True, help="Play until there were this many.")
@click.option("--seed", default=1, show_default=True, help="Of the first play. The next count up.")
@click.option("--size", type=click.IntRange(1, 6), default=3, show_default=True)
@click.option("--tracker", type=click.Choice(TRACKERS), default=TRACKERS[0], show_default=True)
def main(database, kills, seed, size, tracker):
    """Play the story under faults, again and again. A play that fails leaves its logs behind."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that PostgreSQL is stopped.
    folder = Path(tempfile.mkdtemp(prefix="crdtrack-faults-"))
    click.echo(f"Working in {folder}")
    expected = undisturbed(folder / "undisturbed", size, tracker=tracker)
    faults, victims, repeats, began = Counter(), Counter(), 0, time.monotonic()
    on_postgres = database == "postgres"
    with (
        suppress(KeyboardInterrupt),  # The plays that were finished still count.
        closing(Postgres(durable=True)) if on_postgres else nullcontext() as postgres,
    ):
        options = {"services": ON_SQLITE}
        if on_postgres:
            options = {"services": ON_POSTGRES, "postgres": postgres, "crashes": 7}
        for each in count(seed):
            figures = disturbed(
                folder / str(each), size, expected, seed=each, tracker=tracker, **options
            )
            faults, victims = faults + figures.faults, victims + figures.victims
            repeats += figures.repeated_webhooks
            took = time.monotonic() - began
            click.echo(f"Seed {each}: the same outcome. {victims.total()} kills in {took:.0f} s")
            if victims.total() >= kills:
                break
    for (fault, moment), times in sorted(faults.items()):
        click.echo(f"{times:5}  {fault}: {moment}")
    click.echo(f"Kills by command: {dict(victims.most_common())}")
    click.echo(f"Webhooks repeated under the same id: {repeats}")
    click.echo(f"Facts compared at the end: {dict(Counter(k for k, _ in expected[-1].elements()))}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
