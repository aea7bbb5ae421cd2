"""Storing a script's builds. The service's own code judges them and finds runs and failures."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from benchmarks.history.script import (
    END,
    KUBERNETES,
    RETIRED,
    Crd,
    Line,
    Script,
    ScriptedBuild,
    file_of,
)
from crdtrack.db.database import Transaction
from crdtrack.db.tables import history as tables
from crdtrack.db.values import hash_of, insert_rows
from crdtrack.history.evidence import common_rules
from crdtrack.history.jobs.judging import redo_failures, rejudge
from crdtrack.history.jobs.polling import register
from crdtrack.history.jobs.unpacking import unpack
from crdtrack.history.policy.builds import position
from crdtrack.history.policy.runs import RunStart, fold
from crdtrack.history.store.builds import builds_by_id
from crdtrack.history.store.contents import save_inventory
from crdtrack.history.store.results import load_results
from crdtrack.history.store.runs import run_row
from crdtrack.history.store.streams import record_poll, save_stream
from crdtrack.model.builds import BuildState, Stream, StreamKind
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile, Manifests, ReleaseImage
from crdtrack.model.releases import DEFAULT_PRODUCT, Release
from crdtrack.service import Service
from crdtrack.sources.release import RELEASE_FOLDER

_IMAGE = ReleaseImage("", "", None, None, KubernetesVersion.parse(KUBERNETES))


def store_builds(service: Service, script: Script, scripted: list[ScriptedBuild]) -> None:
    """Into an empty database. The first of each stream is its baseline."""
    by_name = {each.name: register(service, each) for each in service.config.streams}
    streams = {line: by_name[line.name] for line in script.lines}
    rejudge(service)
    scans = _scans(service, script)
    numbered = list(enumerate(scripted, 1))
    with service.database.write() as tx:
        rows = (
            _row(number, each, streams[each.line], scans[each.line.rank, each.sprint])
            | {"baseline": number <= len(streams)}
            for number, each in numbered
        )
        insert_rows(tx, tables.builds, rows)
        insert_rows(tx, tables.runs, list(_runs(tx, script, streams, numbered)))
        for stream in streams.values():
            record_poll(tx, stream, END, b"", None)
        release = Release.of(DEFAULT_PRODUCT, RETIRED.release)
        save_stream(tx, RETIRED.name, release, StreamKind.NIGHTLY, of_clusters=False, declared=None)
        redo_failures(service, tx, service.config.releases)


def digest_of(build: ScriptedBuild) -> str:
    return f"sha256:{hash_of(build.name)}"


def _scans(service: Service, script: Script) -> dict[tuple[int, int], tuple[int, int]]:
    """The inventory and the ruleset of each release after each sprint."""
    steps = list(product(range(script.releases), reversed(range(script.sprints + 1))))
    crds = dict.fromkeys(crd for rank, sprint in steps for crd in _new_in(script, sprint, rank))
    files = (ManifestFile(f"{RELEASE_FOLDER}/{c.file}", file_of(c), c.operator) for c in crds)
    unpacked = unpack(service, Manifests(tuple(files), _IMAGE), None)
    entries = dict(zip(crds, unpacked.entries, strict=True))
    with service.database.read() as tx:
        rules = common_rules(tx)
    judged, found, shipped = replace(unpacked.judge(service, rules), entries=()), {}, {}
    with service.database.write() as tx:
        ruleset_id = unpacked.save(service, tx, judged).ruleset_id
        for rank, sprint in steps:
            shipped |= {crd.number: entries[crd] for crd in _new_in(script, sprint, rank)}
            found[rank, sprint] = save_inventory(tx, shipped.values()), ruleset_id
    return found


def _new_in(script: Script, sprint: int, rank: int) -> list[Crd]:
    return script.first_crds(rank) if sprint == script.sprints else script.changed_in(sprint, rank)


def _row(
    number: int, build: ScriptedBuild, stream: Stream, scan: tuple[int, int]
) -> dict[str, Any]:
    name, digest = build.name, digest_of(build)
    return {
        "id": number,
        "stream_id": stream.id,
        "name": name,
        "digest": digest,
        "target": f"registry.example.com/ocp/release@{digest}",
        "position": position(name, build.built_at),
        "built_at": build.built_at,
        "state": BuildState.SCANNED,
        "version": name,
        "image_digest": digest,
        "kubernetes": KUBERNETES,
        "scanned_at": build.built_at,
        "inventory_id": scan[0],
        "ruleset_id": scan[1],
    }


def _runs(
    tx: Transaction,
    script: Script,
    streams: dict[Line, Stream],
    numbered: Iterable[tuple[int, ScriptedBuild]],
) -> Iterator[dict[str, Any]]:
    """Folds each change once, over only the CRDs that it touches."""
    last: dict[Line, tuple[int, int]] = {}
    changes = []
    for number, build in numbered:
        previous, sprint = last.get(build.line, (None, None))
        if sprint != build.sprint:
            changes.append((number, build, previous))
        last[build.line] = number, build.sprint
    builds = builds_by_id(tx, [i for number, _, previous in changes for i in (number, previous)])
    starts: dict[tuple[Crd, ...], list[RunStart]] = {}
    for number, build, previous in changes:
        new = tuple(_new_in(script, build.sprint, build.line.rank))
        if new not in starts:
            crds = [crd.name for crd in new]
            before = (builds[previous], load_results(tx, previous, crds=crds)) if previous else None
            build_results = load_results(tx, number, crds=crds)
            starts[new] = list(fold([(builds[number], build_results)], after=before))
        for start in starts[new]:
            here = start._replace(first=builds[number], previous=builds.get(previous or 0))
            yield run_row(streams[build.line], here)
