"""What commands print: data on stdout, messages and progress on stderr, and the exit status."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any, TextIO

import click

from crdtrack.model.text import printable

YES = 0
NO = 1
COULD_NOT_TELL = 2
QUIET_SECONDS = 1.0
REDRAW_SECONDS = 0.1
_BAR_COLUMNS = 20
_MEGABYTE = 1_000_000


def say(text: str = "") -> None:
    click.echo(printable(text))


def say_quoted(text: str) -> None:
    for line in text.split("\n"):
        say(f"  | {line}".rstrip())


def say_json(data: Any) -> None:
    click.echo(json.dumps(data, indent=2))


def warn(message: str) -> None:
    click.echo(f"crdtrack: {printable(message)}", err=True)


if TYPE_CHECKING:
    from crdtrack.sources.common import Download


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw the block's downloads on stderr, if that is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield
        return

    from crdtrack.sources.common import reporting

    with closing(_Display(sys.stderr)) as display, reporting(display.update):
        yield


class _Display:
    """A thread draws, so that a download which has stalled is seen too.

    The line is erased as each download ends, before its caller can print anything.
    """

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._lock = Lock()
        self._closed = Event()
        self._painter: Thread | None = None
        self._download: Download | None = None
        self._began = 0.0
        self._quiet_until = time.monotonic() + QUIET_SECONDS
        self._drawn = 0

    def update(self, download: "Download") -> None:
        with self._lock:
            if self._download is None:
                self._began = time.monotonic()
            self._download = None if download.ended else download
        if download.ended:
            self.close()  # Or its thread would keep the judging on one core.
        elif self._painter is None:
            self._closed.clear()
            self._painter = Thread(target=self._paint, name="progress", daemon=True)
            self._painter.start()

    def close(self) -> None:
        self._closed.set()
        if self._painter:
            self._painter.join()
        self._painter = None
        self._erase()

    def _paint(self) -> None:
        self._closed.wait(self._quiet_until - time.monotonic())
        while not self._closed.wait(REDRAW_SECONDS):
            with self._lock:
                if self._download:
                    # A line that reaches the last column wraps, and could not be drawn over.
                    width = self._columns() - 1
                    line = describe(self._download, time.monotonic() - self._began, width)
                    self._write(f"\r{line.ljust(min(self._drawn, width))}")
                    self._drawn = len(line)

    def _erase(self) -> None:
        if self._drawn:
            self._write(f"\r{' ' * min(self._drawn, self._columns() - 1)}\r")
            self._drawn = 0

    def _columns(self) -> int:
        with suppress(OSError, ValueError):
            return os.get_terminal_size(self._terminal.fileno()).columns or 80
        return 80

    def _write(self, text: str) -> None:
        with suppress(OSError):  # A terminal that has gone must not fail the pull.
            self._terminal.write(text)
            self._terminal.flush()


def describe(download: "Download", seconds: float, width: int) -> str:
    """The fullest wording that fits in `width`."""
    received = download.received / _MEGABYTE
    bar, amount = "", f"{received:.1f} MB"
    if download.size:
        filled = min(_BAR_COLUMNS, _BAR_COLUMNS * download.received // download.size)
        bar = f"[{'#' * filled:-<{_BAR_COLUMNS}}]"
        amount = f"{received:.1f}/{download.size / _MEGABYTE:.1f} MB"
    figures = f"{amount} {seconds:.0f}s"
    blob = download.digest.partition(":")[2][:12]
    for parts in (
        (download.repository, blob, bar, figures),
        (download.repository.rpartition("/")[2], blob, bar, figures),
        (blob, bar, figures),
        (figures,),
    ):
        line = " ".join(filter(None, ("Pulling", *parts)))
        if len(line) <= width:
            break
    return line[:width]
