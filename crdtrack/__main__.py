"""The start of the `crdtrack` process."""

import atexit
import gc
import os
import sys
from contextlib import suppress


def run() -> None:
    # A parsed CRD is many objects and no cycles, so frequent collections only cost time.
    # The check of a release image ends before the first.
    gc.set_threshold(250_000)
    status: list[int] = []
    atexit.register(_leave, status)  # Before any import, so that it is the last to run.
    from crdtrack.cli.main import main

    try:
        main(prog_name="crdtrack")
    except SystemExit as end:
        if isinstance(end.code, int):
            status.append(end.code)
        raise


def _leave(status: list[int]) -> None:
    """Threads have ended and exit handlers have run. Python would now free each object in turn."""
    if status:
        with suppress(OSError, ValueError):  # Python tries again, and reports it.
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(*status)


if __name__ == "__main__":
    run()
