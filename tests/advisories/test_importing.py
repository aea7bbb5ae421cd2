"""Advisories from the Errata Tool's replies, and from Konflux shipment files."""

import json
from dataclasses import replace

import pytest
import yaml

from crdtrack.access.actions import create_token
from crdtrack.advisories.actions.advisories import import_advisory
from crdtrack.advisories.evidence import gather_advisory_evidence
from crdtrack.advisories.policy.bugs import has_shipped
from crdtrack.advisories.store import load_advisory
from crdtrack.advisories.views import list_advisories
from crdtrack.model.bugs import NO_RESOLUTION
from crdtrack.model.errors import BadInput, Conflict, NotFound
from crdtrack.model.people import SERVICE
from crdtrack.sources.advisories import parse_advisory, read_advisory
from crdtrack.web.app import create_app
from tests.support.jira_world import world_on
from tests.support.world import QE, bad, good, nightly

TYPED = """\
shipment:
  metadata: {product: ocp, application: openshift-4-20, group: openshift-4.20, assembly: 4.20}
  environments:
    stage: {releasePlan: a, advisory: {url: "https://stage.example.com/errata/RHBA-2026:9"}}
    prod: {releasePlan: b}
  data:
    releaseNotes:
      type: RHSA
      live_id: 0062
      issues:
        fixed:
          - {id: ocpbugs-7, source: issues.redhat.com}
          - {id: OCPBUGS-7, source: redhat.atlassian.net}
          - {id: 1769016, source: bugzilla.redhat.com}
"""


def erratum(name="RHBA-2020:50001-02", bugs=(), issues=(), kind="rhba", **more):
    return {
        "errata": {kind: {"id": 50001, "fulladvisory": name, "status": "QE", **more}},
        "bugs": {
            "idsfixed": [str(bug) for bug in bugs],
            "bugs": [{"bug": {"id": bug, "bug_status": "VERIFIED"}} for bug in bugs],
        },
        "jira_issues": {"jira_issues": [{"jira_issue": {"key": key}} for key in issues]},
    }


def shipment(*bugs, published=None, assembly="4.3.1", group="openshift-4.3", **notes):
    fixed = [
        {"id": str(bug), "source": "bugzilla.redhat.com" if isinstance(bug, int) else "jira.test"}
        for bug in bugs
    ]
    prod = {"advisory": {"url": f"https://example.com/errata/{published}"}} if published else {}
    notes = {"type": "RHBA", "live_id": 1234, "issues": {"fixed": fixed}} | notes
    return {
        "shipment": {
            "metadata": {"product": "ocp", "group": group, "assembly": assembly},
            "environments": {"stage": {"releasePlan": "a"}, "prod": {"releasePlan": "b"} | prod},
            "data": {"releaseNotes": notes},
        }
    }


def run(world, *words):
    done = world.run("advisory", *words, "--format", "json")
    assert done.stdout, done.stderr
    return done.json


def imported(world, document, **options):
    return import_advisory(world.service, QE, document, **options)


@pytest.fixture
def on_jira(tmp_path):
    with world_on("jira-cloud", tmp_path) as world:
        world.arrives(nightly(1), bad())
        yield world


def test_an_import_follows_the_errata_tool_but_believes_only_the_tracker(world):
    world.arrives(nightly(1), good())
    on_qa, done = (world.person.file("It breaks", status=each) for each in ("ON_QA", "VERIFIED"))
    file = world.folder / "erratum.json"
    file.write_text(json.dumps(erratum(bugs=[on_qa])), encoding="utf-16")
    first = run(world, "import", file)
    assert (first["name"], first["release"]) == ("RHBA-2020:50001", "4.3")
    assert first["readiness"] == "blocked"

    later = erratum("RHSA-2020:0062-05", [done], kind="rhsa", old_advisory="RHBA-2020:50001-04")
    second = imported(world, later)

    assert (second.id, second.name, second.bugs) == (first["id"], "RHSA-2020:0062", [done])
    assert second.readiness == "ready"
    with pytest.raises(BadInput, match="name one"):
        imported(world, erratum("RHBA-2020:7", id=7))
    with pytest.raises(Conflict):
        imported(world, erratum(id=7), release="4.3")
    file.write_text("<html>Sign in</html>")
    assert f"{file} is not JSON" in world.run("advisory", "import", file).stderr


def test_the_errata_tools_jira_issues_are_ordinary_bugs(on_jira):
    bug = on_jira.linked_bug()

    advisory = imported(on_jira, erratum("RHBA-2020:0062", issues=[bug.lower()]))

    assert (advisory.bugs, advisory.release) == ([bug], "4.3")
    assert {each.type for each in on_jira.readiness().reasons} == {
        "bug_not_verified",
        "linked_check_fails",
    }
    on_jira.arrives(nightly(2), good())
    assert on_jira.readiness().readiness == "ready"


@pytest.mark.parametrize(("tracker", "other"), [("bugzilla", "OCPBUGS-1"), ("jira-cloud", 1769016)])
def test_a_bug_in_a_tracker_that_is_not_configured_is_unknown(tmp_path, tracker, other):
    with world_on(tracker, tmp_path) as world:
        world.arrives(nightly(1), good())
        own = world.person.file("It breaks", status="ON_QA")
        name = imported(world, shipment(own, other)).name
        world.person.update(own, status="VERIFIED")

        (reason,) = run(world, "status", name)["reasons"]

        assert (reason["effect"], reason["bug"]) == ("unknown", other)
        assert "the config has no" in reason["message"]
        assert world.sync().problems == []
        assert run(world, "edit", name, "--remove-bug", other)["readiness"] == "ready"


def test_a_shipment_is_followed_until_its_file_says_that_it_shipped(on_jira):
    world, year = on_jira, on_jira.now().year
    bug, file = world.linked_bug(), world.folder / "4.3.1.image.yaml"
    file.write_text(yaml.safe_dump(shipment(bug)))
    first = run(world, "import", file)
    assert (first["name"], first["bugs"]) == (f"RHBA-{year}:1234", [bug])
    assert (first["release"], first["readiness"]) == ("4.3", "blocked")
    extras = imported(world, shipment(live_id=1235, issues=None))

    world.wait(days=366)
    world.arrives(nightly(2), good())
    token = {"Authorization": f"Bearer {create_token(world.service, SERVICE, QE)}"}
    client, body = create_app(world.service).test_client(), {"erratum": shipment(bug, type="RHSA")}
    second = client.post("/api/v1/advisory-imports", json=body, headers=token).json
    assert (second["id"], second["name"]) == (first["id"], f"RHSA-{year}:1234")

    world.person.update(bug, status="Closed", resolution="Done")
    out = shipment(bug, type="RHSA", published=f"RHSA-{year + 1}:1234")
    last = imported(world, out)

    assert (last.id, last.name, last.state) == (first["id"], f"RHSA-{year + 1}:1234", "shipped")
    record = run(world, "status", first["name"])
    assert (record["is_record"], record["readiness"], record["reasons"]) == (True, "ready", [])
    assert imported(world, out) == last
    assert [each.id for each in list_advisories(world.service, QE).advisories] == [
        last.id,
        extras.id,
    ]
    assert world.sent("advisory.blocked") == []
    with pytest.raises(Conflict, match="has shipped"):
        imported(world, shipment(type="RHSA"))


def test_only_bugs_that_were_closed_as_konflux_does_show_a_shipment_to_have_shipped(on_jira):
    bug, service = on_jira.linked_bug(), on_jira.service
    on_jira.person.update(bug, status="Closed", resolution="Done")
    advisory_id = imported(on_jira, shipment(bug)).id
    with service.database.read() as tx:
        done = gather_advisory_evidence(service, tx, load_advisory(tx, advisory_id))

    (entry,) = done.bugs
    bare = replace(done, bugs=[replace(entry, bug=replace(entry.bug, resolution=NO_RESOLUTION))])
    by_hand = replace(bare, advisory=replace(bare.advisory, assembly=None))

    assert [has_shipped(each) for each in (done, bare, by_hand)] == [False, True, False]


def test_a_shipment_needs_a_name_of_its_own_and_a_tracked_release(world):
    with pytest.raises(BadInput, match="give it a name"):
        imported(world, shipment(live_id=None))
    working = imported(world, shipment(live_id=None), name="4.3.1 extras")

    assert imported(world, shipment(), name="4.3.1 extras").id == working.id
    with pytest.raises(Conflict, match="exists"):
        imported(world, shipment(assembly="4.3.2"))
    with pytest.raises(NotFound, match=r"openshift/4\.21, which no stream tracks"):
        imported(world, shipment(group="openshift-4.21", live_id=7))


def test_a_shipment_is_read_as_it_was_typed():
    found = read_advisory(parse_advisory(TYPED.encode(), "a.yaml"), "a.yaml")

    assert (found.assembly, str(found.release)) == ("openshift-4.20/4.20", "openshift/4.20")
    assert (found.live_id, found.bugs, found.shipped) == (62, (1769016, "OCPBUGS-7"), False)


@pytest.mark.parametrize(
    ("document", "saying"),
    [
        ([], "/api/v1/erratum/ID"),
        ({"id": 1, "advisory_name": "RHBA-2020:0062"}, "/api/v1/erratum/ID"),
        (erratum() | {"bugs": {}}, "neither"),
        (erratum() | {"errata": {}}, "errata"),
        (erratum(name=None), "errata.rhba.fulladvisory"),
        (erratum(bugs=["twelve"]), "bugs.idsfixed.0"),
        (erratum(issues=["twelve"]), "jira_issues.0.jira_issue.key"),
        ("shipment: [", "not valid YAML"),
        (f"{TYPED}---\n{TYPED}", "one advisory at a time"),
        (TYPED.replace("issues:", "Issue:"), "bugs belong in"),
        (TYPED.replace("      issues:\n  ", ""), "bugs belong in"),
        (TYPED.replace("ocpbugs-7", "CVE-2026-1"), "'CVE-2026-1'"),
        (TYPED.replace("bugzilla.redhat.com", "github.com"), "not Bugzilla"),
        (TYPED.partition("  data:")[0].replace("product", "fbc: true, product"), "a catalog"),
    ],
)
def test_what_is_no_advisory_is_refused_by_name(document, saying):
    text = document if isinstance(document, str) else json.dumps(document)

    with pytest.raises(BadInput, match=f"^saved.*{saying}"):
        read_advisory(parse_advisory(text.encode(), "saved"), "saved")
