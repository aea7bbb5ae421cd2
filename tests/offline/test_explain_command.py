import json
import tarfile

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from tests.support.crds import as_yaml, field, root, v1, v1beta1, version
from tests.support.objects import EMBEDDED, INT_OR_STRING, PRESERVE

PORT = field("object", description="A port.", properties={"number": field("integer")})
WIDGET = v1(
    root(
        {
            "mode": field(description="How to run:\n- fast\n- slow", enum=["", *"abcd"]),
            "ports": field(
                "array", description="The ports.", items=PORT | {"required": ["number"]}
            ),
        }
    ),
    names={"plural": "widgets", "singular": "thing", "kind": "Widget", "shortNames": ["wd"]},
)


def run(resource, data, *options):
    arguments = ["explain", resource, "--in", "-", *options]
    return CliRunner().invoke(main, arguments, input=data, catch_exceptions=False)


def explain(resource, *options, crds=(WIDGET,)):
    return run(resource, as_yaml(*crds), *options)


def page(resource, *options, **target):
    return json.loads(explain(resource, *options, "--format", "json", **target).stdout)


def test_the_older_layout():
    result = explain("widgets.spec.ports", "--kubernetes", "1.18")
    assert result.exit_code == 0
    assert result.stdout == (
        "KIND:     Widget\nVERSION:  example.com/v1\n\nRESOURCE: ports <[]Object>\n\n"
        "DESCRIPTION:\n     The ports.\n\n     A port.\n\n"
        "FIELDS:\n   number\t<integer> -required-\n     Some field.\n\n"
    )


def test_the_newer_layout():
    assert explain("widgets.spec").stdout == (
        "GROUP:      example.com\nKIND:       Widget\nVERSION:    v1\n\nFIELD: spec <Object>\n\n\n"
        "DESCRIPTION:\n    Some field.\n    \nFIELDS:\n"
        '  mode\t<string>\n  enum: "", a, b, c, ....\n    How to run:\n    - fast\n    - slow\n\n'
        "  ports\t<[]Object>\n    The ports.\n\n\n"
    )


@pytest.mark.parametrize(
    ("kubernetes", "text"),
    [
        ("1.18", "FIELD:    mode <string>\n\nDESCRIPTION:\n     How to run: - fast - slow\n"),
        ("1.19", "DESCRIPTION:\n     How to run:\n     - fast\n     - slow\n"),
        ("1.29", "FIELD: mode <string>\n\nDESCRIPTION:\n"),
        ("1.30", 'FIELD: mode <string>\nENUM:\n    ""\n    a\n'),
    ],
)
def test_wrapping_and_enums_follow_the_version(kubernetes, text):
    assert text in explain("widgets.spec.mode", "--kubernetes", kubernetes).stdout


@pytest.mark.parametrize("kubernetes", ["1.18", "1.21", "1.34"])
def test_long_descriptions_are_wrapped(kubernetes):
    crds = [v1(root(description="word " * 20))]
    lines = explain("widgets", "--kubernetes", kubernetes, crds=crds).stdout.splitlines()
    assert [line.count("word") for line in lines if "word" in line] == [15, 5]


def test_external_docs_show_from_1_36():
    crds = [v1(root(externalDocs={"url": "https://example.com"}))]
    assert "EXTERNAL DOCS:\n    URL: https://example.com" in explain("widgets", crds=crds).stdout
    assert "EXTERNAL" not in explain("widgets", "--kubernetes", "1.35", crds=crds).stdout


@pytest.mark.parametrize(
    ("kubernetes", "tree"),
    [
        ("1.18", "   ports\t<[]Object>\n      number\t<integer>\n"),
        ("1.34", "  ports\t<[]Object>\n    number\t<integer> -required-\n"),
    ],
)
def test_recursive_lists_the_whole_tree(kubernetes, tree):
    assert tree in explain("wd.spec", "--recursive", "--kubernetes", kubernetes).stdout


@pytest.mark.parametrize(
    ("schema", "types"),
    [
        (field(nullable=True), ["", "", "string"]),
        (INT_OR_STRING, ["", "", "Object"]),
        (field("object"), ["map[string]", "map[string]", "Object"]),
        (PORT | PRESERVE, ["map[string]", "", "Object"]),
        (EMBEDDED, ["map[string]", "", "Object"]),
        (field("object", additionalProperties=field()), ["map[string]string"] * 3),
    ],
)
def test_types_are_those_that_each_client_makes_out(schema, types):
    crds = [v1(root({"a": schema}))]
    pages = [page("widgets.spec", "--kubernetes", k, crds=crds) for k in ("1.18.8", "1.26", "1.27")]
    assert [each["fields"][0]["type"] for each in pages] == types


@pytest.mark.parametrize("name", ["widgets", "thing", "Widget", "wd", "widgets.example.com"])
def test_any_name_of_the_resource_will_do(name):
    found = page(f"{name}.spec.ports.number")
    assert (found["crd"], found["type"]) == ("widgets.example.com", "integer")


def test_the_server_describes_metadata():
    assert page("widgets.metadata.labels")["type"] == "map[string]string"


def test_an_ambiguous_name_lists_the_choices_and_a_group_settles_it():
    crds = [v1(), v1(name="widgets.example.com.au")]
    result = explain("widget.spec", crds=crds)
    assert result.exit_code == 2
    assert "widgets.example.com or widgets.example.com.au" in result.stderr
    assert page("widgets.example.com.au.spec", crds=crds)["group"] == "example.com.au"
    assert page("widgets", "--api-version", "example.com/v1", crds=crds)["group"] == "example.com"


def test_the_preferred_version_is_shown_unless_another_is_asked_for():
    old = version("v1beta1", root(description=None), storage=True)
    crds = [v1(versions=[old, version("v1", root())])]
    assert (page("widgets", crds=crds)["version"], explain("widgets", crds=crds).exit_code) == (
        "v1",
        0,
    )
    assert explain("widgets", "--api-version", "example.com/v1beta1", crds=crds).exit_code == 1


def test_the_default_variant_is_taken_and_announced():
    crds = [
        v1(root(description=name), annotations={"release.openshift.io/feature-set": name})
        for name in ("TechPreviewNoUpgrade", "Default")
    ]
    assert page("widgets", crds=crds)["description"] == "Default"
    assert "2 variants; this is the one for Default" in explain("widgets", crds=crds).stderr
    other = page("widgets", "--feature-set", "TechPreviewNoUpgrade", crds=crds)
    assert other["description"] == "TechPreviewNoUpgrade"
    assert explain("widgets", "--feature-set", "Other", crds=crds).exit_code == 2


@pytest.mark.parametrize(
    ("resource", "document", "printed", "rule"),
    [
        ("widgets", v1beta1(), "<empty>", "unknown-fields-preserved"),
        ("widgets.spec", v1beta1(), "<empty>", "unknown-fields-preserved"),
        ("widgets", v1(root(description=None)), "FIELDS:", "no-description"),
        ("widgets", v1(root(type=None)), "", "not-structural"),
        (
            "widgets.spec.a",
            v1(root({"a": field(description=None)})),
            "<empty>",
            "field-undescribed",
        ),
        ("widgets.spec.replica", v1(), "", "field-missing"),
        ("widgets.spec.a.number", v1(root({"a": PORT | PRESERVE})), "", "field-unpublished"),
    ],
)
def test_an_empty_page_exits_1_and_says_why(resource, document, printed, rule):
    result = explain(resource, "--kubernetes", "1.21", crds=[document])
    assert result.exit_code == 1
    assert printed in result.stdout if printed else not result.stdout
    assert result.stderr.splitlines()[-1].startswith("crdtrack: `oc explain` ")
    assert f"[{rule}]" in result.stderr


def test_a_described_field_of_an_undescribed_resource_is_explained():
    assert explain("widgets.spec", crds=[v1(root(description=None))]).exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "crds", "cause"),
    [
        (["widgts"], [v1()], "did you mean widgets?"),
        (["widgets", "--api-version", "example.com/v2"], [v1()], "only v1"),
        (["widgets", "--api-version", "other.io/v1"], [v1()], "of the group other.io"),
        (["widgets"], [v1(), v1(root(title="a"))], "defined differently"),
        (["widgets"], [v1(root(required="a"))], "cannot decode"),
        (["widgets"], [{"kind": "Pod"}], "no CustomResourceDefinition"),
    ],
)
def test_what_cannot_be_answered_exits_2(arguments, crds, cause):
    result = explain(*arguments, crds=crds)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_descriptions_cannot_drive_the_terminal():
    assert "\x1b" not in explain("widgets", crds=[v1(root(description="a\x1b]0;b\x07"))]).stdout


def test_every_recorded_explanation_agrees(shared):
    lines = (shared / "corpus" / "explain.jsonl").read_text().splitlines()
    records = {record["file"]: record for record in map(json.loads, lines)}
    ours, theirs = {}, {}
    with tarfile.open(shared / "corpus" / "crds.tar.xz") as archive:
        for member in archive:
            if not (record := records.get(member.name.rpartition("/")[2])):
                continue
            data = archive.extractfile(member).read()
            options = "--api-version", record["group_version"], "--kubernetes", record["server"]
            for part, path in (("root", ""), ("spec", ".spec")):
                result = run(record["resource"] + path, data, *options, "--format", "json")
                ours[record["id"], part] = as_recorded(json.loads(result.stdout))
                theirs[record["id"], part] = "error" if "error" in record[part] else record[part]
    assert len(ours) == 2 * len(lines)
    assert ours == theirs


def as_recorded(found):
    if any(finding["rule"] == "field-missing" for finding in found["findings"]):
        return "error"
    fields = [{key: each[key] for key in ("name", "type", "required")} for each in found["fields"]]
    return {"description_empty": not found["description"], "fields": fields}
