"""A filled database of each released format, on which later migrations are tested.

Before a release: python -m tests.store.formats
"""

import json
from pathlib import Path

from sqlalchemy import func, select

from crdtrack.actions.backups import back_up
from crdtrack.actions.tokens import create_token
from crdtrack.model.people import SERVICE
from crdtrack.reports.audit import list_audit
from crdtrack.reports.builds import list_builds
from crdtrack.reports.failures import list_failures
from crdtrack.reports.results import list_results
from crdtrack.store.migrate import FORMAT
from crdtrack.store.tables import metadata
from crdtrack.store.verifications import verifications_of
from tests.support.world import GADGETS, QE, bad, ci, good, nightly

FOLDER = Path(__file__).parent


def fill(world):
    """Builds, a verified bug, a regression, a waiver, an advisory and a token."""
    world.arrives(nightly(1), bad(), good(name=GADGETS))
    bug = world.linked_bug()
    world.arrives(ci(2), good(), good(name=GADGETS))
    world.arrives(nightly(3), good(), bad(name=GADGETS))
    world.linked_bug(GADGETS, status="NEW")
    world.advisory(bug)
    world.waive(GADGETS)
    create_token(world.service, SERVICE, QE)
    world.sync()


def row_counts(service):
    with service.database.read() as tx:
        return {
            name: tx.scalar(select(func.count()).select_from(table))
            for name, table in metadata.tables.items()
        }


def stored_facts(service):
    """What users read, as far as it does not depend on the time or on today's checks."""
    with service.database.read() as tx:
        bugs = tx.scalars(select(metadata.tables["bugs"].c.id)).all()
        verifications = verifications_of(tx, bugs)
    trail = list_audit(service, SERVICE, bug=None, action=None, limit=1000).entries
    return {
        "builds": list_builds(service, QE).model_dump(mode="json"),
        "results": list_results(service, QE).model_dump(mode="json"),
        "failures": list_failures(service, QE).model_dump(mode="json"),
        "verifications": [[each.marker, each.plan.evidence.release] for each in verifications],
        "audit": [each.model_dump(mode="json") for each in trail if each.action != "db.restore"],
    }


def save(world, folder):
    fill(world)
    back_up(world.service.config, SERVICE, folder / f"{FORMAT}.db.gz")
    expected = {"facts": stored_facts(world.service), "rows": row_counts(world.service)}
    (folder / f"{FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")
    return folder / f"{FORMAT}.db.gz"
