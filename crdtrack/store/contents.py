"""CRDs and their judgements, each stored once however many builds ship them."""

import json
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, Table, select

from crdtrack.model.history import Basis, Entry, Purpose, Specimen
from crdtrack.model.results import Finding, Judgement, Variant
from crdtrack.policy.mentions import Names
from crdtrack.schema.crd import Crd
from crdtrack.schema.reader import READER_VERSION
from crdtrack.store.database import Transaction
from crdtrack.store.tables import builds as tables
from crdtrack.store.values import (
    Codec,
    batches,
    distinct_by_index,
    hash_of,
    insert_row,
    insert_rows,
)

FINDINGS = Codec[tuple[Finding, ...]](tuple[Finding, ...])
_CRD_NAMES = distinct_by_index(tables.contents.c.crd)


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
    files = tables.parsed_files
    query = select(files).where(files.c.reader_version == READER_VERSION)
    return {
        row.hash: _STORED_CRDS.load(row.crds)
        for batch in batches(hashes)
        for row in tx.execute(query.where(files.c.hash.in_(batch)))
    }


def save_files(tx: Transaction, files: Mapping[str, tuple[StoredCrd, ...]]) -> None:
    rows = [
        {"hash": key, "reader_version": READER_VERSION, "crds": _STORED_CRDS.dump(files[key])}
        for key in files.keys() - known_files(tx, files).keys()
    ]
    insert_rows(tx, tables.parsed_files, rows)


def load_crds(tx: Transaction, hashes: Iterable[str]) -> dict[str, Crd]:
    return {
        row.hash: Crd(json.loads(zlib.decompress(row.document)))
        for batch in batches(hashes)
        for row in tx.execute(select(tables.contents).where(tables.contents.c.hash.in_(batch)))
    }


def save_crds(tx: Transaction, crds: Mapping[str, Crd]) -> None:
    column = tables.contents.c.hash
    known = {
        h for batch in batches(crds) for h in tx.scalars(select(column).where(column.in_(batch)))
    }
    rows = (_content_row(key, crd) for key, crd in crds.items() if key not in known)
    insert_rows(tx, tables.contents, rows)


def _content_row(key: str, crd: Crd) -> dict[str, Any]:
    names, document = Names.of(crd), zlib.compress(json.dumps(crd.document).encode())
    return {
        "hash": key,
        "crd": crd.name,
        "names": [names.kind, *names.others],
        "document": document,
    }


def crd_names(tx: Transaction) -> set[str]:
    return set(tx.scalars(_CRD_NAMES)) - {None}


def already_judged(tx: Transaction, contents: Iterable[str]) -> set[tuple[Specimen, Basis]]:
    c = tables.judgements.c
    query = select(*c[*Specimen._fields, *Basis._fields])
    width = len(Specimen._fields)
    return {
        (Specimen(*row[:width]), Basis(*row[width:]))
        for batch in batches(contents)
        for row in tx.execute(query.where(c.content.in_(batch)))
    }


def save_judgements(
    tx: Transaction, judgements: Mapping[tuple[Specimen, Basis], Judgement]
) -> None:
    known = already_judged(tx, {specimen.content for specimen, _ in judgements})
    rows = (
        {
            **specimen._asdict(),
            **basis._asdict(),
            "outcome": judgement.outcome,
            "complete": judgement.complete,
            "findings": FINDINGS.dump(judgement.findings),
        }
        for (specimen, basis), judgement in judgements.items()
        if (specimen, basis) not in known
    )
    insert_rows(tx, tables.judgements, rows)


def save_inventory(tx: Transaction, entries: Collection[Entry]) -> int:
    rows = [
        {
            "crd": entry.crd,
            "feature_sets": entry.variant.feature_sets,
            "profiles": entry.variant.profiles,
            "operator": entry.operator,
            "file": entry.file,
            "version": entry.version,
            **entry.specimen._asdict(),
        }
        for entry in sorted(entries, key=lambda entry: (entry.crd, entry.file, entry.specimen))
    ]
    return _save_shared_set(tx, tables.inventories, tables.entries, "inventory_id", rows)


def load_inventory(tx: Transaction, inventory_id: int) -> list[Entry]:
    """The build's own entries, without those that its stream's `against` build gave rise to."""
    c = tables.entries.c
    own = (c.inventory_id == inventory_id) & (c.purpose != Purpose.MISSED)
    query = select(tables.entries).where(own).order_by(c.id)
    return [entry_of(row) for row in tx.execute(query)]


def entry_of(row: Row[Any]) -> Entry:
    variant = Variant(tuple(row.feature_sets), tuple(row.profiles))
    return Entry(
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
    return _save_shared_set(tx, tables.rulesets, tables.bases, "ruleset_id", rows)


def _save_shared_set(
    tx: Transaction, sets: Table, members: Table, set_column: str, rows: Sequence[dict[str, Any]]
) -> int:
    key = hash_of(rows)
    set_id: int | None = tx.scalar(select(sets.c.id).where(sets.c.hash == key))
    if set_id is None:
        set_id = insert_row(tx, sets, hash=key)
        insert_rows(tx, members, ({set_column: set_id, **row} for row in rows))
    return set_id
