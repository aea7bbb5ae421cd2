"""The service with ten years of history, beside the same with one."""

import gc
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import count
from uuid import uuid4

from flask import Flask
from sqlalchemy import func, select
from werkzeug.test import TestResponse

from benchmarks.history.addresses import addresses, rare_addresses
from benchmarks.history.installation import Installation, kept, opened
from benchmarks.history.script import END, SPRINTS_A_YEAR, Line, Script, ScriptedBuild
from benchmarks.measuring import Bench, target
from benchmarks.timing import Timing, p95, paired_ratio, show_timings, taking_turns, timed, usual
from crdtrack.access.actions import create_token
from crdtrack.db.tables import metadata
from crdtrack.history.jobs.polling import follow_streams
from crdtrack.model.people import Actor, Role
from crdtrack.service.tally import Tally
from crdtrack.web.app import create_app

DECADE, YEAR = Script(10 * SPRINTS_A_YEAR), Script(SPRINTS_A_YEAR)
MOST_SLOWDOWN = 1.5
MOST_MILLISECONDS = 100
_Addresses = Callable[[Flask, Installation, Script], dict[str, str]]
_ADMIN = Actor("benchmark", Role.ADMIN, sees_restricted=True)


def pages(bench: Bench) -> Iterator[bool]:
    """Every page and route that reads, with each of its filters, at ten years and at one"""
    yield from _read_all(bench, addresses)
    # Apart, or these many quick ones would bring the p95 down.
    print("  Each filter with every one of its choices, or with a value that matches nothing:")
    yield from _read_all(bench, rare_addresses)


def _read_all(bench: Bench, find: _Addresses) -> Iterator[bool]:
    with _both_sizes(bench) as sizes:
        large, small = _equal_requests(sizes, find)
        print(f"  {'':56}{'wall ms':>9}{'p95 ms':>8}{'ratio':>7}{'CPU ms':>8}  queries")
        ratios, more_queries, seconds, slow = {}, [], [], 0
        for label in large:
            ours, theirs = taking_turns(bench.runs, large[label], small[label])
            walls, ten, one = [each.wall_seconds for each in ours], usual(ours), usual(theirs)
            ratios[label] = paired_ratio(ours, theirs)
            more_queries += [label] * (ten.queries > one.queries)
            seconds += walls
            slow += p95(walls) * 1000 > MOST_MILLISECONDS
            print(
                f"  {label:56}{ten.wall_seconds * 1000:9.1f}{p95(walls) * 1000:8.1f}"
                f"{ratios[label]:7.2f}{ten.cpu_seconds * 1000:8.1f}"
                f"  {ten.queries} against {one.queries}",
                flush=True,
            )
    within = sum(ratio <= MOST_SLOWDOWN for ratio in ratios.values())
    print(f"  {within} of {len(ratios)} addresses are within the ratio", end="; ")
    print(f"{slow} have a p95 over {MOST_MILLISECONDS} ms")
    worst = max(ratios, key=ratios.__getitem__)
    yield target("p95 of all requests, in ms", p95(seconds) * 1000, at_most=MOST_MILLISECONDS)
    yield target(f"worst time ratio ({worst})", ratios[worst], at_most=MOST_SLOWDOWN)
    yield target("addresses that take more queries", len(more_queries), at_most=0)


def one_more_scan(bench: Bench) -> Iterator[bool]:
    """Poll a stream and scan one more build, at ten years and at one"""
    with _both_sizes(bench) as sizes:
        minutes = count()
        for what, breaks in (("no CRD changes", False), ("a CRD breaks", True)):
            print(f"  {what}:")
            yield _compare(bench, *(partial(_scan, *each, minutes, breaks) for each in sizes))


def idle_sync(bench: Bench) -> Iterator[bool]:
    """A sync with nothing new, at ten years and at one"""
    with _both_sizes(bench) as sizes:
        yield _compare(bench, *(partial(timed, installation.sync) for installation, _ in sizes))


@contextmanager
def _both_sizes(bench: Bench) -> Iterator[list[tuple[Installation, Script]]]:
    """Copies, as a benchmark may write."""
    with ExitStack() as stack:
        sizes = []
        for name, script in (("ten years", DECADE), ("one year", YEAR)):
            folder = shutil.copytree(kept(script), bench.folder() / "copy")
            stack.callback(shutil.rmtree, folder)
            sizes.append((stack.enter_context(opened(folder, script)), script))
            print(f"  {name}: {_contents(sizes[-1][0])}")
        gc.freeze()  # The stand-in's 20,000 bugs are no part of crdtrack.
        print("  The one year is the last of the ten: the same streams, and the same open work.")
        yield sizes


def _contents(installation: Installation) -> str:
    names = ("builds", "bugs", "links", "failures", "advisories", "events", "audit")
    with installation.database.read() as tx:
        rows = {n: tx.scalar(select(func.count()).select_from(metadata.tables[n])) for n in names}
    return ", ".join(f"{name} {number:,}" for name, number in rows.items())


def _equal_requests(
    sizes: list[tuple[Installation, Script]], find: _Addresses
) -> list[dict[str, Callable[[], Timing]]]:
    """A list is asked for as many rows as the one year has, so that both replies are alike."""
    large, small = (_Reader(*each, find) for each in sizes)
    limits = {label: small.limit_filled_by(label) for label in small.addresses}
    gc.freeze()  # As `crdtrack serve` does.
    return [
        {label: partial(timed, partial(reader.get, label, limits[label])) for label in limits}
        for reader in (large, small)
    ]


class _Reader:
    def __init__(self, installation: Installation, script: Script, find: _Addresses) -> None:
        app = create_app(installation)
        token = create_token(installation, _ADMIN, replace(_ADMIN, name=f"reader-{uuid4().hex}"))
        self._client, self._headers = app.test_client(), {"Authorization": f"Bearer {token}"}
        self._paged = {
            path
            for path, methods in app.api_doc["paths"].items()
            if any(each["name"] == "limit" for each in methods.get("get", {}).get("parameters", []))
        }
        self.addresses = find(app, installation, script)

    def get(self, label: str, limit: int | None = None) -> TestResponse:
        address = self.addresses[label] + (f"&limit={limit}" if limit else "")
        reply = self._client.get(address, headers=self._headers)
        assert reply.status_code == 200, f"{address}: {reply.status}\n{reply.text}"
        return reply

    def limit_filled_by(self, label: str) -> int | None:
        if label.partition("?")[0] not in self._paged:
            return None
        lists = (rows for rows in self.get(label).get_json().values() if isinstance(rows, list))
        return max((len(r) for r in lists if r and isinstance(r[0], dict)), default=None)


def _scan(
    installation: Installation, script: Script, minutes: Iterator[int], breaks: bool
) -> Timing:
    line, crds, number = Line(0, "nightly"), script.crds_after(0, 0), next(minutes)
    if breaks:
        victim = crds[script.crds // 4 + number // 2 % (script.crds // 2)]
        crds[victim.number] = victim._replace(revision=f"late {number // 2}", fails="explain")
    installation.publish(ScriptedBuild(line, END + timedelta(minutes=number), 0), crds)
    streams, tally = [s for s in installation.config.streams if s.name == line.name], Tally()
    timing = timed(lambda: follow_streams(installation, streams, tally))
    assert len(tally.scanned) == 1, tally
    return timing


def _compare(bench: Bench, large: Callable[[], Timing], small: Callable[[], Timing]) -> bool:
    ten, one = map(usual, taking_turns(bench.runs, large, small))
    show_timings("ten years", ten, "one year", one)
    return target("time ratio", ten.wall_seconds / one.wall_seconds, at_most=MOST_SLOWDOWN)
