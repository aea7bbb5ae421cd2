import os
import shlex
import subprocess
from pathlib import Path

import pytest

from crdtrack.model.errors import BadInput, CrdtrackError, NotFound, Unreachable
from crdtrack.sources import limits
from crdtrack.sources.common import AbsentPath
from crdtrack.sources.targets import read_target
from tests.support.git import commit, git, new_repository, seal_git
from tests.support.targets import write


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    """The current folder, with two commits on main."""
    seal_git(monkeypatch, tmp_path)
    monkeypatch.chdir(new_repository(tmp_path / "my @repo"))
    commit({"crds/a.yaml": "old"})
    git("tag", "-a", "v1.0.0", "-m", "First")
    git("branch", "odd@name/x")
    commit(
        {"crds/a.yaml": "new", "crds/deep/B.YML": "b", "crds/.hid/c.yaml": "c", "crds/d.go": "d"}
    )
    return Path.cwd()


@pytest.fixture
def shallow(repository, monkeypatch):
    """The current folder: a clone of one commit of another branch, as CI makes it."""
    git("checkout", "-qb", "topic")
    commit({"crds/a.yaml": "topic"})
    git("clone", "-q", "--depth=1", repository.as_uri(), "../clone")
    monkeypatch.chdir("../clone")


def read(target):
    return {file.path: file.problem or file.data.decode() for file in read_target(target).files}


def test_folder_is_read_as_committed_and_chosen_as_on_disk():
    write("crds/a.yaml", "edited")
    assert read("git:.@main:./crds/") == {
        "git:.@main:crds/a.yaml": "new",
        "git:.@main:crds/deep/B.YML": "b",
    }
    assert Path("crds/a.yaml").read_text() == "edited"


def test_each_file_is_named_as_a_target_that_reads_it():
    files = read("git:.@main")
    assert len(files) == 2
    assert all(read(name) == {name: data} for name, data in files.items())


@pytest.mark.parametrize("ref", ["HEAD~1", "main^", "@~", "HEAD@{1}", "v1.0.0", "odd@name/x"])
def test_any_spelling_of_a_ref_is_taken(ref, repository):
    assert list(read(f"git:{repository}@{ref}:crds").values()) == ["old"]


def test_colon_in_a_reflog_date_does_not_start_the_path():
    assert list(read("git:.@main@{2099-01-01 10:00:00}:crds/a.yaml").values()) == ["new"]


@pytest.mark.parametrize("folder", ["a b", "-x", "é@:1", "[*]", ":(top)"])
def test_odd_paths_are_taken_literally(folder):
    commit({f"{folder}/line\nbreak.yaml": "odd"})
    assert list(read(f"git:.@main:{folder}").values()) == ["odd"]


@pytest.mark.parametrize("path", ["B.YML", "../deep", "crds/deep", "{repository}/crds/deep"])
def test_path_starts_at_the_folder_named_or_else_at_the_top(path, repository):
    path = path.format(repository=repository)
    assert list(read(f"git:crds/deep@main:{path}").values()) == ["b"]


def test_links_are_followed_inside_the_repository_only():
    Path("links").mkdir()
    links = {
        "a.yaml": "../crds/a.yaml",
        "deep": "../crds/deep",
        "self": ".",
        "out.yaml": "/nowhere",
    }
    for name, destination in links.items():
        Path("links", name).symlink_to(destination)
    commit({})
    assert list(read("git:.@main:links").values()) == [
        "new",
        "b",
        "it is a link to no file in the repository",
    ]


def test_submodule_never_passes_for_an_empty_or_absent_folder():
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},crds/api")
    git("commit", "-qm", "Add a submodule")
    assert "submodule" in read("git:.@main:crds")["git:.@main:crds/api"]
    for path in ("crds/api", "crds/api/config"):
        with pytest.raises(BadInput, match="submodule"):
            read(f"git:.@main:{path}")


def test_lost_content_never_passes_for_an_absent_file():
    blob = git("rev-parse", "main:crds/a.yaml")
    Path(".git/objects", blob[:2], blob[2:]).unlink()
    assert "missing from this clone" in read("git:.@main:crds")["git:.@main:crds/a.yaml"]
    with pytest.raises(BadInput, match="missing from this clone"):
        read("git:.@main:crds/a.yaml")


def test_absent_path_has_an_error_of_its_own():
    with pytest.raises(AbsentPath, match="that revision has no crds/deep"):
        read("git:.@v1.0.0:crds/deep")


def test_oversized_file_is_a_problem_of_its_own(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 2)
    assert list(read("git:.@main").values()) == [limits.file_too_large(), "b"]


@pytest.mark.parametrize(
    ("ref", "content"),
    [
        ("origin/main", "new"),
        ("origin/main~1", "old"),
        ("main", "new"),
        ("HEAD~2", "old"),
        ("v1.0.0", "old"),
        ("{id}", "new"),
        ("{id:.10}", "new"),
    ],
)
def test_shallow_clone_is_told_a_fetch_command_that_works(shallow, repository, ref, content):
    ref = ref.format(id=git("-C", repository, "rev-parse", "main"))
    with pytest.raises(NotFound, match="this shallow clone has no commit") as refusal:
        read(f"git:.@{ref}:crds")
    assert not isinstance(refusal.value, AbsentPath)
    subprocess.run(shlex.split(str(refusal.value).partition("fetch it with: ")[2]), check=True)
    assert list(read(f"git:.@{ref}:crds/a.yaml").values()) == [content]


def test_branch_that_only_the_remote_has_is_suggested(repository):
    git("clone", "-q", repository.as_uri(), "../clone")
    with pytest.raises(NotFound, match=r"did you mean origin/odd@name/x\?"):
        read("git:../clone@odd@name/x")


def test_url_is_fetched_and_leaves_nothing_behind(repository, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    assert list(read(f"git:{repository.as_uri()}@v1.0.0:crds").values()) == ["old"]
    assert list(scratch.iterdir()) == []


def test_repository_named_wins_over_that_of_a_running_hook(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(new_repository(tmp_path / "other") / ".git"))
    assert list(read("git:.@v1.0.0").values()) == ["old"]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("git:.", "names no ref"),
        ("git:.@:crds", "names no ref"),
        ("git:.@--all", "names no ref"),
        ("git:.@nothing", "has no commit nothing"),
        ("git:.@v1.0.0..main", "has no commit"),
        ("git:.@main:../..", "leads out of the repository"),
        ("git:.@main:a\nb", "line break"),
        ("git:gone@main", "REPO is no folder"),
        ("git:..@main", "not a git repository"),
        ("git:{url}@nothing", "couldn't find remote ref"),
        ("git:{url}@main~1", "a branch, a tag or a full commit id"),
        ("git:file://me:hunter2@/repo@main", "^a git URL cannot hold credentials[^2]*$"),
    ],
)
def test_bad_target_gets_one_sentence(target, words, repository):
    with pytest.raises(CrdtrackError, match=words):
        read(target.format(url=repository.as_uri()))


def test_missing_git_command_is_named(monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(Unreachable, match="the git command cannot be run"):
        read("git:.@main")
