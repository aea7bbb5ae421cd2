"""Running the demo, or one of its trackers alone."""

import shlex
import shutil
import subprocess
import sys
import textwrap
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from crdtrack.access.actions import create_token
from crdtrack.advisories.policy.values import Readiness
from crdtrack.advisories.views import list_advisories
from crdtrack.backports.views import list_gaps
from crdtrack.dashboards.failures import list_failures
from crdtrack.demo.bugzilla import server as bugzilla
from crdtrack.demo.jira import api as jira
from crdtrack.demo.stage import Stage, set_stage
from crdtrack.demo.story import CHAPTERS, QE, listed
from crdtrack.model.errors import Unreachable
from crdtrack.model.history import FailureState
from crdtrack.model.people import SERVICE
from crdtrack.service import Service
from crdtrack.triage.policy.queue import Group
from crdtrack.triage.views import show_queue
from crdtrack.web.server import listen

Say = Callable[[str], None]
_CRDTRACK = (sys.executable, "-m", "crdtrack")
_STAND_INS = {"Bugzilla": bugzilla.StandIn, "Jira": jira.StandIn}
_WIDEST = 120
_NEEDS = {Group.WAITING_FOR_BUILD: "waits for a build", Group.NO_CHECK: "is not linked yet"}


def run_demo(say: Say, port: int | None) -> None:
    """Play the story, then serve its outcome on `port` until interrupted. None serves nothing."""
    if port is not None:
        with listen("127.0.0.1", port) as listener:  # Better to fail now than after the story.
            port = listener.getsockname()[1]
    with set_stage() as stage:
        _tell_story(say, stage)
        url = None if port is None else f"http://127.0.0.1:{port}"
        _show_pages(say, stage, url)
        if url is None:
            say("\nRun it without --once to see these on the pages.")
            return
        _invite(say, stage, url)
        _serve(stage, port)


def run_stand_in(say: Say, tracker: str, port: int) -> None:
    with _STAND_INS[tracker](port) as stand_in:
        say(f"A {tracker} stand-in, empty and in memory, is at {stand_in.url}")
        say("Each account's API key or token is its name, such as bot or human. Stop with Ctrl-C.")
        threading.Event().wait()


def _tell_story(say: Say, stage: Stage) -> None:
    say("Three weeks of a release, with the faults of five real bugs.")
    say("The builds are samples, and Bugzilla and Jira are stand-ins. The jobs are the real ones.")
    for chapter in CHAPTERS:
        say(f"\n{chapter.heading}")
        for number, step in enumerate(chapter.steps(stage), 1):
            line, *quotes = step.splitlines()
            say(_wrapped(line, f"  {number}. ", "     "))
            for quote in quotes:
                say(_wrapped(quote, "     | ", "     | "))


def _wrapped(text: str, first: str, further: str) -> str:
    width = min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    return textwrap.fill(
        text, width, initial_indent=first, subsequent_indent=further, break_on_hyphens=False
    )


def _show_pages(say: Say, stage: Stage, url: str | None) -> None:
    say("\nLeft for you")
    found = list(pages_to_visit(stage.service))
    width = max(len(page.what) for page in found)
    for what, path in found:
        say(f"  {what:{width}}  {url}{path}" if url else f"  {what}")


def _invite(say: Say, stage: Stage, url: str) -> None:
    script = Path(sys.executable).with_name("crdtrack")
    crdtrack = shlex.join([str(script)] if script.exists() else _CRDTRACK)
    say(
        f"\nStart here:         {url}/"
        f"\nToken to sign in:   {create_token(stage.service, SERVICE, QE)}"
        f"\nBugzilla stand-in:  {stage.bugzilla.url}/"
        f"\nJira stand-in:      {stage.jira.url}/"
        f"\nCommand line:       export CRDTRACK_CONFIG={shlex.quote(str(stage.config_file))}"
        f"\n                    {crdtrack} failures"
        "\n\nReading needs no token. Stop with Ctrl-C: nothing is kept.\n"
    )


def _serve(stage: Stage, port: int | None) -> None:
    # A process of its own, because gunicorn forks and this one has threads.
    command = [*_CRDTRACK, "--config", str(stage.config_file), "serve", "--port", str(port)]
    with subprocess.Popen(command) as server:
        try:
            if server.wait():
                raise Unreachable("the demo's server stopped")
        finally:
            server.terminate()
            server.wait()


class PageToVisit(NamedTuple):
    what: str
    path: str


def pages_to_visit(service: Service) -> Iterator[PageToVisit]:
    for answer in (Readiness.READY, Readiness.BLOCKED):
        advisories = list_advisories(service, QE, readiness=answer).advisories
        yield PageToVisit(f"{answer.title()}: {listed(a.name for a in advisories)}", "/advisories")

    gaps = list_gaps(service, QE).gaps
    states = listed(f"{gap.release} {gap.state}" for gap in gaps)
    yield PageToVisit(f"Backport gaps: {states}", "/backports")

    regressions = list_failures(service, QE, state=FailureState.OPEN, regression=True).failures
    for failure in [each for each in regressions if not each.bugs][-1:]:
        yield PageToVisit(f"{failure.crd} regressed, and has no bug", f"/failures/{failure.id}")

    for bug in show_queue(service, QE).bugs:
        yield PageToVisit(
            f"Bug {bug.id} is ON_QA, and {_NEEDS.get(bug.group, bug.group)}", f"/bugs/{bug.id}"
        )
