"""How expectations are written."""

import re
from pathlib import Path

import pytest
import yaml

from crdtrack.checks.expect import Expectation, read_expectations
from crdtrack.model.errors import BadInput

HEAD = "name: it\ncrd: widgets.example.com\n"
CLAIM = "field: spec.size\nexists: true\n"


def read(text, encoding="utf-8"):
    return read_expectations(text.encode(encoding), "qe.yaml")


def test_an_expectation_is_a_check_of_one_crd():
    (found,) = read(f"{HEAD}{CLAIM}note: Size is there.", "utf-16")
    check = found.check
    assert (check.name, check.only_crd) == ("expect:it", "widgets.example.com")
    assert check.summary == "Size is there."


def test_a_file_holds_several_as_documents_or_as_a_list():
    one = yaml.safe_load(HEAD + CLAIM)
    both = [one, one | {"name": 1838245}]
    for text in (yaml.dump_all([*both, None]), yaml.dump(both)):
        assert [each.name for each in read(text)] == ["it", "1838245"]


def test_the_document_round_trips_through_yaml():
    (found,) = read(HEAD + "rejected: {spec: {when: 2020-01-01, size: 1.0}}\nat: spec.size")
    assert read(yaml.dump(found.document)) == [found] == [Expectation.from_document(found.document)]


def test_settings_change_with_what_is_claimed_only():
    def settings(text):
        return read(text)[0].check.settings

    same = settings(HEAD + CLAIM)
    assert settings(f"{CLAIM}note: Why.\n{HEAD}") == same
    assert settings(f"{HEAD}{CLAIM}version: v1") != same
    assert settings(HEAD + CLAIM.replace("true", "false")) != same


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no expectation"),
        ("a: [", "not valid YAML"),
        ("words", "must be a mapping"),
        ("kind: CustomResourceDefinition", "this is a CRD"),
        (f"{HEAD}{CLAIM}---\n{HEAD}{CLAIM}", "line 6: the name it is used twice"),
        (HEAD + CLAIM + CLAIM, 'line 5: "field" is given twice'),
        (f"crd: a.b\n{CLAIM}", "`name` is missing"),
        (f"name: a/b\ncrd: a.b\n{CLAIM}", "lower-case letters"),
        (f"name: it\ncrd: Widget\n{CLAIM}", "full name"),
        (f"{HEAD}{CLAIM}version: 4.3", "in quotes"),
        (f"{HEAD}{CLAIM}version: other.io/v1", "a version of the CRD"),
        (HEAD, "a claim needs `field`"),
        (f"{HEAD}feild: spec", "did you mean field?"),
        (f"{HEAD}field: spec", "nothing is claimed"),
        (f"{HEAD}field: spec\nabsent: true", "`exists: false`"),
        (f"{HEAD}field: spec\nnullable: true", "under `has`"),
        (f"{HEAD}field: spec\nexists: 'no'", "true or false"),
        (f"{HEAD}field: spec\nexists: false\nhas: type", "nothing else"),
        (f"{HEAD}field: .\nexists: false", "a field with a name"),
        (f"{HEAD}field: spec.a[0]\nexists: false", "must be a path"),
        (f"{HEAD}field: properties.spec.properties.a\nexists: false", "not in the CRD"),
        (f"{HEAD}field: spec\nlacks: nulable", "did you mean nullable?"),
        (f"{HEAD}field: spec\nlacks: {{type: string}}", "a list of keywords"),
        (f"{HEAD}field: spec\nhas: {{}}", "is empty"),
        (f"{HEAD}field: spec\nhas: {{default: }}", "has no value"),
        (f"{HEAD}field: spec\nhas: {{required: true}}", "beside `field`"),
        (f"{HEAD}field: spec\ndescription_matches: (?!a)", "not an RE2 pattern"),
        (f"{HEAD}accepted: true", "the object itself"),
        (f"{HEAD}accepted: {{}}\nat: spec", "`rejected` only"),
        (f"{HEAD}accepted: {{}}\nhas: type", "use `all`"),
        (f"{HEAD}accepted: {{}}\nrejected: {{}}", "two claims"),
        (f"{HEAD}rejected: {{at: spec}}", "inside the example"),
        (f"{HEAD}rejected: {{apiVersion: other.io/v1}}", "write example.com/VERSION"),
        (f"{HEAD}version: v2\nrejected: {{apiVersion: example.com/v1}}", "write example.com/v2"),
        (f"{HEAD}all: []", "must be a list"),
        (f"{HEAD}{CLAIM}all: [accepted: {{}}]", "beside `all`"),
        (f"{HEAD}all: [accepted: {{}}, acepted: {{}}]", "claim 2: unknown key"),
    ],
)
def test_a_slip_is_refused_with_its_file_and_cause(text, cause):
    with pytest.raises(BadInput, match=rf"^qe\.yaml.*{re.escape(cause)}"):
        read(text)


@pytest.mark.parametrize("value", [float("nan"), b"a", "a" * 2**20], ids=["nan", "bytes", "large"])
def test_a_document_must_be_small_plain_json(value):
    with pytest.raises(BadInput, match=r"plain JSON|larger than"):
        Expectation.from_document(yaml.safe_load(HEAD) | {"accepted": {"spec": value}})


def test_the_examples_in_the_manual_are_valid():
    manual = (Path(__file__).parents[2] / "docs/reference/expectations.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples
    assert all(map(read, examples))
