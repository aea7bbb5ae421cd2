"""`check` and `diff` on files, beside a cluster, a YAML loader and an empty program."""

import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.image import TAG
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
from crdtrack.schema.reader import may_hold_crd, read_crds
from crdtrack.sources.targets import read_target
from tests.support.apiserver import apiserver_of
from tests.support.crds import as_yaml, field, root, v1

PREVIOUS_TAG = "4.19.0-0.nightly-2026-07-20-041500"
_LOAD = """
import pathlib, sys, yaml
for folder in sys.argv[1:]:
    for path in pathlib.Path(folder).iterdir():
        list(yaml.load_all(path.read_bytes(), yaml.CSafeLoader))
"""


def folder(bench: Bench) -> Iterator[bool]:
    """Check the CRDs of 4.20 from a folder"""
    if not os.environ.get("KUBE_1_34_BIN"):
        raise Unavailable("KUBE_1_34_BIN names no folder with etcd, kube-apiserver and kubectl")
    crds = crd_folder(bench, TAG)
    (ours,) = in_turns(bench.runs, lambda: run(bench, CRDTRACK, "check", crds))
    by_hand = Cost(_apply_and_explain(bench, crds), 0, 0)
    show_costs("crdtrack check", ours, "kube-apiserver, apply, explain each (one run)", by_hand)
    yield target("time ratio", ours.wall_seconds / by_hand.wall_seconds, at_most=1 / 35)


def diff(bench: Bench) -> Iterator[bool]:
    """Diff 4.19 and 4.20 from folders"""
    sides = crd_folder(bench, PREVIOUS_TAG), crd_folder(bench, TAG)
    ours, loading = in_turns(
        bench.runs * 3,
        lambda: run(bench, CRDTRACK, "diff", *sides),
        lambda: run(bench, sys.executable, "-c", _LOAD, *sides),
    )
    show_costs("crdtrack diff", ours, "load both with PyYAML's C loader", loading)
    yield target("time ratio", ours.wall_seconds / loading.wall_seconds, at_most=0.6)


def small_file(bench: Bench) -> Iterator[bool]:
    """Check one small file, without CEL rules and with two"""
    rules = [{"rule": "self == oldSelf"}, {"rule": "self.matches('^[a-z]+$')"}]
    ruled = root({"name": field(maxLength=63, x_kubernetes_validations=rules)})
    for what, crd in (("no rules", v1()), ("two rules", v1(ruled))):
        path = bench.folder() / "crd.yaml"
        path.write_bytes(as_yaml(crd))
        ours, importing = in_turns(
            bench.runs * 3,
            partial(run, bench, CRDTRACK, "check", path, accepted=(0,)),
            partial(run, bench, sys.executable, "-c", "import yaml, click"),
        )
        show_costs(f"crdtrack check, {what}", ours, 'python -c "import yaml, click"', importing)
        yield target("time ratio", ours.wall_seconds / importing.wall_seconds, at_most=2)


def crd_folder(bench: Bench, tag: str) -> Path:
    """Only the files of a real image that hold CRDs."""
    crds = bench.folder()
    for file in read_target(f"oci:{bench.payloads}:{tag}").files:
        if may_hold_crd(file.data):
            (crds / Path(file.path).name).write_bytes(file.data)
    return crds


def _apply_and_explain(bench: Bench, crds: Path) -> float:
    """What QE does by hand, but without waiting for each schema to be published."""
    files = {path: read_crds(path.read_bytes(), path.name) for path in sorted(crds.iterdir())}
    began = time.perf_counter()
    with apiserver_of("1.34", bench.folder()) as server:
        for path, held in files.items():
            server.kubectl("apply", "--server-side", "--force-conflicts", "-f", path)
            for crd in held:
                server.kubectl("explain", crd.name)
        return time.perf_counter() - began
