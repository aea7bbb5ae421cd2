"""`crdtrack build`."""

from typing import Any, BinaryIO

import click

from crdtrack.actions import builds as actions
from crdtrack.cli.context import call, show
from crdtrack.cli.options import choice_of, config_option, format_option
from crdtrack.cli.output import say
from crdtrack.cli.progress import show_progress
from crdtrack.model.builds import BuildState
from crdtrack.model.text import one_line
from crdtrack.reports.builds import Builds, BuildView, list_builds
from crdtrack.sources.files import read_given
from crdtrack.sources.limits import TOTAL_BYTES

_DIGEST_SHOWN = len("sha256:") + 12


@click.group()
@config_option
def build() -> None:
    """List builds, get one scanned without waiting for a poll, or discard one."""


@build.command("list")
@config_option
@click.option("--release", metavar="X.Y")
@click.option("--stream", metavar="NAME")
@click.option("--state", type=choice_of(BuildState))
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@format_option
def list_newest(output: str, **filters: Any) -> None:
    """List the newest builds."""
    show(call(list_builds, **filters), output, _say_builds)


@build.command()
@config_option
@click.argument("stream")
@click.argument("name", metavar="BUILD")
@format_option
def scan(stream: str, name: str, output: str) -> None:
    """Poll a stream now, and exit 0 once this build of it is scanned."""
    with show_progress():
        view = call(actions.scan_now, stream, name)
    show(view, output, _say_build)


@build.command()
@config_option
@click.argument("stream")
@click.argument("dump", type=click.File("rb"))
@format_option
def upload(stream: str, dump: BinaryIO, output: str) -> None:
    """Add a cluster's dump as a build: `oc get -o yaml` output, or an archive of a must-gather."""
    given = read_given(dump, TOTAL_BYTES)
    builds = call(actions.upload_dump, stream, given.data, given.path)
    show(builds, output, _say_builds)


@build.command()
@config_option
@click.argument("stream")
@click.argument("name", metavar="BUILD")
@format_option
def discard(stream: str, name: str, output: str) -> None:
    """Take a build that does not belong out of a stream's history.

    First delete its tag, or narrow the stream: a build that is still listed returns, unless it
    contradicts its name. Verdicts that rest on it alone are taken back.
    """
    show(call(actions.discard_build, stream, name), output, _say_builds)


def _say_builds(found: Builds) -> None:
    for each in found.builds:
        _say_build(each)
    if not found.builds:
        say("There are no such builds. To look for new ones: crdtrack sync")


def _say_build(view: BuildView) -> None:
    kubernetes = view.kubernetes and f"Kubernetes {view.kubernetes}"
    facts = [
        view.stream,
        view.digest[:_DIGEST_SHOWN],
        view.phase,
        kubernetes,
        view.baseline and "baseline",
        view.problem,
    ]
    say(f"{view.state:<10}  {one_line(view.name)}  ({', '.join(map(str, filter(None, facts)))})")
