"""CRDs, the rules they were judged by, and the judgements. Builds share all of these."""

import json
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Row,
    Select,
    Table,
    delete,
    insert,
    select,
    update,
)

from crdtrack.db.database import Transaction
from crdtrack.db.statements import (
    row_with,
    rows_with,
    run,
    run_in_batches,
)
from crdtrack.db.tables import history as history_tables
from crdtrack.db.tables.bugs import links
from crdtrack.db.tables.history import bases, builds, expectations
from crdtrack.db.values import (
    Codec,
    distinct_by_index,
    hash_of,
    insert_row,
    insert_rows,
    matching,
)
from crdtrack.model.bugs import BugId
from crdtrack.model.builds import Stream
from crdtrack.model.history import Basis, InventoryEntry, JudgedInput, Purpose
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Finding, Judgement, Variant
from crdtrack.schema.crd import Crd
from crdtrack.schema.documents import value_at
from crdtrack.schema.reader import READER_VERSION

FINDINGS = Codec[tuple[Finding, ...]](tuple[Finding, ...])
_CRD_NAMES = distinct_by_index(history_tables.contents.c.crd)


@dataclass(frozen=True)
class StoredCrd:
    name: str
    variant: Variant
    content: str
    deleted: bool = False


_STORED_CRDS = Codec[tuple[StoredCrd, ...]](tuple[StoredCrd, ...])


def content_hash(crd: Crd) -> str:
    """Comments, layout and key order are not content."""
    return hash_of(crd.document)


def known_files(tx: Transaction, hashes: Iterable[str]) -> dict[str, tuple[StoredCrd, ...]]:
    return {
        row.hash: _STORED_CRDS.load(row.crds)
        for row in rows_with(tx, history_tables.parsed_files.c.hash, hashes)
        if row.reader_version == READER_VERSION
    }


def save_files(tx: Transaction, files: Mapping[str, tuple[StoredCrd, ...]]) -> None:
    rows = [
        {"hash": key, "reader_version": READER_VERSION, "crds": _STORED_CRDS.dump(files[key])}
        for key in files.keys() - known_files(tx, files).keys()
    ]
    insert_rows(tx, history_tables.parsed_files, rows)


def load_crds(tx: Transaction, hashes: Iterable[str]) -> dict[str, Crd]:
    rows = rows_with(tx, history_tables.contents.c.hash, hashes)
    return {row.hash: Crd(json.loads(zlib.decompress(row.document))) for row in rows}


def save_crds(tx: Transaction, crds: Mapping[str, Crd]) -> None:
    column = history_tables.contents.c.hash
    known = {
        key
        for (key,) in run_in_batches(tx, lambda some: select(column).where(column.in_(some)), crds)
    }
    rows = (_content_row(key, crd) for key, crd in crds.items() if key not in known)
    insert_rows(tx, history_tables.contents, rows)


def _content_row(key: str, crd: Crd) -> dict[str, Any]:
    document = zlib.compress(json.dumps(crd.document).encode())
    return {"hash": key, "crd": crd.name, "names": names_of(crd), "document": document}


def names_of(crd: Crd) -> list[str]:
    """Its kind, then its singular and short names: what a bug's text may call it."""
    kind, singular, short = (
        value_at(crd.document, "spec", "names", key) for key in ("kind", "singular", "shortNames")
    )
    others = [singular, *(short if isinstance(short, list) else [])]
    return [kind if isinstance(kind, str) else "", *(n for n in others if n and isinstance(n, str))]


def crd_names(tx: Transaction) -> set[str]:
    return set(tx.scalars(_CRD_NAMES)) - {None}


def already_judged(tx: Transaction, contents: Iterable[str]) -> set[tuple[JudgedInput, Basis]]:
    def query(some: list[str]) -> Select[Any]:
        c = history_tables.judgements.c
        return select(*c[*JudgedInput._fields, *Basis._fields]).where(c.content.in_(some))

    width = len(JudgedInput._fields)
    rows = run_in_batches(tx, query, contents)
    return {(JudgedInput(*row[:width]), Basis(*row[width:])) for row in rows}


def save_judgements(
    tx: Transaction, judgements: Mapping[tuple[JudgedInput, Basis], Judgement]
) -> None:
    known = already_judged(tx, {judged_input.content for judged_input, _ in judgements})
    rows = (
        {
            **judged_input._asdict(),
            **basis._asdict(),
            "outcome": judgement.outcome,
            "complete": judgement.complete,
            "findings": FINDINGS.dump(judgement.findings),
        }
        for (judged_input, basis), judgement in judgements.items()
        if (judged_input, basis) not in known
    )
    insert_rows(tx, history_tables.judgements, rows)


def save_inventory(tx: Transaction, entries: Collection[InventoryEntry]) -> int:
    rows = [
        {
            "crd": entry.crd,
            "feature_sets": entry.variant.feature_sets,
            "profiles": entry.variant.profiles,
            "operator": entry.operator,
            "file": entry.file,
            "version": entry.version,
            **entry.judged_input._asdict(),
        }
        for entry in sorted(entries, key=lambda entry: (entry.crd, entry.file, entry.judged_input))
    ]
    return _save_shared_set(
        tx, history_tables.inventories, history_tables.entries, "inventory_id", rows
    )


def load_inventory(tx: Transaction, inventory_id: int) -> list[InventoryEntry]:
    """The build's own entries, without those that its stream's `against` build gave rise to."""
    rows = rows_with(tx, history_tables.entries.c.inventory_id, [inventory_id])
    return [entry_of(row) for row in rows if row.purpose != Purpose.MISSED]


def entry_of(row: Row[Any]) -> InventoryEntry:
    variant = Variant(tuple(row.feature_sets), tuple(row.profiles))
    return InventoryEntry(
        row.crd,
        variant,
        row.operator,
        row.content,
        row.file,
        row.version,
        Purpose(row.purpose),
        row.declared,
    )


def save_ruleset(tx: Transaction, bases: Collection[Basis]) -> int:
    rows = [basis._asdict() for basis in sorted(bases)]
    return _save_shared_set(tx, history_tables.rulesets, history_tables.bases, "ruleset_id", rows)


def _save_shared_set(
    tx: Transaction, sets: Table, members: Table, set_column: str, rows: Sequence[dict[str, Any]]
) -> int:
    key = hash_of(rows)
    if known := row_with(tx, sets.c.hash, key):
        return int(known.id)
    set_id = insert_row(tx, sets, hash=key)
    insert_rows(tx, members, ({set_column: set_id, **row} for row in rows))
    return set_id


@dataclass(frozen=True)
class BuildGroup:
    """Builds of one stream that have the same results, and will have under any rules."""

    inventory_id: int
    ruleset_id: int
    kubernetes: KubernetesVersion
    is_against: bool


def groups_of(tx: Transaction, stream: Stream) -> set[BuildGroup]:
    """Its scanned builds, and its `against` build."""

    def query(stream_id: int, against_id: int) -> Select[Any]:
        keys = builds.c["inventory_id", "ruleset_id", "kubernetes"]
        is_its = (builds.c.stream_id == stream_id) | (builds.c.id == against_id)
        groups = select(*keys, builds.c.stream_id.is_(None)).distinct()
        return groups.where(is_its, builds.c.ruleset_id.is_not(None))

    rows = run(tx, query, stream.id, stream.against_id).all()
    return {
        BuildGroup(inventory_id, ruleset_id, KubernetesVersion.parse(kubernetes), is_against)
        for inventory_id, ruleset_id, kubernetes, is_against in rows
    }


def newest_of_groups(tx: Transaction, stream: Stream) -> dict[BuildGroup, int]:
    """The id of each group's newest build."""
    query = select(*builds.c["id", "inventory_id", "ruleset_id", "kubernetes"])
    query = query.where(builds.c.ruleset_id.is_not(None)).order_by(builds.c.position)
    return {
        BuildGroup(
            inventory_id, ruleset_id, KubernetesVersion.parse(kubernetes), is_against
        ): build_id
        for is_against in (False, True)
        for build_id, inventory_id, ruleset_id, kubernetes in tx.execute(
            query.where(_of(stream, is_against))
        )
    }


def bases_of(tx: Transaction, ruleset_ids: Collection[int]) -> dict[int, set[Basis]]:
    found: dict[int, set[Basis]] = {ruleset_id: set() for ruleset_id in ruleset_ids}
    query = select(bases.c.ruleset_id, *bases.c[Basis._fields])
    for ruleset_id, *basis in tx.execute(query.where(bases.c.ruleset_id.in_(ruleset_ids))):
        found[ruleset_id].add(Basis(*basis))
    return found


def move_group(
    tx: Transaction, stream: Stream, group: BuildGroup, inventory_id: int, ruleset_id: int
) -> None:
    members = matching(
        builds,
        inventory_id=group.inventory_id,
        ruleset_id=group.ruleset_id,
        kubernetes=str(group.kubernetes),
    )
    moved = update(builds).where(_of(stream, group.is_against), members)
    tx.execute(moved.values(inventory_id=inventory_id, ruleset_id=ruleset_id))


def move_builds(tx: Transaction, positions: Mapping[int, bytes]) -> None:
    """By id. The stream's history must then be folded again."""
    for build_id, position in positions.items():
        tx.execute(update(builds).where(builds.c.id == build_id).values(position=position))


def _of(stream: Stream, is_against: bool) -> ColumnElement[bool]:
    return builds.c.id == stream.against_id if is_against else builds.c.stream_id == stream.id


@dataclass(frozen=True)
class StoredExpectation:
    name: str
    crd: str
    document: dict[str, Any]
    author: str
    saved_at: datetime


def list_expectations(tx: Transaction) -> list[StoredExpectation]:
    rows = run(tx, lambda: select(expectations).order_by(expectations.c.name)).all()
    return [StoredExpectation(**row._asdict()) for row in rows]


def save_expectation(tx: Transaction, expectation: StoredExpectation) -> None:
    remove_expectation(tx, expectation.name)
    tx.execute(insert(expectations).values(vars(expectation)))


def remove_expectation(tx: Transaction, name: str) -> bool:
    return bool(tx.execute(delete(expectations).where(expectations.c.name == name)).rowcount)


def linked_checks(tx: Transaction, crd: str) -> list[tuple[BugId, str]]:
    """Each bug that is linked to this CRD, with the check."""
    query = select(links.c.bug_id, links.c.check).where(links.c.crd == crd)
    return [(bug, check) for bug, check in tx.execute(query.order_by(*links.primary_key))]
