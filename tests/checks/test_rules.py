"""`crdtrack rules`, and its list against the code."""

import ast
import json
import re

import pytest
from click.testing import CliRunner

from crdtrack.checks.compatibility.changes import MENDS
from crdtrack.checks.rules import Effect, all_rules, rules_of, severities_for
from crdtrack.cli.main import main
from tests.checks.admission.samples import SAMPLES
from tests.conftest import ROOT

SOURCES = {
    "admission": "checks/admission/*.py checks/server_view.py offline/dry_run.py",
    "structural": "checks/structural.py checks/server_view.py",
    "explain": "checks/explain.py checks/server_view.py offline/explain/*.py",
    "serving": "checks/serving/*.py checks/server_view.py offline/installed.py",
    "compatibility": "checks/compatibility/*.py checks/server_view.py offline/diff.py",
    "objects": "checks/objects.py model/objects.py history/policy/objects.py offline/objects.py",
    "fidelity": "checks/fidelity.py",
    "bundle": "checks/bundle.py",
    "expect": "checks/expect/*.py checks/server_view.py model/history.py",
    "presence": "checks/presence.py history/policy/runs.py",
}
SPELLED_LIKE_RULES = {
    *("date-time", "embedded-resource", "int-or-string", "list-map-keys", "list-type"),
    *("map-type", "preserve-unknown-fields"),
}
PUT_TOGETHER = {
    f"{noun}-{verb}"
    for noun in ("keyword", "field", "schema", "version")
    for verb in ("lost", "added")
}


def strings_in(globs):
    return {
        node.value
        for glob in globs.split()
        for source in (ROOT / "crdtrack").glob(glob)
        for node in ast.walk(ast.parse(source.read_text()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }


def rules_in(globs):
    """Every string that is spelled like one, so that a new rule cannot go unnoticed."""
    found = {text for text in strings_in(globs) if re.fullmatch("(?!x-)[a-z]+(-[a-z]+)+", text)}
    return found - SPELLED_LIKE_RULES


def run(*arguments):
    return CliRunner().invoke(main, ["rules", *arguments])


@pytest.mark.parametrize("check", SOURCES)
def test_every_rule_of_a_check_is_listed_under_it(check):
    assert rules_in(SOURCES[check]) - rules_of(check).keys() == set()


def test_no_rule_is_missing_and_none_is_left_over():
    everywhere = " ".join(["checks/**/*.py offline/**/*.py", *SOURCES.values()])
    listed = {rule.name for rule in all_rules()}

    assert listed == rules_in(everywhere) | PUT_TOGETHER | {"undecodable", "unreadable"}
    assert {each.rule for each in SAMPLES.values() if each.rule} <= rules_of("admission").keys()


def test_every_change_that_is_not_safe_says_how_to_mend_it():
    harmful = (Effect.FAIL, Effect.WARNING)
    assert {n for n, r in rules_of("compatibility").items() if r.effect in harmful} == set(MENDS)


def test_a_check_lists_its_own_rules():
    heading, *rows = run("bundle").stdout.splitlines()

    assert heading == "bundle:"
    assert [row.split()[:2] for row in rows] == [
        ["owned-api-missing", "fail"],
        ["owned-crd-missing", "fail"],
    ]
    assert run("expect:mine").stdout == run("expect").stdout
    assert run("bundle").stdout.count("\n") < run().stdout.count("\n")


def test_a_rule_is_explained_in_each_check_that_has_it():
    found = json.loads(run("field-added", "--format", "json").stdout)["rules"]

    assert [(each["check"], each["effect"]) for each in found] == [
        ("compatibility", "safe"),
        ("fidelity", "fail"),
    ]
    assert (found[0]["name"], found[0]["summary"]) == ("field-added", "A field is new.")


def test_a_misspelt_name_gets_a_hint():
    answer = run("enum-narowed")
    assert (answer.exit_code, "did you mean enum-narrowed?" in answer.stderr) == (2, True)


def test_a_streams_severities_do_not_excuse_a_lost_crd():
    lowered = {"crd-removed": "warning"}
    assert severities_for("compatibility", lowered) == lowered
    assert severities_for("presence", lowered) == {}
