"""Measures `crdtrack check IMAGE` beside `oc adm release extract`, on an image of real size.

    python -m benchmarks.check_image [--runs N] [--data FOLDER]

Needs `docker-registry` and `oc` on PATH, and the real release images in the data folder.
"""

import argparse
import gzip
import hashlib
import io
import json
import os
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import astuple, dataclass
from pathlib import Path
from statistics import median
from typing import Any

from crdtrack.demo.images import tag_image, write_blob
from crdtrack.sources.repository import open_layout
from tests.support.docker_registry import DockerRegistry, unpack_payloads

TAG = "4.20.0-0.nightly-2026-07-20-051500"
BASE_LAYER_BYTES = 150_000_000
CRDTRACK = Path(sys.executable).with_name("crdtrack")
DEFAULT_DATA = os.environ.get("CRDTRACK_TEST_DATA") or Path(__file__).parents[2] / "shared"

# A child starts with its parent's peak memory, so the commands are run from a small process.
LAUNCHER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, use = os.wait4(child, 0)
wall = time.perf_counter() - start
print(os.waitstatus_to_exitcode(status), wall, use.ru_utime + use.ru_stime, use.ru_maxrss * 1024)
"""


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    fetched_megabytes: float


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure crdtrack check beside oc.")
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA)
    options = parser.parse_args()
    for program in ("docker-registry", "oc", str(CRDTRACK)):
        if not shutil.which(program):
            parser.error(f"{program} is not installed, or not on PATH")
    if not (options.data / "releases").is_dir():
        parser.error(f"{options.data} holds no release images: name their folder with --data")

    with tempfile.TemporaryDirectory() as scratch, DockerRegistry(scratch) as registry:
        layout = unpack_payloads(options.data, scratch)
        enlarge_base_layer(layout)
        registry.push(layout, TAG)
        report(*compare(registry, Path(scratch), options.runs), options.runs)


def enlarge_base_layer(layout: Path) -> None:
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


def compare(registry: DockerRegistry, scratch: Path, runs: int) -> tuple[Cost, Cost]:
    """The two take turns, so that other load falls on both. The first round only warms up."""
    image = f"{registry.repository}:{TAG}"
    ours, theirs = [], []
    for run in range(runs + 1):
        home = scratch / f"home-{run}"
        home.mkdir()
        extract = ["oc", "adm", "release", "extract", "--insecure", f"--to={home}/out", image]
        # A failed check is still a verdict.
        ours.append(measure([str(CRDTRACK), "check", image], (0, 1), registry, home))
        theirs.append(measure(extract, (0,), registry, home))
    return medians(ours[1:]), medians(theirs[1:])


def measure(
    command: list[str], accepted: tuple[int, ...], registry: DockerRegistry, home: Path
) -> Cost:
    registry.downloads()
    launched = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, *command],
        env={"PATH": os.environ["PATH"], "HOME": str(home)},
        capture_output=True,
        text=True,
        check=True,
    )
    status, wall, cpu, peak = map(float, launched.stdout.split())
    if status not in accepted or "Traceback" in launched.stderr:
        sys.exit(f"{' '.join(command)} exited {status:.0f}:\n{launched.stderr}")
    fetched = sum(size for _, size in registry.downloads())
    return Cost(wall, cpu, peak / 1e6, fetched / 1e6)


def medians(costs: list[Cost]) -> Cost:
    return Cost(*map(median, zip(*map(astuple, costs), strict=True)))


def report(ours: Cost, theirs: Cost, runs: int) -> None:
    print(f"Medians of {runs} runs, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    print(f"{'':24}{'wall s':>12}{'CPU s':>12}{'peak MB':>12}{'fetched MB':>12}")
    ratios = [mine / other for mine, other in zip(astuple(ours), astuple(theirs), strict=True)]
    rows = {"crdtrack check": astuple(ours), "oc adm release extract": astuple(theirs)}
    for name, figures in rows.items():
        print(f"{name:24}" + "".join(f"{figure:12.2f}" for figure in figures))
    print(f"{'ratio':24}" + "".join(f"{ratio:12.3f}" for ratio in ratios) + "\n")
    targets = {
        "at most 0.8 of the time": ours.wall_seconds <= 0.8 * theirs.wall_seconds,
        "less memory": ours.peak_megabytes < theirs.peak_megabytes,
        "under 2 MB fetched": ours.fetched_megabytes < 2,
    }
    for target, met in targets.items():
        print(f"{target}: {'met' if met else 'MISSED'}")


if __name__ == "__main__":
    main()
