"""`check --objects`, beside dry runs on a real server and as the objects grow in number."""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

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
from tests.support.api_tests import LiveServer
from tests.support.apiserver import apiserver_of
from tests.support.crds import as_yaml, field, root, v1
from tests.support.objects import widget

OBJECTS = 20_000
DRY_RUN_SECONDS = 30
"""Dry runs take the same time each, so those that are left after this long are reckoned."""

_PORT = field(
    "object",
    required=["name"],
    properties={"name": field(maxLength=15), "port": field("integer", minimum=1, maximum=65535)},
)
_SPEC = {
    "image": field(pattern="^[a-z0-9./-]+:[a-z0-9.]+$"),
    "strategy": field(enum=["eager", "accurate"]),
    "paused": field("boolean", default=False),
    "replicas": field(
        "object",
        properties={"least": field("integer", minimum=0), "most": field("integer")},
        x_kubernetes_validations=[{"rule": "self.least <= self.most"}],
    ),
    "ports": field(
        "array", items=_PORT, x_kubernetes_list_type="map", x_kubernetes_list_map_keys=["name"]
    ),
    "settings": field("object", additionalProperties=field()),
}
CRD = v1(root(_SPEC))


def objects(bench: Bench) -> Iterator[bool]:
    """20,000 objects, of which one in twenty is refused and one in twenty pruned"""
    if not os.environ.get("KUBE_1_34_BIN"):
        raise Unavailable("KUBE_1_34_BIN must name a folder with kube-apiserver")
    with apiserver_of("1.34", bench.folder()) as server, LiveServer(server) as live:
        live.install(CRD)
        url, began, done = f"{live.url}{live.collection(CRD, 'v1')}?dryRun=All", time.monotonic(), 0
        while done < OBJECTS and time.monotonic() - began < DRY_RUN_SECONDS:
            status = live.post(url, json=_object(done), timeout=60).status_code
            assert status == (422 if done % 20 == 0 else 201)
            done += 1
        dry_runs = Cost((time.monotonic() - began) * OBJECTS / done, 0, 0)
    for suffix in ("json", "yaml"):
        arguments = _arguments(bench, OBJECTS, suffix)
        (ours,) = in_turns(min(bench.runs, 3), lambda: run(bench, *arguments))  # noqa: B023
        show_costs(f"a List in {suffix.upper()}", ours, f"dry runs, from {done} of them", dry_runs)
        yield target("time ratio", ours.wall_seconds / dry_runs.wall_seconds, at_most=1 / 3)


def more_objects(bench: Bench) -> Iterator[bool]:
    """Ten times the objects"""
    usual, tenfold = (_arguments(bench, OBJECTS * times, "json") for times in (1, 10))
    large, small = in_turns(1, lambda: run(bench, *tenfold), lambda: run(bench, *usual))
    show_costs("ten times", large, f"{OBJECTS} objects", small)
    yield target("time ratio", large.wall_seconds / small.wall_seconds, at_most=12)


def _arguments(bench: Bench, number: int, suffix: str) -> list[str | Path]:
    crd, dump = (folder := bench.folder()) / "crd.yaml", folder / f"objects.{suffix}"
    crd.write_bytes(as_yaml(CRD))
    listed = {"apiVersion": "v1", "items": list(map(_object, range(number))), "kind": "List"}
    dump.write_bytes(as_yaml(listed) if suffix == "yaml" else json.dumps(listed).encode())
    return [CRDTRACK, "check", crd, "--objects", dump, "--kubernetes=1.34", "--format=json"]


def _object(number: int) -> Any:
    """No two are alike, so that nothing is judged only once."""
    spec = {
        "image": f"registry.example.com/app-{number}:1.{number}",
        "strategy": "default" if number % 20 == 0 else "eager",
        "paused": False,
        "replicas": {"least": number % 7, "most": number + 7},
        "ports": [{"name": f"p{n}-{number}", "port": number % 60_000 + n} for n in (1, 2, 3)],
        "settings": {f"key{n}": f"value-{number}" for n in range(4)},
        **({"legacy": True} if number % 20 == 1 else {}),
    }
    metadata = {"name": f"w{number}", "namespace": "default", "labels": {"app": f"a{number}"}}
    return widget(spec, metadata=metadata)
