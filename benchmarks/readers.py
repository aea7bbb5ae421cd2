"""Fifty readers of `crdtrack serve`, while it scans a backlog into ten years of history."""

import random
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from statistics import median
from threading import Event

import requests
from sqlalchemy import delete

from benchmarks.decade import DECADE
from benchmarks.history.addresses import addresses
from benchmarks.history.installation import Installation, kept, opened
from benchmarks.history.script import END, Line, ScriptedBuild
from benchmarks.measuring import Bench, target
from benchmarks.timing import p95
from crdtrack.bugs.jobs.mirror import mirror
from crdtrack.db.tables.bugs import readable_bugs
from crdtrack.demo.bugzilla.server import StandIn
from crdtrack.history.views.builds import list_builds
from crdtrack.model.builds import BuildState
from crdtrack.web.app import create_app
from tests.support.processes import in_background
from tests.support.world import QE

READERS, BACKLOG = 50, 20
_LINE = Line(0, "nightly")
_PATIENCE_SECONDS = 900
# Filters, and what needs a token or asks Bugzilla.
_LEFT_OUT = re.compile(r"\?|tokens|suggestions|current|tracker")


def readers(bench: Bench) -> Iterator[bool]:
    """Fifty readers who never pause, during a backfill, at ten years on SQLite"""
    folder = shutil.copytree(kept(DECADE), bench.folder() / "copy")
    with StandIn() as bugzilla, opened(folder, DECADE, bugzilla.url) as installation:
        # Or the server would take this Bugzilla for a new one, and ask it for every bug.
        mirror(replace(installation, now=lambda: END))
        with installation.database.write() as tx:
            tx.execute(delete(readable_bugs))  # It lists none, so all would seem to be hidden.
        found = addresses(create_app(installation), installation, DECADE)
        paths = [path for label, path in found.items() if not _LEFT_OUT.search(label)]
        last = _publish_backlog(installation)
        arguments = ("serve", "--port", "0", "--config", folder / "crdtrack.yaml")
        with in_background(folder / "log", *arguments) as server:
            url, done = server.wait_for(r"serving on (http\S+)"), Event()
            began = time.monotonic()
            with ThreadPoolExecutor(READERS) as pool:
                reading = [pool.submit(_read, url, paths, seed, done) for seed in range(READERS)]
                try:
                    _wait_until_scanned(installation, last)
                finally:
                    done.set()
            took = time.monotonic() - began
        faults = server.output.count("Traceback")
    replies = [reply for each in reading for reply in each.result()]
    seconds, errors = [each for each, _ in replies], [error for _, error in replies if error]
    print(f"  {BACKLOG} builds scanned and {len(replies):,} requests answered in {took:.0f} s")
    print(f"  {len(replies) / took:.0f} a second over {len(paths)} addresses", end="; ")
    print(f"median {median(seconds):.2f} s, p95 {p95(seconds):.2f} s")
    for error in sorted(set(errors)):
        print(f"  {error}")
    yield target("errors", len(errors) + faults, at_most=0)


def _publish_backlog(installation: Installation) -> str:
    """Each build breaks one CRD, and mends the one before. Returns the last one's name."""
    for number in range(BACKLOG):
        crds = DECADE.crds_after(0, 0)
        crds[30 + number] = crds[30 + number]._replace(revision="late", fails="explain")
        build = ScriptedBuild(_LINE, END + timedelta(minutes=number), 0)
        installation.publish(build, crds)
    return build.name


def _wait_until_scanned(installation: Installation, name: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not list_builds(installation, QE, name=name, state=BuildState.SCANNED).builds:
        assert time.monotonic() < deadline, f"{name} was never scanned"
        time.sleep(0.5)


def _read(url: str, paths: Sequence[str], seed: int, done: Event) -> list[tuple[float, str | None]]:
    """Each request's seconds, and what went wrong with it."""
    replies, chance = [], random.Random(seed)
    with requests.Session() as session:
        session.trust_env = False
        while not done.is_set():
            path, began, error = chance.choice(paths), time.perf_counter(), None
            try:
                session.get(url + path, timeout=60).raise_for_status()
            except requests.RequestException as failure:
                error = f"{path}: {failure}"
            replies.append((time.perf_counter() - began, error))
    return replies
