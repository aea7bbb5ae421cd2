"""A filled database of each released format, on which later migrations are tested.

Before a release: python -m tests.db.formats
0001-controller was saved by the same release, with changelogs and links from a restricted bug.
"""

import json
from pathlib import Path

from sqlalchemy import JSON, Text, cast, func, select, update

from crdtrack.access.actions import create_token, sign_in_with_token
from crdtrack.access.views import list_audit
from crdtrack.advisories.actions.waivers import attest, waive
from crdtrack.advisories.views import list_advisories, list_waivers
from crdtrack.backports.actions import decline_backport
from crdtrack.bugs.views import list_bugs
from crdtrack.dashboards.failures import list_failures
from crdtrack.db.migrate import FORMAT
from crdtrack.db.tables import metadata
from crdtrack.demo.bugzilla.site import PRODUCT
from crdtrack.history.actions import import_expectations
from crdtrack.history.views.builds import list_builds
from crdtrack.history.views.results import list_results
from crdtrack.model.people import SERVICE
from crdtrack.operations.backups import back_up
from crdtrack.outbox.views import list_events
from crdtrack.triage.actions import file_bug
from crdtrack.verification.actions import add_broken
from crdtrack.verification.store import verifications_of
from tests.support.crds import as_yaml, field, root, v1
from tests.support.jira_world import running_jira
from tests.support.objects import widget
from tests.support.world import GADGETS, QE, WIDGETS, bad, build_name, ci, good, nightly, stream

FOLDER = Path(__file__).parent
# What changes with the time, or with the installation that reads it.
_PASSING = {
    "stale_streams": True,
    "failures": {"__all__": {"waived_until"}},
    "bugs": {"__all__": {"url"}},
    "waivers": {"__all__": {"state"}},
}
_EVENT = {"__all__": {"id", "type", "timestamp", "data"}}


def fill(world):
    """Something of each kind that people or history leave behind."""
    world.configure(streams=[*world.settings["streams"], stream("nightly", "4.2")])
    world.publish(build_name("nightly", 1, "4.2"), bad())
    world.arrives(nightly(1), bad(), good(name=GADGETS))
    bug = world.linked_bug()
    world.arrives(ci(2), good(), good(name=GADGETS))
    world.arrives(nightly(3), good(), bad(name=GADGETS))
    decline_backport(world.service, QE, bug, "4.2", "Cosmetic.")
    world.person.clone(bug, target="4.2.0")
    world.person.file("Nothing to do with a CRD", status="ON_QA")
    file_bug(world.service, QE, world.failure(GADGETS).id, component="OLM")
    private = world.person.file("A flaw", groups=["embargoed"])
    world.advisory(bug, private)
    attest(world.service, SERVICE, "1", private, "Seen.")
    world.waive(GADGETS)
    expected = {"name": "size", "crd": WIDGETS, "field": "spec.size", "exists": False}
    import_expectations(world.service, QE, [expected])
    sign_in_with_token(world.service, create_token(world.service, SERVICE, QE))
    world.publish("4.3.0-0.old-2019-10-01-120000", bad())
    add_broken(world.service, QE, bug, f"oci:{world.layout}:4.3.0-0.old-2019-10-01-120000")
    world.sync()


def add_second_product(world, jira_url="http://127.0.0.1:1"):
    """CNV, whose bugs are in Jira. Reading what is stored of it needs no server."""
    (world.folder / "objects.yaml").write_bytes(as_yaml(widget({"mode": "slow"})))
    settings = {"product": "cnv", "objects": "objects.yaml", "warn": ["default-added"]}
    world.configure(
        streams=[*world.settings["streams"], stream("nightly", "2.4", **settings)],
        bugzilla=world.settings["bugzilla"] | {"products": {"openshift": PRODUCT}},
        jira={"url": jira_url, "token_file": "key", "write": True, "products": {"cnv": "CNV"}},
    )


def fill_second_product(world, jira):
    """A verified Jira bug, a break that grows, a waived cause, a pinned build and a kept form."""

    def arrives(day, *others, **fields):
        fields["mode"] = field(enum=["fast"] if day > 1 else None)
        world.wait(minutes=5)
        world.arrives(build_name("nightly", day, "2.4"), v1(root(fields)), *others)

    add_second_product(world, jira.url)
    arrives(1, bad(name=GADGETS))
    labels = [f"crdtrack:{GADGETS}/explain"]
    bug = jira.person.file("Empty", project="CNV", target="2.4.0", status="ON_QA", labels=labels)
    arrives(2, good(name=GADGETS), a=field(None))
    arrives(3, good(name=GADGETS), a=field(None), b=field(None))
    pinned = build_name("nightly", 3, "2.4")
    release = ("--release", "cnv/2.4")
    world.run("advisory", "create", "RHBA-2026:1", *release, "--bug", bug, "--build", pinned)
    (finding,) = world.failure(check="objects", release="cnv/2.4").findings
    waive(world.service, QE, "cnv/2.4", None, None, "Nobody uses it.", cause=finding.cause)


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
        "failures": list_failures(service, QE).model_dump(mode="json", exclude=_PASSING),
        "bugs": list_bugs(service, QE).model_dump(mode="json", exclude=_PASSING),
        "advisories": list_advisories(service, QE).model_dump(mode="json"),
        "waivers": list_waivers(service, QE).model_dump(mode="json", exclude=_PASSING),
        "events": list_events(service, QE).model_dump(mode="json", include={"events": _EVENT}),
        "verifications": [[each.marker, each.plan.evidence.release] for each in verifications],
        "audit": [each.model_dump(mode="json") for each in trail if each.action != "db.restore"],
    }


def _forget_folder(world):
    """Builds name their images by path, and that of a temporary folder means nothing later."""
    with world.service.database.write() as tx:
        for table in metadata.sorted_tables:
            for column in table.c:
                if isinstance(column.type, Text | JSON) and not column.primary_key:
                    moved = func.replace(cast(column, Text), str(world.folder), "/crdtrack")
                    tx.execute(update(table).values({column: moved}))


def save(world, folder):
    fill(world)
    with running_jira(cloud=False, clock=world.now, projects={"CNV": ["2.4.0"]}) as jira:
        fill_second_product(world, jira)
    if not world.service.database.is_postgres:
        _forget_folder(world)
    back_up(world.service.config, SERVICE, folder / f"{FORMAT}.db.gz")
    expected = {"facts": stored_facts(world.service), "rows": row_counts(world.service)}
    (folder / f"{FORMAT}.json").write_text(json.dumps(expected, indent=1) + "\n")
    return folder / f"{FORMAT}.db.gz"
