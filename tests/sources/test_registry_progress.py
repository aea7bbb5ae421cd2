"""A long pull shows on a terminal, and nowhere else."""

import json
import os
import pty
import select
import subprocess
import sys
import termios
from contextlib import suppress
from dataclasses import replace
from threading import Event

import pytest

from crdtrack.cli import output
from crdtrack.model.errors import Unreachable
from crdtrack.sources.common import Download, reporting
from tests.sources.samples import RELEASE, add_layer
from tests.support.processes import CRDTRACK
from tests.support.registry import FakeRegistry
from tests.support.world import good, nightly, stream

COLUMNS = 60


class Terminal:
    def __init__(self):
        self._screen, self.device = pty.openpty()
        termios.tcsetwinsize(self.device, (24, COLUMNS))
        self._written = b""

    def wait_for(self, text):
        while text.encode() not in self._written:
            assert select.select([self._screen], [], [], 60)[0], self._written
            self._written += os.read(self._screen, 4096)

    def close(self):
        """All that was written."""
        os.close(self.device)
        with suppress(OSError):  # That is how Linux says that nobody is left to write.
            while more := os.read(self._screen, 4096):
                self._written += more
        os.close(self._screen)
        return self._written.decode()


def visible(written):
    """The lines that stay on the screen, where a carriage return lets text be overwritten."""
    lines = []
    for line in written.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return lines


def stall_blobs(registry):
    resume = Event()
    registry.intercept = lambda r: (
        replace(registry.serve(r), stall=resume) if "/blobs/" in r.path else None
    )
    return resume


def test_a_stalled_pull_shows_on_the_terminal_and_leaves_no_trace_there_or_in_json(world):
    world.publish(nightly(1), good())
    terminal = Terminal()
    with FakeRegistry(world.layout) as registry:
        source = {"repository": registry.repository, "tags": nightly(1)}
        world.configure(streams=[stream("nightly", layout=None, registry=source)])
        resume = stall_blobs(registry)
        command = [*CRDTRACK, "--config", world.config_file, "sync", "--format", "json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal.device) as process:
            try:
                terminal.wait_for("Pulling")
            finally:
                resume.set()
            assert json.load(process.stdout)["scanned"] == [nightly(1)]

    written = terminal.close()
    assert max(len(part) for part in written.split("\r") if "Pulling" in part) < COLUMNS
    assert [line for line in visible(written) if line and nightly(1) not in line] == []
    assert "Pulling" not in "".join(visible(written))


@pytest.mark.parametrize("words", [["check"], ["diff", "-"], ["explain", "widgets", "--in"]])
def test_each_command_that_takes_a_target_shows_its_pull(registry, digest, words):
    terminal, resume = Terminal(), stall_blobs(registry)
    command = [*CRDTRACK, *words, f"{registry.repository}@{digest}"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=terminal.device):
        try:
            terminal.wait_for("Pulling")
        finally:
            resume.set()
    assert "Pulling" not in "".join(visible(terminal.close()))


def test_a_quick_pull_shows_nothing(repository, digest, monkeypatch):
    monkeypatch.setattr(output, "QUIET_SECONDS", 60)
    monkeypatch.setattr(output, "REDRAW_SECONDS", 0)
    terminal = Terminal()
    with open(terminal.device, "w", closefd=False) as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        with output.show_progress():
            repository.read(digest)
    assert terminal.close() == ""


def test_nothing_is_drawn_on_a_pipe(repository, digest, monkeypatch, capfd):
    monkeypatch.setattr(output, "QUIET_SECONDS", 0)
    monkeypatch.setattr(output, "REDRAW_SECONDS", 0)
    with output.show_progress():
        repository.read(digest)
    assert capfd.readouterr() == ("", "")


def test_every_download_is_reported_to_its_end_even_a_failed_one(
    layout, registry, repository, digest
):
    top, seen = add_layer(layout, RELEASE), []
    registry.cut_blobs = {top["digest"]}
    with reporting(seen.append), pytest.raises(Unreachable):
        repository.read(digest)

    config, cut = (download for download in seen if download.ended)
    assert config.received == config.size
    assert (cut, cut.digest, cut.size) == (seen[-1], top["digest"], top["size"])
    assert cut.received < cut.size


@pytest.mark.parametrize(
    ("size", "width", "line"),
    [
        (8e6, 79, "Pulling a.test/ocp/release abcdefabcdef [#####---------------] 2.0/8.0 MB 3s"),
        (8e6, 70, "Pulling release abcdefabcdef [#####---------------] 2.0/8.0 MB 3s"),
        (8e6, 30, "Pulling 2.0/8.0 MB 3s"),
        (8e6, 4, "Pull"),
        (None, 79, "Pulling a.test/ocp/release abcdefabcdef 2.0 MB 3s"),
    ],
)
def test_the_line_is_the_fullest_that_fits(size, width, line):
    digest = f"sha256:{'abcdef' * 10}"
    download = Download("a.test/ocp/release", digest, 2_000_000, size and int(size))
    assert output.describe(download, 3.2, width) == line
