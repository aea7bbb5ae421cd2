"""`crdtrack demo`."""

import logging
import signal
from contextlib import suppress

import click

from crdtrack.cli.logs import log_to_stderr
from crdtrack.cli.output import say


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), help="[default: 8080; 8081 for Bugzilla]")
@click.option("--once", is_flag=True, help="Exit after the story instead of serving.")
@click.option("--bugzilla-only", is_flag=True, help="Run only the Bugzilla stand-in, empty.")
def demo(port: int | None, once: bool, bugzilla_only: bool) -> None:
    """Play four bugs from detection to erratum on samples, then serve the pages.

    It needs no config and no network, and keeps nothing.
    """
    from crdtrack.demo.run import run_demo, run_stand_in

    if once and bugzilla_only:
        raise click.UsageError("--once and --bugzilla-only exclude each other")
    log_to_stderr(level=logging.WARNING)
    for stop in (signal.SIGTERM, signal.SIGHUP):  # Clean up as on Ctrl-C.
        if signal.getsignal(stop) is not signal.SIG_IGN:  # nohup
            signal.signal(stop, signal.default_int_handler)
    if once:
        run_demo(say, None)
        return
    with suppress(KeyboardInterrupt):
        if bugzilla_only:
            run_stand_in(say, 8081 if port is None else port)
        else:
            run_demo(say, 8080 if port is None else port)
