"""crdtrack as a user runs it: in a process of its own."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

_PATIENCE_SECONDS = 60
CRDTRACK = (sys.executable, "-m", "crdtrack")


def crdtrack(*arguments, command=CRDTRACK, env=None, **options):
    return subprocess.run(
        [*command, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=_PATIENCE_SECONDS * 2,
        check=False,
        **options,
    )


def eventually(condition, what):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Background:
    def __init__(self, process, log):
        self.process, self._log = process, log

    @property
    def output(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        """The first group of the pattern, once the process has printed it."""

        def search():
            running, match = self.process.poll() is None, re.search(pattern, self.output)
            assert match or running, f"it exited without printing {pattern}:\n{self.output}"
            return match

        return eventually(search, pattern)[1]

    def stop(self):
        self.process.terminate()
        return self.process.wait(_PATIENCE_SECONDS)


@contextmanager
def in_background(log, *arguments, env=None):
    with log.open("w") as output:
        command = [*CRDTRACK, *map(str, arguments)]
        process = subprocess.Popen(
            command, stdout=output, stderr=output, env=os.environ | (env or {})
        )
    running = Background(process, log)
    try:
        yield running
    finally:
        running.stop()
