"""Storing a script's builds. The service's own code judges them and finds runs and failures."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from benchmarks.history.script import END, KUBERNETES, Crd, Line, Script, ScriptedBuild, file_of
from crdtrack.jobs.failures import redo_failures
from crdtrack.jobs.poll import register
from crdtrack.jobs.rejudge import rejudge
from crdtrack.jobs.unpack import unpack
from crdtrack.model.builds import BuildState, Stream
from crdtrack.model.history import Entry
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.manifests import ManifestFile, Manifests, ReleaseImage
from crdtrack.policy.history import fold
from crdtrack.policy.ordering import position
from crdtrack.rules import common_rules
from crdtrack.service import Service
from crdtrack.sources.release import RELEASE_FOLDER
from crdtrack.store.builds import Scan, builds_by_id
from crdtrack.store.database import Transaction
from crdtrack.store.results import load_sheet
from crdtrack.store.streams import record_poll
from crdtrack.store.tables import builds as tables
from crdtrack.store.values import hash_of, insert_rows

_IMAGE = ReleaseImage("", "", None, None, KubernetesVersion.parse(KUBERNETES))


def store_builds(service: Service, script: Script, scripted: list[ScriptedBuild]) -> None:
    """Into an empty database. The first of each stream is its baseline."""
    by_name = {each.name: register(service, each) for each in service.config.streams}
    streams = {line: by_name[line.name] for line in script.lines}
    rejudge(service)
    scans = {
        (rank, sprint): scan
        for rank in range(script.releases)
        for sprint, scan in _judge(service, script, rank)
    }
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
        redo_failures(service, tx, service.config.releases)


def digest_of(build: ScriptedBuild) -> str:
    return f"sha256:{hash_of(build.name)}"


def _judge(service: Service, script: Script, rank: int) -> Iterator[tuple[int, Scan]]:
    """Only the files that each sprint changes are unpacked."""
    with service.database.read() as tx:
        rules = common_rules(tx)
    entries: dict[str, Entry] = {}
    for sprint in reversed(range(script.sprints + 1)):
        files = tuple(
            ManifestFile(f"{RELEASE_FOLDER}/{crd.file}", file_of(crd), crd.operator)
            for crd in _new_in(script, sprint, rank)
        )
        unpacked = unpack(service, Manifests(files, _IMAGE), None)
        entries |= {entry.crd: entry for entry in unpacked.entries}
        judged = replace(unpacked.judge(service, rules), entries=list(entries.values()))
        with service.database.write() as tx:
            scan = unpacked.save(service, tx, judged)
        yield sprint, scan


def _new_in(script: Script, sprint: int, rank: int) -> list[Crd]:
    return script.first_crds(rank) if sprint == script.sprints else script.changed_in(sprint, rank)


def _row(number: int, build: ScriptedBuild, stream: Stream, scan: Scan) -> dict[str, Any]:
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
        "inventory_id": scan.inventory_id,
        "ruleset_id": scan.ruleset_id,
    }


def _runs(
    tx: Transaction,
    script: Script,
    streams: dict[Line, Stream],
    numbered: Iterable[tuple[int, ScriptedBuild]],
) -> Iterator[dict[str, Any]]:
    """Folds only the builds that bring a change, over only the CRDs that it touches."""
    last: dict[Line, tuple[int, int]] = {}
    changes = []
    for number, build in numbered:
        previous, sprint = last.get(build.line, (None, None))
        if sprint != build.sprint:
            changes.append((number, build, previous))
        last[build.line] = number, build.sprint
    builds = builds_by_id(tx, [i for number, _, previous in changes for i in (number, previous)])
    for number, build, previous in changes:
        crds = [crd.name for crd in _new_in(script, build.sprint, build.line.rank)]
        before = (builds[previous], load_sheet(tx, previous, crds=crds)) if previous else None
        for start in fold([(builds[number], load_sheet(tx, number, crds=crds))], after=before):
            yield {
                "stream_id": streams[build.line].id,
                **start.subject._asdict(),
                "first_build_id": number,
                "previous_build_id": previous,
            }
