"""Play many stories, or show that they catch each planted fault."""

import logging
import re
import traceback
from collections import Counter

import click

import tests.conftest  # noqa: F401  It makes a world quicker to set up.
from tests.stateful.planted import FAULTS, planted
from tests.stateful.story import play, steps_of
from tests.support.jira_world import TRACKERS


@click.command()
@click.option("--first", default=0, help="The first story's seed.")
@click.option("--stories", default=2000)
@click.option("--planted", is_flag=True, help="Play until each planted fault is caught.")
@click.option("--tracker", type=click.Choice(TRACKERS), default=TRACKERS[0])
def main(first, stories, planted, tracker):
    logging.disable()
    seeds = range(first, first + stories)
    raise SystemExit(not (catches_all if planted else all_hold)(seeds, tracker))


def all_hold(seeds, tracker):
    answers, failed = Counter(), []
    for seed in seeds:
        try:
            answers += play(seed, tracker)
        except Exception:
            failed.append(seed)
            traceback.print_exc(limit=-2)
    click.echo(f"{len(seeds)} stories, failed: {failed}, judged: {dict(sorted(answers.items()))}")
    return not failed


def catches_all(seeds, tracker):
    missed = []
    for name, (pattern, *_) in FAULTS.items():
        likely = (seed for seed in seeds if re.search(pattern, str(list(steps_of(seed, tracker)))))
        with planted(name):
            caught = next(filter(None, (_objection(seed, tracker) for seed in likely)), None)
        click.echo(f"{name}: {caught or 'MISSED'}")
        missed += [] if caught else [name]
    return not missed


def _objection(seed, tracker):
    try:
        play(seed, tracker)
    except AssertionError as error:
        return f"story {seed}, {error}"
    return None


main()
