"""An advisory's life: editing, importing, announcing and shipping."""

import json

import pytest
from markdown_it import MarkdownIt

from crdtrack.access.actions import create_token
from crdtrack.advisories.actions import advisories, waivers
from crdtrack.advisories.views import list_advisories
from crdtrack.model.errors import Conflict, Forbidden
from crdtrack.model.people import ANONYMOUS, SERVICE, Actor, Role
from crdtrack.web.app import create_app
from tests.support.world import GADGETS, QE, WIDGETS, bad, good, nightly, running_world

NAME = "RHBA-2020:0062"


def run(world, *words):
    done = world.run(*words, "--format", "json")
    assert done.stdout, done.stderr
    return done.json


def edit(world, **changes):
    return advisories.edit_advisory(world.service, QE, NAME, **changes)


def announced(world):
    kinds = (message["type"] for message in world.receiver.messages)
    return [kind.removeprefix("advisory.") for kind in kinds if kind.startswith("advisory.")]


def verified(world, summary="It breaks", **fields):
    return world.person.file(summary, status="VERIFIED", **fields)


def test_an_advisory_keeps_its_id_and_its_old_names_through_edits(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    first, second = verified(world), verified(world)
    made = run(
        world, "advisory", "create", "rhba-2020:50001-01", "--release", "4.3", "--bug", first
    )

    swap = ("--add-bug", second, "--remove-bug", first)
    run(world, "advisory", "edit", made["id"], "--name", NAME, "--build", nightly(1), *swap)

    report = run(world, "advisory", "status", "RHBA-2020:50001")
    now = report["advisory"]
    assert (now["id"], now["name"], now["former_names"]) == (made["id"], NAME, [made["name"]])
    assert (now["bugs"], report["readiness"], report["build"]) == ([second], "ready", nightly(1))
    assert run(world, "advisory", "edit", "rhba-2020:62", "--unpin")["readiness"] == "blocked"
    assert run(world, "advisory", "list", "--readiness", "ready")["advisories"] == []
    with pytest.raises(Conflict, match=f"is now {NAME}"):
        advisories.create_advisory(world.service, QE, made["name"], "4.3")
    advisories.create_advisory(world.service, QE, "extras", "4.3")
    with pytest.raises(Conflict, match="exists"):
        edit(world, name="Extras")
    assert edit(world, name=made["name"]).former_names == [NAME]


def test_bugs_are_found_by_target_release_and_shared_out_by_operator(world):
    world.configure(owners={GADGETS: {"operator": "gadget", "component": "OLM"}})
    world.arrives(nightly(1), good(), good(name=GADGETS))
    world.arrives(nightly(2), bad(), good(name=GADGETS))
    linked, by_component = world.linked_bug(GADGETS), verified(world, component="OLM")
    other, modified = verified(world), world.person.file("Merged", status="MODIFIED")
    world.person.file("Not fixed yet")
    verified(world, target="4.2.0")

    def create(name, *options):
        return run(world, "advisory", "create", name, "--release", "4.3", "--find-bugs", *options)

    extras = create("extras", "--operator", "gadget")
    assert extras["bugs"] == [linked, by_component]
    assert create("extras", "--operator", "gadget") == extras
    report = run(world, "advisory", "status", "extras")
    assert [reason["type"] for reason in report["reasons"]] == ["bug_not_verified"]
    assert [bug["id"] for bug in report["unattached"]] == [other]

    assert create(NAME)["bugs"] == [other, modified]
    run(world, "advisory", "edit", "extras", "--drop")
    free = run(world, "advisory", "unattached", "--release", "4.3")["bugs"]
    assert [bug["id"] for bug in free] == [by_component]
    world.person.update(by_component, status="ASSIGNED")
    assert world.readiness().unattached == []


def test_only_a_change_of_answer_is_announced(world):
    world.advisory()
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), good(1))
    world.publish(nightly(3), good(), kubernetes=None)
    world.sync()
    assert list_advisories(world.service, QE, release="4.3").advisories[0].readiness == "unknown"
    world.arrives(nightly(4), good())
    assert announced(world) == []

    world.arrives(nightly(5), bad())
    world.arrives(nightly(6), bad(1))
    assert announced(world) == ["blocked"]
    (message,) = world.sent("advisory.blocked")
    assert (message["advisory"], message["build"]) == (NAME, nightly(5))
    assert (message["previous"], message["reasons"][0]["crd"]) == ("ready", WIDGETS)

    waiver = world.waive()
    assert world.waive().id == waiver.id
    world.sync()
    assert run(world, "waiver", "revoke", waiver.id)["state"] == "revoked"
    world.sync()
    assert announced(world) == ["blocked", "ready", "blocked"]
    assert len(run(world, "waiver", "list")["waivers"]) == 1
    assert run(world, "waiver", "list", "--active")["waivers"] == []


def test_ready_is_not_announced_on_the_word_of_the_mirror(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    bug = verified(world)
    world.advisory(bug)
    world.proxy.answer_503()
    world.person.update(bug, status="ASSIGNED")

    world.waive()
    world.sync()
    world.proxy.heal()
    world.sync()

    assert announced(world) == []


def test_a_shipped_advisory_keeps_its_last_report_whatever_comes_after(world):
    (world.folder / "key").write_text("human")
    world.arrives(nightly(1), good())
    bug = verified(world, "Soon a secret")
    world.advisory(bug)
    last = world.readiness()

    world.person.close(bug, "ERRATA")
    world.arrives(nightly(2), bad())
    world.person.update(bug, status="ASSIGNED", groups=["embargoed"])
    world.sync()
    world.proxy.answer_503()

    record = world.readiness()
    assert (record.advisory.state, record.is_record, announced(world)) == ("shipped", True, [])
    changing = {"advisory", "is_record"}
    assert record.model_dump(exclude=changing) == last.model_dump(exclude=changing)
    assert "secret" not in world.readiness(reader=ANONYMOUS).model_dump_json()
    with pytest.raises(Conflict, match="has shipped"):
        edit(world, remove_bugs=[bug])
    assert edit(world, name="RHSA-2020:0062").state == "shipped"


def test_a_restricted_bug_is_a_number_in_a_message_and_absent_from_the_unattached(world):
    (world.folder / "key").write_text("human")
    world.arrives(nightly(1), good())
    listed, free = (verified(world, groups=["embargoed"]) for _ in range(2))
    world.advisory(listed)
    world.person.update(listed, status="ASSIGNED")

    world.sync()

    (message,) = world.sent("advisory.blocked")
    assert [(r["type"], r["bug"]) for r in message["reasons"]] == [("restricted_bug", listed)]
    assert "ASSIGNED" not in json.dumps(message)
    assert [bug.id for bug in world.readiness().unattached] == [free]
    assert world.readiness(reader=ANONYMOUS).unattached == []
    outsider = Actor("qe", Role.QE)
    assert advisories.edit_advisory(world.service, outsider, NAME, find_bugs=True).bugs == [listed]


def test_an_admin_can_attest_a_private_bug_until_it_can_be_read(world):
    world.arrives(nightly(1), good())
    public, private = verified(world), world.person.file("A flaw", groups=["embargoed"])
    world.advisory(public, private)
    with pytest.raises(Forbidden):
        waivers.attest(world.service, QE, NAME, private, "Seen.")
    with pytest.raises(Conflict, match="only a private bug"):
        waivers.attest(world.service, SERVICE, NAME, public, "Seen.")

    def attest():
        return run(world, "advisory", "attest", NAME, private, "--reason", "Seen.")["readiness"]

    assert attest() == "ready"
    assert run(world, "advisory", "unattest", NAME, private)["readiness"] == "unknown"
    assert attest() == "ready"
    assert world.readiness().bugs[1].attestation.reason == "Seen."
    for key, expected in (("human", "blocked"), ("bot", "unknown")):
        (world.folder / "key").write_text(key)
        assert world.readiness().readiness == expected


def test_a_security_flaw_bug_is_excepted(tmp_path):
    with running_world(tmp_path, products={"Security Response": ["unspecified"]}) as world:
        world.arrives(nightly(1), good())
        world.advisory(world.person.file("CVE", product="Security Response", version="unspecified"))

        report = world.readiness()

    assert (report.readiness, report.bugs[0].standing) == ("ready", "security_flaw")


def test_reports_say_the_same_everywhere_and_keep_peoples_text_as_text(world):
    summary = "<b>x</b> [a](http://example.com) *y* _z_ `c` ![i](j) &amp;"
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    world.advisory()
    client = create_app(world.service).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {create_token(world.service, SERVICE, QE)}"
    path = f"/api/v1/advisories/{NAME}"
    assert client.patch(path, json={"add_bugs": [verified(world, summary)]}).status_code == 200

    text = world.run("advisory", "status", NAME)
    markdown = world.run("advisory", "status", NAME, "--format", "markdown")

    assert (text.status, markdown.status) == (1, 1)
    assert f"verified by a person, with no check: {summary}" in text.stdout
    served = client.get(f"{path}/report?format=markdown")
    assert served.mimetype == "text/markdown"
    assert set(markdown.stdout.splitlines()) < set(served.text.splitlines())
    parts = [part for block in MarkdownIt().parse(served.text) for part in block.children or ()]
    assert {part.type for part in parts} == {"text", "code_inline"}
    assert any(part.content.endswith(summary) for part in parts)
    assert any(part.content.startswith("crdtrack waive") for part in parts)
