"""Expectations in the service: added without a restart, run at once, linked like any check."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from crdtrack.checks.expect import read_expectations
from crdtrack.history.jobs import scanning
from tests.support.crds import field, root, v1
from tests.support.reuse import set_up_once
from tests.support.world import GADGETS, WIDGETS, good, nightly

CHECK = "expect:keeps-nullable"
FILE = f"""\
name: keeps-nullable
crd: {WIDGETS}
field: spec.data
has: {{nullable: true}}
"""

NULLABLE = v1(root({"data": field(nullable=True)}))
NOT_NULLABLE = v1(root({"data": field()}))


def add(world, text=FILE, *options):
    path = world.folder / "expect.yaml"
    path.write_text(text)
    return world.run("expectation", "add", path, *options)


@pytest.fixture
@set_up_once
def broken(world):
    world.arrives(nightly(1), NULLABLE, good(name=GADGETS))
    world.arrives(nightly(2), NOT_NULLABLE, good(name=GADGETS))
    return world


def test_a_new_expectation_runs_at_once_over_stored_builds_and_announces_nothing(broken):
    broken.layout.rename(broken.folder / "pruned")

    added = add(broken)

    assert f"fail   {nightly(2)}" in added.stdout
    (failure,) = broken.failures()
    history = failure.streams["4.3.0-0.nightly"]
    assert (failure.check, history.last_good, history.first_bad) == (CHECK, nightly(1), nightly(2))
    broken.sync()
    assert broken.sent() == []


def test_a_bug_is_verified_on_an_expectation_with_commands_that_reproduce_it(broken):
    add(broken)
    bug = broken.linked_bug(check=CHECK)
    assert broken.arrives(nightly(3), NULLABLE).verified == [bug]

    lines = broken.person.comments(bug)[0].splitlines()
    env = os.environ | {"CRDTRACK_CONFIG": str(broken.config_file)}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    statuses = [
        subprocess.run(["sh", "-c", line[4:]], env=env, capture_output=True, check=False).returncode
        for line in lines
        if line.startswith("  $ ")
    ]
    assert statuses == [1, 0]


def test_a_later_build_that_breaks_an_expectation_is_announced(world):
    world.arrives(nightly(1), NULLABLE)
    add(world)
    world.arrives(nightly(2), NOT_NULLABLE)

    (data,) = world.sent("build.regressed")
    assert [failure["check"] for failure in data["failures"]] == [CHECK]


def test_weakening_an_expectation_takes_a_flag_and_verifies_nothing(broken):
    add(broken)
    bug = broken.linked_bug(check=CHECK)
    weaker = FILE.replace("nullable: true", "type: string")
    assert (add(broken).status, add(broken, weaker).status) == (0, 2)

    assert add(broken, weaker, "--replace").status == 0
    broken.arrives(nightly(3), NOT_NULLABLE, good(name=GADGETS))

    assert (broken.status(bug), broken.failures()) == ("ON_QA", [])


def test_one_added_in_the_middle_of_a_scan_applies_to_that_build_too(broken, monkeypatch):
    judge = scanning.judge_crds

    def judge_and_meanwhile_add(*arguments):
        judged = judge(*arguments)
        assert add(broken).status == 0
        return judged

    monkeypatch.setattr(scanning, "judge_crds", judge_and_meanwhile_add)
    broken.arrives(nightly(3), NULLABLE)

    assert broken.failure(check=CHECK).streams["4.3.0-0.nightly"].fixed_in == nightly(3)


def test_an_expectation_is_removed_only_when_no_bug_rests_on_it(broken):
    add(broken)
    bug = broken.linked_bug(check=CHECK)
    assert f"bug {bug} is linked" in broken.run("expectation", "remove", "keeps-nullable").stderr

    broken.run("bug", "unlink", bug, "--crd", WIDGETS, "--check", CHECK)

    assert broken.run("expectation", "remove", "keeps-nullable").status == 0
    assert broken.failures() == []


def test_a_file_with_one_wrong_crd_adds_nothing(broken):
    second = FILE.replace("keeps-", "other-").replace("widgets", "widget")

    assert "did you mean" in add(broken, f"{FILE}---\n{second}").stderr
    assert broken.run("expectation", "list", "--format", "json").json == {"expectations": []}


@pytest.mark.parametrize(
    ("crd", "check", "saying"),
    [(GADGETS, CHECK, f"is about {WIDGETS}"), (WIDGETS, CHECK[:-1], f"did you mean {CHECK}")],
)
def test_a_link_must_name_an_expectation_and_its_crd(broken, crd, check, saying):
    add(broken)

    assert saying in broken.run("bug", "link", 1, "--crd", crd, "--check", check).stderr


def test_what_is_shown_reads_back_as_what_was_added(broken):
    awkward = """has: {enum: ["y", "no", "1e3", "0o17", "=", "\\u202e\\n", 1.5e+30, null]}"""
    text = FILE.replace("has: {nullable: true}", awkward)
    add(broken, text)

    shown = broken.run("expectation", "show", "keeps-nullable").stdout

    assert read_expectations(shown.encode(), "shown") == read_expectations(text.encode(), "added")
