"""Data goes to stdout, everything else to stderr, and the exit status is the answer."""

import json
from typing import Any

import click

from crdtrack.model.text import printable

YES = 0
NO = 1
COULD_NOT_TELL = 2


def say(text: str = "") -> None:
    click.echo(printable(text))


def say_quoted(text: str) -> None:
    for line in text.split("\n"):
        say(f"  | {line}".rstrip())


def say_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2))


def warn(message: str) -> None:
    click.echo(f"crdtrack: {printable(message)}", err=True)
