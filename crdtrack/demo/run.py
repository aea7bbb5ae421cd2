"""Running the demo, or its Bugzilla alone."""

import shlex
import subprocess
import sys
import threading
from collections.abc import Callable

from crdtrack.actions.tokens import create_token
from crdtrack.demo.bugzilla.server import StandIn
from crdtrack.demo.stage import Stage, set_stage
from crdtrack.demo.story import QE, play
from crdtrack.model.errors import Unreachable
from crdtrack.model.people import SERVICE
from crdtrack.web.server import listen

Say = Callable[[str], None]


def run_demo(say: Say, port: int | None) -> None:
    """Play the story, then serve its outcome on `port` until interrupted. None serves nothing."""
    if port is not None:
        with listen("127.0.0.1", port) as listener:  # Better to fail now than after the story.
            port = listener.getsockname()[1]
    with set_stage() as stage:
        say("The builds are samples and Bugzilla is a stand-in. The jobs are the real ones.\n")
        for line in play(stage):
            say(line)
        if port is not None:
            _serve(say, stage, port)


def run_stand_in(say: Say, port: int) -> None:
    with StandIn(port) as bugzilla:
        say(f"A Bugzilla stand-in, empty and in memory, is at {bugzilla.url}")
        say("Each account's API key is its name, such as bot or human. Stop with Ctrl-C.")
        threading.Event().wait()


def _serve(say: Say, stage: Stage, port: int) -> None:
    crdtrack = [sys.executable, "-m", "crdtrack", "--config", str(stage.config_file)]
    say(
        f"\ncrdtrack:          http://127.0.0.1:{port}/"
        f"\nBugzilla stand-in: {stage.bugzilla.url}/"
        f"\nToken for writes:  {create_token(stage.service, SERVICE, QE)}"
        f"\nTry:               {shlex.join([*crdtrack, 'failures'])}"
        "\nStop with Ctrl-C. Nothing is kept."
    )
    # A process of its own, because gunicorn forks and this one has threads.
    with subprocess.Popen([*crdtrack, "serve", "--port", str(port)]) as server:
        try:
            if server.wait():
                raise Unreachable("the demo's server stopped")
        finally:
            server.terminate()
            server.wait()
