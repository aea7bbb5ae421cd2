"""OpenShift's API tests, offline and on a real server."""

import os
import time
from collections.abc import Iterator

from benchmarks.measuring import (
    CRDTRACK,
    Bench,
    Cost,
    Unavailable,
    in_turns,
    run,
    show_costs,
    target,
)
from tests.support.api_tests import api_folders, run_live, run_offline, unpack_api
from tests.support.apiserver import apiserver_of


def api_tests(bench: Bench) -> Iterator[bool]:
    """Run OpenShift's 2,341 API tests, on every variant that they apply to"""
    minor = "1.32" if os.environ.get("KUBE_1_32_BIN") else "1.34"
    if not os.environ.get(f"KUBE_{minor.replace('.', '_')}_BIN"):
        raise Unavailable("KUBE_1_32_BIN or KUBE_1_34_BIN must name a folder with kube-apiserver")
    if not (bench.data / "api-tests").is_dir():
        raise Unavailable(f"{bench.data} holds no API tests: name their folder with --data")
    folders = api_folders(unpack_api(bench.data, bench.folder()))
    arguments = [
        *(folder / "zz_generated.crd-manifests" for folder in folders),
        *(f"--expect={folder / 'tests'}" for folder in folders),
        *("--check=expect", f"--kubernetes={minor}"),
    ]
    (ours,) = in_turns(min(bench.runs, 3), lambda: run(bench, CRDTRACK, "check", *arguments))

    # This is quicker than OpenShift's runner, which installs a CRD anew for each suite.
    runs = [each for folder in folders for each in run_offline(folder, minor)]
    with apiserver_of(minor, bench.folder()) as server:
        began = time.perf_counter()
        done = sum(1 for _ in run_live(server, runs))
        live = Cost(time.perf_counter() - began, 0, 0)
    show_costs("crdtrack check", ours, f"kube-apiserver {minor}, {done} tests (one run)", live)
    yield target("time ratio", ours.wall_seconds / live.wall_seconds, at_most=1 / 20)
