"""Following a project's tags or branch."""

from pathlib import Path

import pytest

from crdtrack.history.evidence import stream_doubts
from crdtrack.history.views.builds import list_builds
from crdtrack.model.errors import BadInput
from tests.support.crds import as_yaml, field, root, v1
from tests.support.git import git, new_repository, seal_git
from tests.support.targets import write
from tests.support.world import GADGETS, QE, WIDGETS, bad, good

CRD = "config/crd/widgets.yaml"
REGRESSED = "build.regressed"


@pytest.fixture(autouse=True)
def project(world, monkeypatch):
    seal_git(monkeypatch, world.folder)
    monkeypatch.chdir(new_repository(world.folder / "widgets"))
    # All in one second, so that no order can come from the dates.
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2024-01-01T00:00:00Z")


def follow(world, stream=None, **source):
    source = {"repository": "widgets", "path": "config/crd"} | source
    common = {"name": "w", "product": "widgets", "release": "1.0", "kind": "stable"}
    world.configure(streams=[common | {"git": source} | (stream or {})])
    return world.sync().problems


def push(crd=None, message="Change", tag=None, files=None):
    for name, data in ({CRD: as_yaml(crd)} if crd else files).items():
        write(name, data)
    git("add", "--all")
    git("commit", "-qm", message)
    if tag:
        git("tag", tag)
    return git("rev-parse", "HEAD")[:12]


def builds(world):
    return [build.name for build in reversed(list_builds(world.service, QE).builds)]


def seen(world, check="explain", crd=WIDGETS):
    return world.failure(crd, check, "1.0").streams["w"]


def doubts(world):
    with world.service.database.read() as tx:
        return [doubt.kind for doubt in stream_doubts(world.service, tx)["w"]]


def test_tags_go_by_version_and_name_their_suspects(world):
    git("remote", "add", "origin", "https://me:hunter2@forge.example/Org/widgets.git")
    push(good(), tag="v1.0.9")
    push(files={"README": "Not a suspect."})
    guilty = push(bad(), "Bug 77, OCPBUGS-5: Drop the description (#12)")
    git("tag", "-am", "A candidate", "v1.0.10-rc.1")
    push(good(1), tag="v1.0.10")
    git("tag", "v2.0.0")
    git("tag", "v1.0.99", "HEAD^{tree}")

    assert follow(world, tags="v1.*") == []

    found = seen(world)
    assert (found.last_good, found.first_bad) == ("v1.0.9", "v1.0.10-rc.1")
    assert found.fixed_in == "v1.0.10"
    (commit,) = found.changes.commits
    assert commit.pull_request == "https://forge.example/org/widgets/pull/12"
    assert commit.url == f"https://forge.example/Org/widgets/commit/{commit.id}"
    assert (commit.id[:12], commit.bugs) == (guilty, (77, "OCPBUGS-5"))
    assert world.failure(release="1.0").operator == "widgets"
    assert world.run(*found.reproduce.split()[1:]).status == 1


def test_a_moved_tag_is_a_new_build_and_a_deleted_one_a_doubt(world):
    push(good(), tag="v1.0.0")
    push(good(1), tag="v1.0.1")
    follow(world, tags="v*")
    push(bad())
    git("tag", "--force", "v1.0.1")
    world.sync()
    assert (seen(world).first_bad, len(world.sent(REGRESSED))) == ("v1.0.1", 1)

    git("tag", "--delete", "v1.0.1")
    world.sync()
    assert (seen(world).state, doubts(world)) == ("open", ["build_unlisted"])


def test_a_branch_has_a_build_for_each_merge_that_changes_the_path(world):
    old = [push(good(number)) for number in range(4)]
    follow(world, {"backfill": 2}, branch="main")
    git("checkout", "-qb", "topic")
    push(bad())
    push(bad(1))
    git("checkout", "-q", "main")
    push(files={"README": "Elsewhere."})
    git("merge", "-qm", "Merge pull request #7 from a/topic\n\nShorten the CRD", "topic")
    merge = git("rev-parse", "HEAD")[:12]
    world.sync()

    assert builds(world) == [*old[2:], merge]
    assert [each.subject for each in seen(world).changes.commits] == ["Shorten the CRD (#7)"]
    assert f"{merge} Shorten the CRD (#7)\n" in world.run("failures").stdout

    for crd in (good(), bad()):
        push(crd)
        world.sync()
    assert len(world.sent(REGRESSED)) == 2


def test_a_bug_is_verified_by_the_commit_that_fixes_it(world):
    push(bad())
    follow(world, {"product": "openshift", "release": "4.3"}, branch="main")
    bug = world.linked_bug()
    fix = push(good())
    assert world.sync().verified == [bug]
    assert fix in world.person.comments(bug)[0]


def test_a_quiet_branch_stays_trusted(world):
    push(good())
    follow(world, branch="main")
    world.wait(days=400)
    push(files={"README": "Elsewhere."})
    assert (world.sync().scanned, doubts(world)) == ([], [])


def test_after_a_force_push_only_the_newest_commit_counts(world):
    gadget = {"config/crd/gadgets.yaml": as_yaml(good(name=GADGETS))}
    first, second, third = push(good()), push(bad()), push(files=gadget)
    follow(world, branch="main")
    git("reset", "-q", "--hard", first)
    push(good(1))
    rewritten = push(files=gadget)
    world.sync()
    assert builds(world) == [first, second, third, rewritten]
    assert (seen(world).fixed_in, world.sent(REGRESSED), doubts(world)) == (rewritten, [], [])

    git("reset", "-q", "--hard", third)
    world.sync()
    assert (seen(world).state, seen(world).first_bad, doubts(world)) == ("open", third, [])
    assert world.sync().scanned == []


def test_commits_that_lack_the_last_build_are_not_replayed(world):
    first = push(good())
    git("branch", "topic")
    second = push(files={"config/crd/gadgets.yaml": as_yaml(good(name=GADGETS))})
    follow(world, branch="main")
    git("checkout", "-q", "topic")
    push(good(1))
    git("merge", "-qm", "Catch up", "main")
    git("branch", "--force", "main")
    world.sync()
    assert builds(world) == [first, second, git("rev-parse", "main")[:12]]
    assert world.failures() == []


def test_kustomize_applies_and_a_change_to_a_base_or_behind_a_link_is_a_build(world):
    patch = "- {op: remove, path: /spec/versions/0/schema/openAPIV3Schema/description}"
    top = "resources: [../base]\npatches: [{path: patch.yaml, target: {name: widgets.*}}]"
    write("api/gadgets.yaml", as_yaml(good(name=GADGETS)))
    write("config/base/kustomization.yaml", "resources: [widgets.yaml, gadgets.yaml]")
    Path("config/base/gadgets.yaml").symlink_to("../../api/gadgets.yaml")
    write("config/crd/kustomization.yaml", top)
    write("config/crd/unlisted.yaml", as_yaml(bad(name="unlisted.example.com")))
    push(files={"config/base/widgets.yaml": as_yaml(good()), "config/crd/patch.yaml": patch})
    assert follow(world, branch="main") == []
    assert [(each.crd, each.check) for each in world.failures()] == [(WIDGETS, "explain")]

    broken = push(files={"api/gadgets.yaml": as_yaml(bad(name=GADGETS))})
    world.sync()
    assert seen(world, crd=GADGETS).first_bad == broken


@pytest.mark.parametrize("against", ["git:widgets@v1.0.0:config/crd", "old", "old/crd.yaml"])
def test_against_takes_plain_files(world, against):
    write(world.folder / "old/crd.yaml", as_yaml(old := v1(root({"size": field()}))))
    push(old, tag="v1.0.0")
    push(v1(root({"name": field()})), tag="v1.0.1")
    assert follow(world, {"against": against}, tags="v*") == []
    assert seen(world, "compatibility").first_bad == "v1.0.1"
    assert "`against` build can be read" in world.run("doctor").stdout


def test_a_tag_without_the_path_is_a_doubt_until_the_path_is_mended(world):
    push(good(), tag="v1.0.0")
    git("mv", "config/crd", "crds")
    push(files={}, tag="v1.0.1")
    (problem,) = follow(world, tags="v*")
    assert "has no config/crd" in problem
    assert doubts(world) == ["build_unread"]
    assert (follow(world, tags="v*", path="crds"), doubts(world)) == ([], [])


@pytest.mark.parametrize("source", [{"branch": "main"}, {"tags": "v*"}])
def test_a_url_is_followed(world, source):
    git("config", "uploadpack.allowFilter", "true")
    push(good(), tag="v1.0.0")
    assert follow(world, repository=Path.cwd().as_uri(), **source) == []
    push(bad(), "Break it", tag="v1.0.1")
    assert world.sync().problems == []
    assert [each.subject for each in seen(world).changes.commits] == ["Break it"]


def test_a_wrong_branch_or_folder_fails_the_poll(world):
    push(good())
    assert "no branch master; did you mean main?" in follow(world, branch="master")[0]
    assert "nowhere" in follow(world, repository="nowhere", branch="main")[0]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({}, "exactly one of tags and branch"),
        ({"branch": "release-*"}, "one branch"),
        ({"tags": "*", "path": "../x"}, "inside the repository"),
        ({"tags": "*", "repository": "git@forge.example:a/b"}, "ssh://"),
        ({"tags": "*", "repository": "https://hunter2@forge.example/a/b"}, "credential helper"),
    ],
)
def test_a_slip_in_the_config_is_named(world, source, words):
    with pytest.raises(BadInput, match=words) as raised:
        follow(world, **source)
    assert "hunter2" not in str(raised.value)


def test_a_failure_that_worsens_is_announced_with_its_own_suspects(world):
    def limited(**limits):
        return v1(root({name: field(maxLength=limits.get(name)) for name in ("a", "b")}))

    push(limited(), tag="v1")
    follow(world, {"against": "git:widgets@v1:config/crd"}, tags="v*")
    push(limited(a=3), "Limit a", tag="v2")
    push(limited(a=3, b=3), "Limit b", tag="v3")
    world.sync()

    suspects = [[c["subject"] for c in m["changes"]["commits"]] for m in world.sent(REGRESSED)]
    assert suspects == [["Limit a"], ["Limit b"]]
