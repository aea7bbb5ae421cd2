"""Measuring commands, and printing a measurement beside its baseline."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, reduce
from operator import truediv
from pathlib import Path

from tests.support.docker_registry import unpack_payloads

CRDTRACK = str(Path(sys.executable).with_name("crdtrack"))

# A child starts with its parent's peak memory, so the commands are run from a small process.
_LAUNCHER = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, use = os.wait4(child, 0)
wall = time.perf_counter() - start
print(os.waitstatus_to_exitcode(status), wall, use.ru_utime + use.ru_stime, use.ru_maxrss * 1024)
"""


class Unavailable(Exception):
    """A benchmark lacks a program or the real data."""


@dataclass
class Bench:
    """What every benchmark is given."""

    scratch: Path
    data: Path
    runs: int

    @cached_property
    def payloads(self) -> Path:
        """The OCI layout of the real release images."""
        if not (self.data / "releases").is_dir():
            raise Unavailable(f"{self.data} holds no release images: name their folder with --data")
        return Path(unpack_payloads(self.data, self.folder()))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))


@dataclass(frozen=True)
class Cost:
    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float
    fetched_megabytes: float = 0


def require(*programs: str) -> None:
    if missing := [program for program in programs if not shutil.which(program)]:
        raise Unavailable(f"not on PATH: {', '.join(missing)}")


def run(bench: Bench, *command: object, accepted: Sequence[int] = (0, 1)) -> Cost:
    """In an empty home, so that nothing is cached. A failed check is still a verdict."""
    words = [str(word) for word in command]
    launched = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *words],
        env={"PATH": os.environ["PATH"], "HOME": str(bench.folder())},
        capture_output=True,
        text=True,
        check=True,
    )
    status, wall, cpu, peak = map(float, launched.stdout.split())
    if status not in accepted or "Traceback" in launched.stderr:
        sys.exit(f"{' '.join(words)} exited {status:.0f}:\n{launched.stderr}")
    return Cost(wall, cpu, peak / 1e6)


def in_turns(runs: int, *contenders: Callable[[], Cost]) -> list[Cost]:
    """The median round: of two contenders, by their ratio. One more round warms up.

    A machine can change its pace by half within seconds, so two separate medians could compare a
    slow spell with a quick one.
    """
    rounds = [[measure() for measure in contenders] for _ in range(runs + 1)][1:]
    rounds.sort(key=lambda costs: reduce(truediv, (cost.wall_seconds for cost in costs)))
    return rounds[runs // 2]


def show_costs(name: str, ours: Cost, baseline_name: str, baseline: Cost) -> None:
    print(f"  {'':44}{'wall s':>10}{'CPU s':>10}{'peak MB':>10}{'fetched MB':>12}")
    ratios = Cost(*(b and a / b for a, b in zip(astuple(ours), astuple(baseline), strict=True)))
    for label, cost in ((name, ours), (baseline_name, baseline), ("ratio", ratios)):
        cells = zip(astuple(cost), (10, 10, 10, 12), strict=True)
        print(f"  {label:44}" + "".join(f"{f'{x:.3f}' if x else '-':>{w}}" for x, w in cells))


def target(what: str, figure: float, *, at_most: float) -> bool:
    met = figure <= at_most
    print(f"  {'met   ' if met else 'MISSED'} {what}: {figure:.3g}, at most {at_most:.3g}")
    return met
