"""`crdtrack check IMAGE` beside `oc adm release extract`, on an image of real size."""

import gzip
import hashlib
import io
import json
import random
import shutil
import tarfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.measuring import CRDTRACK, Bench, Cost, in_turns, require, run, show_costs, target
from crdtrack.demo.images import tag_image, write_blob
from crdtrack.sources.repositories import open_layout
from tests.support.docker_registry import DockerRegistry

TAG = "4.20.0-0.nightly-2026-07-20-051500"
BASE_LAYER_BYTES = 150_000_000


def image(bench: Bench) -> Iterator[bool]:
    """Check the 4.20 image, over a 150 MB base layer, in a local registry"""
    require("docker-registry", "oc")
    layout = shutil.copytree(bench.payloads, bench.folder() / "layout")
    _enlarge_base_layer(layout)
    with DockerRegistry(bench.folder()) as registry:
        registry.push(layout, TAG)
        name = f"{registry.repository}:{TAG}"

        def pulling(*command: str, accepted: tuple[int, ...]) -> Cost:
            registry.downloads()
            cost = run(bench, *command, name, accepted=accepted)
            fetched = sum(size for _, size in registry.downloads())
            return replace(cost, fetched_megabytes=fetched / 1e6)

        extract = ("oc", "adm", "release", "extract", "--insecure")
        ours, theirs = in_turns(
            bench.runs * 3,
            lambda: pulling(CRDTRACK, "check", accepted=(0, 1)),
            lambda: pulling(*extract, f"--to={bench.folder()}", accepted=(0,)),
        )
    show_costs("crdtrack check", ours, "oc adm release extract", theirs)
    yield target("time ratio", ours.wall_seconds / theirs.wall_seconds, at_most=0.6)
    yield target("memory ratio", ours.peak_megabytes / theirs.peak_megabytes, at_most=1)
    yield target("MB fetched", ours.fetched_megabytes, at_most=2)


def _enlarge_base_layer(layout: Path) -> None:
    """Retag the image with a bottom layer of incompressible bytes."""

    def document(digest: str) -> Any:
        return json.loads((layout / "blobs" / digest.replace(":", "/")).read_bytes())

    def store(media_type: str, content: object) -> dict[str, Any]:
        return write_blob(layout, media_type, json.dumps(content).encode())

    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("usr/lib/base.bin")
        member.size = BASE_LAYER_BYTES
        tar.addfile(member, io.BytesIO(random.Random(0).randbytes(BASE_LAYER_BYTES)))
    layer = gzip.compress(archive.getbuffer(), compresslevel=1, mtime=0)

    manifest = document(open_layout(layout).digest(TAG))
    config = document(manifest["config"]["digest"])
    config["rootfs"]["diff_ids"][0] = f"sha256:{hashlib.sha256(archive.getbuffer()).hexdigest()}"
    manifest["layers"][0] = write_blob(layout, manifest["layers"][0]["mediaType"], layer)
    manifest["config"] = store(manifest["config"]["mediaType"], config)
    tag_image(layout, TAG, store(manifest["mediaType"], manifest))
