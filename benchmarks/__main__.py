"""Runs the benchmarks. Exits 0 if every target is met, 1 if not, 2 if one could not run."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import api_tests, decade, files, growth, image, objects, readers, unchanged, workers
from benchmarks.measuring import Bench, Unavailable

BENCHMARKS = {
    each.__name__: each
    for each in (
        image.image,
        files.folder,
        files.diff,
        files.small_file,
        api_tests.api_tests,
        unchanged.unchanged_build,
        decade.pages,
        decade.one_more_scan,
        decade.idle_sync,
        workers.two_workers,
        readers.readers,
        growth.more_crds,
        growth.more_fields,
        objects.objects,
        objects.more_objects,
    )
}
DEFAULT_DATA = os.environ.get("CRDTRACK_TEST_DATA") or Path(__file__).parents[2] / "shared"


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--runs", type=int, default=7, help="how many to take the median of")
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the real test data")
    options = parser.parse_args()
    if unknown := set(options.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark named {min(unknown)}")

    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, medians of {options.runs} runs")
    status = 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.data, options.runs)
        for name in options.names or BENCHMARKS:
            print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
            try:
                status = max([status, *(int(not met) for met in BENCHMARKS[name](bench))])
            except Unavailable as error:
                print(f"  not run: {error}")
                status = 2
    return status


sys.exit(main())
