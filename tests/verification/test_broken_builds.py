"""`bug verify --broken`: the red half from a build or a commit that no stream has."""

import shlex

import pytest

from crdtrack.demo.images import write_bundle_image
from crdtrack.model.errors import Forbidden
from crdtrack.model.people import Actor, Role
from crdtrack.verification.actions import verify_bug
from tests.support.crds import as_yaml
from tests.support.git import commit, git, new_repository, seal_git
from tests.support.registry import FakeRegistry
from tests.support.reuse import set_up_once
from tests.support.world import GADGETS, bad, build_name, good, nightly, stream

OLD = "4.3.0-0.pruned-2019-11-01-120000"
REMOTE = Actor("qe", Role.QE)


@pytest.fixture
@set_up_once
def bug(world):
    """Fixed before the first build that was scanned."""
    world.arrives(nightly(5), good())
    return world.linked_bug()


def image(world, name, *crds):
    world.publish(name, *crds)
    return f"oci:{world.layout}:{name}"


def reproduced(world, comment):
    lines = [line for line in comment.splitlines() if line.startswith("  $ crdtrack")]
    return [world.run(*shlex.split(line)[2:]).status for line in lines]


def test_an_older_image_supplies_the_red_half(world, bug):
    target = image(world, OLD, bad())
    assert "--broken TARGET" in world.run("bug", "verify", bug).stdout

    assert world.run("bug", "verify", bug, "--broken", target).status == 0

    (comment,) = world.person.comments(bug)
    assert f"Before: fails in {OLD}" in comment
    assert "That build was named by" in comment
    assert reproduced(world, comment) == [1, 0]
    assert world.failures() == []


def test_a_commit_supplies_it_as_evidence_from_source(world, bug, monkeypatch):
    seal_git(monkeypatch, world.folder)
    monkeypatch.chdir(new_repository(world.folder / "source"))
    commit({"manifests/crd.yaml": as_yaml(bad())})
    broken = git("rev-parse", "HEAD")

    assert world.run("bug", "verify", bug, "--broken", "git:.@main:manifests").status == 0

    commit({"manifests/crd.yaml": as_yaml(good())})
    (comment,) = world.person.comments(bug)
    assert f"fails in commit {broken[:12]}" in comment
    assert "evidence from source, not from a build" in comment
    assert reproduced(world, comment) == [1, 0]


def test_a_crd_that_its_kustomization_mends_is_not_broken(world, bug, monkeypatch):
    seal_git(monkeypatch, world.folder)
    monkeypatch.chdir(new_repository(world.folder / "source"))
    patch = "- {op: add, path: /spec/versions/0/schema/openAPIV3Schema/description, value: W.}"
    top = "resources: [crd.yaml]\npatches: [{path: patch.yaml, target: {name: widgets.*}}]"
    commit({"crd.yaml": as_yaml(bad()), "patch.yaml": patch, "kustomization.yaml": top})

    command = world.run("bug", "verify", bug, "--broken", "git:.@main")

    assert (command.status, "no link fails there" in command.stderr) == (2, True)


def test_a_target_that_proves_nothing_is_turned_down_and_leaves_no_trace(world, bug):
    (world.folder / "crd.yaml").write_bytes(as_yaml(bad()))
    for target, saying in {
        image(world, OLD, good(1)): "no link fails there",
        image(world, build_name("pruned", 2), bad(name=GADGETS)): "does not hold the linked CRD",
        image(world, build_name("pruned", 9), bad()): "is not older",
        image(world, build_name("pruned", 1, "4.1"), bad()): "is about 4.3",
        world.folder / "crd.yaml": "is no image, bundle or git: target",
        world.folder / "nowhere": "nowhere",
    }.items():
        command = world.run("bug", "verify", bug, "--broken", target)
        assert (command.status, saying in command.stderr) == (2, True), command.stderr

    assert (world.sync().verified, list(world.unmet(bug))) == ([], ["link_failed_before"])


def test_the_red_half_is_kept_until_the_bug_can_be_verified(world, bug):
    world.configure_bugzilla(write=False)
    target = image(world, OLD, bad())
    for _ in range(2):
        assert world.run("bug", "verify", bug, "--broken", target).status == 1
    world.configure_bugzilla(write=True)

    assert world.sync().verified == [bug]


def test_over_the_api_only_an_image_in_a_streams_repository_is_read(world):
    world.publish(nightly(5), good())
    local = image(world, OLD, bad())
    with FakeRegistry(world.layout) as registry:
        source = {"repository": registry.repository, "tags": "4.3.0-0.nightly-*"}
        world.configure(streams=[stream("nightly", layout=None, registry=source)])
        world.sync()
        bug = world.linked_bug()
        for target in (local, f"git:{world.folder}@main", f"{registry.repository}-other:{OLD}"):
            with pytest.raises(Forbidden):
                verify_bug(world.service, REMOTE, bug, broken=target)

        assert verify_bug(
            world.service, REMOTE, bug, broken=f"{registry.repository}:{OLD}"
        ).verified


@pytest.mark.parametrize(("version", "status"), [("2.4.2", "VERIFIED"), ("2.4.10", "ON_QA")])
def test_a_bundle_must_not_be_newer_than_the_one_that_passes(world, version, status):
    shipped, other = world.folder / "shipped", world.folder / "other"
    write_bundle_image(shipped, "widget", "2.4.3", {"c.yaml": as_yaml(good())}, tag="v2.4.3")
    write_bundle_image(other, "widget", version, {"c.yaml": as_yaml(bad())}, tag="it")
    world.configure(streams=[stream("stable", layout={"path": "shipped"}, kubernetes="1.16")])
    world.sync()
    bug = world.linked_bug()

    command = world.run("bug", "verify", bug, "--broken", f"oci:{other}:it")

    assert (world.status(bug), "newer than" in command.stderr) == (status, status == "ON_QA")
