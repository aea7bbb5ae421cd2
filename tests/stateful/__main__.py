"""Play many stories, or show that they catch each planted fault."""

import logging
import re
import traceback
from collections import Counter

import click

import tests.conftest  # noqa: F401  It makes a world quicker to set up.
from tests.stateful.planted import FAULTS, planted
from tests.stateful.story import play, steps_of


@click.command()
@click.option("--first", default=0, help="The first story's seed.")
@click.option("--stories", default=2000)
@click.option("--planted", is_flag=True, help="Play until each planted fault is caught.")
def main(first, stories, planted):
    logging.disable()
    seeds = range(first, first + stories)
    raise SystemExit(not (catches_all(seeds) if planted else all_hold(seeds)))


def all_hold(seeds):
    answers, failed = Counter(), []
    for seed in seeds:
        try:
            answers += play(seed)
        except Exception:
            failed.append(seed)
            traceback.print_exc(limit=-2)
    click.echo(f"{len(seeds)} stories, failed: {failed}, judged: {dict(sorted(answers.items()))}")
    return not failed


def catches_all(seeds):
    missed = []
    for name, (pattern, *_) in FAULTS.items():
        likely = (seed for seed in seeds if re.search(pattern, str(list(steps_of(seed)))))
        with planted(name):
            caught = next(filter(None, map(_objection, likely)), None)
        click.echo(f"{name}: {caught or 'MISSED'}")
        missed += [] if caught else [name]
    return not missed


def _objection(seed):
    try:
        play(seed)
    except AssertionError as error:
        return f"story {seed}, {error}"
    return None


main()
