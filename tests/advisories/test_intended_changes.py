"""Causes in the service, a stream's severities, and accepting an intended change once."""

import shlex

import pytest
from sqlalchemy import update

from crdtrack.advisories.actions.waivers import waive
from crdtrack.advisories.text import as_text
from crdtrack.advisories.views import list_waivers
from crdtrack.backports.views import show_family
from crdtrack.db.tables.advisories import waivers
from crdtrack.demo import dumps
from crdtrack.model.errors import BadInput, NotFound
from tests.support.cluster import day
from tests.support.crds import as_yaml, field, root, v1
from tests.support.git import git, new_repository, seal_git
from tests.support.reuse import set_up_once
from tests.support.targets import write
from tests.support.world import GADGETS, QE, WIDGETS, good, nightly, stream

CHECK = "compatibility"
LOWERED = {"warn": ["bound-tightened"]}
RAISED = {"error": ["default-added"]}


def crd(url=None, size=None, mode=None, **keywords):
    login = field("object", properties={"url": field(maxLength=url)})
    spec = {
        "a": login,
        "b": login,
        "size": field("integer", minimum=size),
        "mode": field(default=mode),
    }
    return v1(root(spec), **keywords)


def follow(world, base="4.2.0", **settings):
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:{base}", **settings)])


@pytest.fixture
@set_up_once
def world(world):
    world.publish("4.2.0", crd())
    follow(world)
    world.arrives(nightly(1), crd())
    return world


def answer(world):
    return world.readiness().readiness


def take_next_step(world):
    (reason,) = world.readiness().reasons
    assert "Fix it" not in reason.next_step
    assert world.run(*shlex.split(reason.next_step.partition(": crdtrack ")[2])).status == 0


def test_readers_are_told_of_a_cause_once_with_a_count(world):
    world.advisory()
    world.arrives(nightly(2), crd(url=9))
    bug = world.linked_bug(check=CHECK)
    (cause,) = {each.cause for each in world.failure(check=CHECK).findings}
    ((told,),) = [data["failures"] for data in world.sent("build.regressed")]
    assert [(each["cause"], each["count"]) for each in told["findings"]] == [(cause, 2)]
    texts = [world.run("failures").stdout, as_text(world.readiness())]
    world.arrives(nightly(3), crd())
    for text in (*texts, world.person.comments(bug)[0]):
        assert text.count("`maxLength: 9`") == text.count(f"2 findings of cause {cause}") == 1


def test_accepted_change_holds_until_the_base_moves_past_it(world):
    world.advisory()
    world.arrives(nightly(2), crd(url=9))
    world.waive(check=CHECK)
    world.wait(days=90)
    world.publish("4.2.1", crd(mode="a"))
    follow(world, "4.2.1")
    world.arrives(nightly(3), crd(url=9, mode="a"))
    assert answer(world) == "ready"
    assert "until the base moves past it" in as_text(world.readiness())

    world.publish("4.2.2", crd(url=9, mode="a"))
    follow(world, "4.2.2")
    world.sync()
    assert [each.state for each in list_waivers(world.service, QE).waivers] == ["expired"]


def test_waiver_hides_no_other_change_to_the_same_field(world):
    world.advisory()
    world.arrives(nightly(2), crd(url=9))
    world.waive(check=CHECK)
    world.arrives(nightly(3), crd(url=8))
    assert answer(world) == "blocked"

    with world.service.database.write() as tx:  # As the upgrade leaves one of format 0001.
        keys = [["bound-tightened", f"spec.{name}.url", "", "", [[[], []]]] for name in "ab"]
        tx.execute(update(waivers).values(finding_keys=keys))
    assert answer(world) == "ready"


def test_waivers_of_a_cause_and_of_paths_cover_a_failure_between_them(world):
    world.publish("4.2.1", crd(), crd(name=GADGETS))
    follow(world, "4.2.1")
    world.arrives(nightly(2), crd(url=9, size=1), crd(url=9, name=GADGETS))
    world.advisory()
    cause = world.failure(GADGETS, CHECK).findings[0].cause

    assert waive(world.service, QE, "4.3", None, None, "Meant.", cause=cause).given_with
    (reason,) = world.readiness().reasons
    assert [each.path for each in reason.evidence.findings] == ["spec.size"]
    with pytest.raises(NotFound):
        waive(world.service, QE, "4.3", WIDGETS, CHECK, "Meant.", path="status.*")
    waive(world.service, QE, "4.3", WIDGETS, CHECK, "Meant.", path="spec.s*")
    assert answer(world) == "ready"
    assert world.failure(check=CHECK).waived_until


def test_streams_waiver_file_accepts_in_silence_and_verifies_nothing(world):
    file = world.folder / "waivers.yaml"
    glob = f"crd: {WIDGETS}, check: {CHECK}, rule: bound-tightened, path: '*.url'"
    file.write_text(f"- {{{glob}, reason: Meant.}}")
    follow(world, waivers="waivers.yaml")
    world.advisory()
    bug = world.linked_bug(check=CHECK)
    world.arrives(nightly(2), crd(url=9))
    assert (answer(world), world.sent(), world.status(bug)) == ("ready", [], "ON_QA")
    assert [each.author for each in world.readiness().waived] == ["waivers.yaml:1"]
    assert world.failure(check=CHECK).waived_until

    world.arrives(nightly(3), crd(url=9, size=1))
    assert (answer(world), len(world.sent("build.regressed"))) == ("blocked", 1)

    file.write_text("- [")
    assert "waivers.yaml" in str(world.sync().problems)
    assert world.readiness(nightly(2)).readiness == "blocked"


def test_break_that_came_with_a_verified_fix_is_accepted_in_one_step(world):
    undescribed = crd()
    del undescribed["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"]
    world.arrives(nightly(2), undescribed)
    bug = world.linked_bug()
    world.arrives(nightly(3), crd(url=9))
    world.advisory(bug)
    assert f"It came with the fix of bug {bug}" in world.readiness().reasons[0].message

    world.arrives(nightly(4), crd(url=9, size=1))
    take_next_step(world)
    (reason,) = world.readiness().reasons
    assert [each.path for each in reason.evidence.findings] == ["spec.size"]
    assert reason.next_step.startswith("Fix it")


def test_break_in_a_commit_that_names_a_verified_bug_came_with_its_fix(world, monkeypatch):
    seal_git(monkeypatch, world.folder)
    monkeypatch.chdir(new_repository(world.folder / "widgets"))
    bug = world.person.file("URLs can be too long", status="VERIFIED")
    source = {"repository": "widgets", "path": "crds", "tags": "4.3.*"}
    settings = {"git": source, "against": f"oci:{world.layout}:4.2.0"}
    world.configure(streams=[{"name": "tags", "release": "4.3", "kind": "stable", **settings}])
    for tag, shipped in (("4.3.0", crd()), ("4.3.1", crd(url=9))):
        write("crds/widgets.yaml", as_yaml(shipped))
        git("add", "--all")
        git("commit", "-qm", f"Bug {bug}: Limit URLs (#12)")
        git("tag", tag)
    world.sync()
    world.advisory(bug)
    assert f"It came with the fix of bug {bug}" in world.readiness().reasons[0].message


def test_break_whose_bug_is_no_bug_is_accepted_in_one_step(world):
    world.arrives(nightly(2), crd(url=9))
    bug = world.linked_bug(check=CHECK, status="CLOSED", resolution="NOTABUG")
    world.advisory()
    assert f"bug {bug}, which was closed as NOTABUG" in world.readiness().reasons[0].message
    take_next_step(world)
    assert answer(world) == "ready"


@pytest.mark.parametrize(
    ("before", "after", "fault"), [({}, LOWERED, {"url": 9}), (RAISED, {}, {"mode": "a"})]
)
def test_changed_severity_verifies_no_bug_and_announces_nothing(world, before, after, fault):
    follow(world, **before)
    retyped = crd(**fault)
    retyped["spec"]["names"]["listKind"] = "Others"
    world.arrives(nightly(2), retyped)
    bug = world.linked_bug(check=CHECK)
    world.arrives(nightly(3), crd(**fault))
    told = world.sent()

    follow(world, **after)
    world.arrives(nightly(4), crd(**fault))
    assert (world.failure(check=CHECK).state, world.status(bug)) == ("fixed", "ON_QA")
    assert world.sent() == told
    world.arrives(nightly(5), crd(**fault))
    assert show_family(world.service, QE, bug).releases["4.3"].evidence[0].fails is None

    world.arrives(nightly(6), crd())
    assert world.status(bug) == "VERIFIED"


def test_raised_rule_fails_in_silence_and_its_command_reproduces_it(world):
    world.arrives(nightly(2), crd(mode="a"))
    follow(world, **RAISED)
    world.arrives(nightly(3), crd(mode="a"))
    (seen,) = [s for s in world.failure(check=CHECK).streams.values() if s.state == "open"]
    assert world.run(*shlex.split(seen.reproduce)[1:]).status == 1
    assert world.sent() == []
    with pytest.raises(BadInput, match="did you mean default-added"):
        follow(world, error=["default-add"])


def test_raised_warning_that_the_base_has_too_is_no_regression(world):
    bare = v1(root({"a": field(description=None)}), name=GADGETS)
    world.publish("4.2.1", bare)
    settings = {"against": f"oci:{world.layout}:4.2.1", "error": ["field-undescribed"]}
    world.configure(streams=[stream("ci", **settings)])
    world.arrives("4.3.0-0.ci-2019-11-05-000000", bare)
    assert not world.failure(GADGETS).regression


def test_only_own_groups_are_gone_from_a_cluster(world):
    crds = (crd(), good(name=GADGETS), good(name="issuers.other.io"))
    installed = [dumps.installed(each, day(1)) for each in crds]
    (world.folder / "prod.yaml").write_bytes(dumps.dump(*installed, kubernetes="1.16.2"))
    world.configure(streams=[stream("nightly", against="prod.yaml")])
    assert world.sync().problems == []
    assert [each.crd for each in world.failures(check=CHECK)] == [GADGETS]
