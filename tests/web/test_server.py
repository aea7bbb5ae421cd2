import os
import re
import signal
import sys
from threading import Event

import requests

from crdtrack.history.store.builds import all_turns
from tests.support.processes import crdtrack, eventually, in_background
from tests.support.registry import FakeRegistry
from tests.support.world import bad, good, nightly, stream

ELECTED = r"\[(\d+)\] the schedule is running"


def test_serve_runs_one_scheduler_and_another_worker_takes_over_if_it_dies(world):
    world.arrives(nightly(1), good())
    arguments = ("serve", "--config", world.config_file, "--port", 0, "--processes", 3)
    with in_background(world.folder / "log", *arguments) as server:
        url = server.wait_for(r"serving on (\S+)")
        server.wait_for("(the first sync is done)")
        assert requests.get(f"{url}/readyz", timeout=30).json() == {"status": "ok"}
        (first,) = re.findall(ELECTED, server.output)

        world.publish(nightly(2), bad())
        os.kill(int(first), signal.SIGKILL)

        eventually(world.sent, "the regression to be announced")
        assert len(re.findall(ELECTED, server.output)) == 2
        assert server.stop() == 0
    assert "Traceback" not in server.output


def test_sigterm_lets_serve_finish_its_scan(world):
    world.publish(nightly(1), bad())
    asked, go = Event(), Event()

    def hold(request):
        if "/blobs/" in request.path:
            asked.set()
            go.wait(60)

    with FakeRegistry(world.layout) as registry:
        registry.intercept = hold
        source = {"repository": registry.repository, "tags": "*.nightly-*"}
        world.configure(streams=[stream("nightly", layout=None, registry=source)])
        arguments = ("serve", "--config", world.config_file, "--port", 0, "--processes", 1)
        with in_background(world.folder / "log", *arguments) as server:
            assert asked.wait(60)
            server.process.terminate()
            server.wait_for("(finishing the jobs in hand)")
            go.set()
            assert server.process.wait(60) == 0

    with world.service.database.read() as tx:
        # On PostgreSQL, adding it to the history is a job of its own.
        assert world.failures() or any(all_turns(tx).values())


def test_the_wsgi_entry_serves_the_configured_api_and_starts_no_thread(world, request):
    script = (
        "import threading; from app import app; "
        "print(app.test_client().get('/api/v1/streams').status_code, threading.active_count())"
    )
    env = {"CRDTRACK_CONFIG": str(world.config_file)}

    done = crdtrack("-c", script, command=[sys.executable], env=env, cwd=request.config.rootpath)

    assert done.stdout == "401 1\n", done.stderr
