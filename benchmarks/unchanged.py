"""The service scanning a build in which no CRD changed, beside its own first scan."""

from collections.abc import Iterator
from unittest.mock import patch

from benchmarks.files import crd_folder
from benchmarks.image import TAG
from benchmarks.measuring import Bench, target
from benchmarks.timing import Timing, show_timings, timed, usual
from crdtrack.history.jobs import unpacking
from crdtrack.history.jobs.polling import follow_streams
from crdtrack.service.tally import Tally
from tests.support.world import World, nightly, running_world

BUILDS = 25
"""The database grows a page at a time, so one build's share is an average."""


def unchanged_build(bench: Bench) -> Iterator[bool]:
    """Poll and scan a build with the same CRDs as the one before: those of 4.20"""
    files = {path.name: path.read_bytes() for path in crd_folder(bench, TAG).iterdir()}
    firsts = []
    for _ in range(min(bench.runs, 3)):
        with running_world(bench.folder()) as world:
            firsts.append(_scan(world, 1, files))
    with running_world(bench.folder()) as world:
        _scan(world, 1, files)
        size = _size(world)
        with patch.object(
            unpacking, "shipped_crds", wraps=vars(unpacking)["shipped_crds"]
        ) as parsing:
            later = usual([_scan(world, 2 + day, files) for day in range(BUILDS)])
        added = (_size(world) - size) / BUILDS
    first = usual(firsts)
    show_timings("unchanged", later, "first scan, into an empty database", first)
    yield target("time ratio", later.wall_seconds / first.wall_seconds, at_most=0.25)
    yield target("files parsed", parsing.call_count, at_most=0)
    yield target("kB added to the database", added / 1000, at_most=2)


def _scan(world: World, day: int, files: dict[str, bytes]) -> Timing:
    world.publish(nightly(day), files=files, kubernetes="1.33.2")
    streams, tally = world.service.config.streams[:1], Tally()
    timing = timed(lambda: follow_streams(world.service, streams, tally))
    assert tally.scanned == [nightly(day)], tally
    return timing


def _size(world: World) -> int:
    with world.service.database.read() as tx:
        pages, size = (tx.exec_driver_sql(f"PRAGMA page_{n}").scalar() for n in ("count", "size"))
    return int(pages * size)
