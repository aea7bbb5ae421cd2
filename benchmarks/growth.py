"""How `check` grows with the size of its input."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import CRDTRACK, Bench, in_turns, run, show_costs, target
from tests.support.crds import as_yaml, field, root, v1

USUAL_CRDS, USUAL_FIELDS = 150, 200
FIELDS_OF_A_LARGE_CRD = 1000


def more_crds(bench: Bench) -> Iterator[bool]:
    """Ten times the CRDs in a build"""
    usual, tenfold = (_build(bench, USUAL_CRDS * times, USUAL_FIELDS) for times in (1, 10))
    return _compare(bench, f"{USUAL_CRDS} CRDs of {USUAL_FIELDS} fields", usual, tenfold)


def more_fields(bench: Bench) -> Iterator[bool]:
    """Ten times the fields in each CRD"""
    usual, tenfold = (_build(bench, 20, FIELDS_OF_A_LARGE_CRD * times) for times in (1, 10))
    return _compare(bench, f"20 CRDs of {FIELDS_OF_A_LARGE_CRD} fields", usual, tenfold)


def _compare(bench: Bench, name: str, usual: Path, tenfold: Path) -> Iterator[bool]:
    large, small = in_turns(
        min(bench.runs, 3),
        lambda: run(bench, CRDTRACK, "check", tenfold, accepted=[0]),
        lambda: run(bench, CRDTRACK, "check", usual, accepted=[0]),
    )
    show_costs("ten times", large, name, small)
    yield target("time ratio", large.wall_seconds / small.wall_seconds, at_most=12)
    yield target("memory ratio", large.peak_megabytes / small.peak_megabytes, at_most=12)


def _build(bench: Bench, crds: int, fields: int) -> Path:
    """No two CRDs and no two groups of fields are equal, so that nothing is judged only once."""
    folder = bench.folder()
    for number in range(crds):
        spec = {
            f"group{group}": field(
                "object", properties={f"f{number}x{group}x{n}": field() for n in range(9)}
            )
            for group in range(fields // 10)
        }
        crd = v1(root(spec), name=f"kind{number}s.example.com")
        (folder / f"{number}.yaml").write_bytes(as_yaml(crd))
    return folder
