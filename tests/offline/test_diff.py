"""`crdtrack diff`."""

import json
import subprocess
import sys
from unittest.mock import ANY

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from tests.support.crds import NAME, as_yaml, field, root, v1

GADGETS = "gadgets.example.com"
OLD = v1(root({"size": field("integer"), "mode": field(), "colour": field(enum=["red"])}))
NEW = v1(
    root(
        {
            "added": field(),
            "colour": field(enum=["red", "blue"], description="Reworded."),
            "mode": field(default="auto"),
            "size": field("integer", maximum=9),
        }
    )
)


def in_feature_set(name, document):
    annotations = {"release.openshift.io/feature-set": name}
    return document | {"metadata": document["metadata"] | {"annotations": annotations}}


@pytest.fixture
def diff(tmp_path):
    """Each side is a list of documents, or of bytes, that become the files of a folder."""

    def run(old, new, *options):
        for side, documents in (("old", old), ("new", new)):
            (tmp_path / side).mkdir(exist_ok=True)
            for number, each in enumerate(documents):
                data = each if isinstance(each, bytes) else as_yaml(each)
                (tmp_path / side / f"{number}.yaml").write_bytes(data)
        command = ["diff", str(tmp_path / "old"), str(tmp_path / "new"), *options]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    return run


def test_breaking_changes_come_first_and_descriptions_are_counted(diff):
    result = diff([OLD], [NEW])

    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "Breaking:",
        f"  {NAME}",
        "    - spec.size: `maximum: 9` was added, which rejects larger numbers. [bound-tightened]",
        "      1 finding of cause bound-tightened-db689f93; harms only new objects",
        "",
        "Undecided:",
        f"  {NAME}",
        '    - spec.mode: `default: "auto"` was added, so objects that leave the field out now get '
        "a value; whether that changes their meaning cannot be decided. [default-added]",
        ANY,
        "",
        "Compatible:",
        f"  {NAME}",
        '    - spec.colour: `enum` gained "blue". [keyword-changed]',
        "    - spec.added: The field was added. [field-added]",
        "",
        "1 CRD compared: 1 breaking, 1 undecided, 2 compatible, "
        "1 description changed (see --verbose).",
    ]


def test_verbose_adds_descriptions_witnesses_and_how_to_mend(diff):
    output = diff([OLD], [NEW], "--verbose").stdout

    assert "spec.colour: The description changed." in output
    assert '"spec": {"size": 10}}' in output
    assert "Restore the old limit" in output


def test_json_has_every_change_with_its_witness(diff, tmp_path):
    changes = json.loads(diff([OLD], [NEW], "--format=json").stdout)["changes"]

    assert [(change["impact"], change["severity"]) for change in changes] == [
        ("breaking", "error"),
        ("undecided", "warning"),
        *[("compatible", None)] * 3,
    ]
    assert changes[0]["witness"]["spec"] == {"size": 10}
    assert changes[0]["files"] == [str(tmp_path / "new" / "0.yaml")]


def test_equal_sides_have_no_changes(diff):
    result = diff([OLD], [OLD])

    assert (result.exit_code, result.stdout) == (0, "1 CRD compared: no changes.\n")


def test_a_crd_that_is_gone_breaks_and_a_new_one_does_not(diff):
    changes = json.loads(diff([OLD], [v1(name=GADGETS)], "--format=json").stdout)["changes"]

    assert [(change["crd"], change["rule"], change["impact"]) for change in changes] == [
        (NAME, "crd-removed", "breaking"),
        (GADGETS, "crd-added", "compatible"),
    ]


def test_a_change_in_several_files_is_listed_once_with_where_it_applies(diff):
    sets = ("CustomNoUpgrade", "TechPreviewNoUpgrade")
    new = [in_feature_set("Default", OLD), *(in_feature_set(name, NEW) for name in sets)]

    result = diff([OLD], new)

    assert result.exit_code == 0
    lines = result.stdout.splitlines()
    assert lines[0] == "Breaking only where clusters cannot upgrade:"
    assert lines[3:5] == ["      in CustomNoUpgrade, TechPreviewNoUpgrade", ""]


def test_crd_narrows_the_comparison_and_suggests_the_full_name(diff):
    sides = [OLD, v1(name=GADGETS)], [NEW, v1(name=GADGETS)]

    assert diff(*sides, "--crd", GADGETS).exit_code == 0
    mistyped = diff(*sides, "--crd", "gadgets")
    assert mistyped.exit_code == 2
    assert f"did you mean {GADGETS}?" in mistyped.stderr


@pytest.mark.parametrize("step", [1, -1])
def test_an_unreadable_file_exits_2_and_what_it_may_hold_is_neither_gone_nor_new(diff, step):
    result = diff(*[[OLD, v1(name=GADGETS)], [OLD, b"a: ["]][::step])

    assert result.exit_code == 2
    assert "1.yaml" in result.stderr
    assert GADGETS not in result.stdout


def test_a_break_exits_1_even_beside_an_unreadable_file(diff):
    assert diff([OLD], [NEW, b"a: ["]).exit_code == 1


def test_an_undecodable_crd_is_named_with_its_cause(diff):
    result = diff([OLD], [v1(root({"size": field("integer", maximum="nine")}))])

    assert (result.exit_code, result.stdout) == (2, "")
    assert "0.yaml" in result.stderr
    assert "must be a number" in result.stderr


def test_a_side_without_crds_exits_2(diff):
    result = diff([], [OLD])

    assert result.exit_code == 2
    assert "there is no CRD in" in result.stderr


def test_one_file_is_not_held_to_the_rest_of_a_folder(diff, tmp_path):
    diff([OLD, v1(name=GADGETS)], [OLD])

    result = CliRunner().invoke(main, ["diff", f"{tmp_path}/old", f"{tmp_path}/new/0.yaml"])

    assert result.exit_code == 0
    assert "one file out of several" in result.stderr


def test_a_field_name_cannot_drive_the_terminal(diff):
    output = diff([v1(root({"a\x1b[2J\nb": field()}))], [v1(root({}))]).stdout

    assert "spec.a[2J b: The field was removed" in output


def test_diff_loads_nothing_of_the_service(tmp_path):
    for name, document in (("old.yaml", OLD), ("new.yaml", NEW)):
        (tmp_path / name).write_bytes(as_yaml(document))
    command = [sys.executable, "-X", "importtime", "-m", "crdtrack", "diff", "old.yaml", "new.yaml"]

    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert run.returncode == 1
    assert imported.isdisjoint(
        {"flask", "sqlalchemy", "kubernetes", "pydantic", "requests", "rich"}
    )


@pytest.mark.parametrize("rule", ["self > 0 || self == true", "self >", "size() > 0"])
def test_a_crd_that_the_server_refuses_is_a_break(diff, rule):
    old, new = (
        v1(root({"size": field("integer", x_kubernetes_validations=[{"rule": each}])}))
        for each in ("self > 0", rule)
    )

    result = diff([old], [new], "--format=json")

    changes = [(each["rule"], each["impact"]) for each in json.loads(result.stdout)["changes"]]
    assert result.exit_code == 1
    assert changes == [("update-invalid", "breaking"), ("rule-changed", "undecided")]
