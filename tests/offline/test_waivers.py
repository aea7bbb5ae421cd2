import json
from datetime import date
from xml.etree import ElementTree

import pytest

from crdtrack.model.manifests import ManifestFile
from crdtrack.offline.waivers import read_waivers
from tests.support.crds import NAME, as_yaml, field, root, v1
from tests.support.targets import write

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

WAIVER = {
    "crd": NAME,
    "check": "structural",
    "rule": "type-missing",
    "path": "spec.a",
    "reason": "Nobody uses it.",
}


def file_of(**changes):
    waiver = {key: value for key, value in (WAIVER | changes).items() if value is not None}
    return as_yaml({"waivers": [waiver]})


@pytest.fixture
def waived(check):
    """Check a CRD whose `fields` have no type, under a waiver file."""

    def run(waivers, *options, fields="a"):
        write("a.yaml", as_yaml(v1(root({name: field(None) for name in fields}))))
        write("w.yaml", waivers)
        return check("a.yaml", "--check", "structural", "--waivers", "w.yaml", *options)

    return run


def test_waived_finding_is_counted_and_does_not_fail(waived):
    run = waived(file_of())
    assert (run.exit_code, run.stderr) == (0, "")
    assert run.stdout.endswith("1 passed. 1 finding waived (see --verbose).\n")


def test_waived_finding_stays_visible_in_every_format(waived):
    waivers = file_of(until="2999-01-31")
    (result,) = json.loads(waived(waivers, "--format", "json").stdout)["results"]
    (finding,) = result["findings"]
    assert (result["outcome"], finding["severity"]) == ("pass", "error")
    assert finding["waiver"] == {"reason": "Nobody uses it.", "until": "2999-01-31"}
    suite = ElementTree.fromstring(waived(waivers, "--format", "junit").stdout)[0]
    assert (suite.get("failures"), suite.get("skipped")) == ("0", "1")
    assert "waived until 2999-01-31: Nobody uses it." in suite[0][0].get("message")
    assert "waived until 2999-01-31: Nobody uses it." in waived(waivers, "-v").stdout


def test_waiver_accepts_one_finding_and_no_other(waived):
    run = waived(file_of(), fields="ab")
    assert (run.exit_code, "spec.b" in run.stdout, "spec.a" in run.stdout) == (1, True, False)


@pytest.mark.parametrize(
    ("change", "hint"),
    [
        ({"path": None}, "path: spec.a"),
        ({"path": "spec"}, "path: spec.a"),
        ({"rule": "no-type"}, "rule: type-missing"),
        ({"crd": "widgets"}, f"crd: {NAME}"),
    ],
)
def test_unused_waiver_is_mentioned_with_what_it_nearly_matches(waived, change, hint):
    run = waived(file_of(**change))
    assert run.exit_code == 1
    assert run.stderr.startswith("crdtrack: w.yaml, line 2: the waiver of ")
    assert run.stderr.endswith(f"is unused; did you mean {hint}?\n")


def test_waiver_of_a_misspelt_rule_says_so(waived):
    run = waived(file_of(rule="type-mising", path="spec.z"))
    assert run.stderr.endswith("there is no such rule; did you mean type-missing?\n")


def test_waiver_is_not_called_unused_when_its_check_did_not_run(waived):
    assert waived(file_of(check="compatibility")).stderr == ""


def test_file_that_a_stream_shares_may_waive_a_lost_crd(waived):
    run = waived(file_of(check="presence", rule="crd-removed", path=None))
    assert (run.exit_code, run.stderr) == (1, "")


def test_unknown_check_is_answered_with_all_that_there_are(waived):
    assert "fidelity, bundle, objects, expect:NAME" in waived(file_of(check="zzz")).stderr


def test_waiver_of_an_expectation_that_is_gone_is_unused(check):
    write("e.yaml", f"{{name: size, crd: {NAME}, field: spec, exists: true}}")
    write("w.yaml", file_of(check="expect:old"))
    run = check(write("a.yaml", as_yaml(v1())), "--expect", "e.yaml", "--waivers", "w.yaml")
    assert (run.exit_code, "is unused" in run.stderr) == (0, True)


def test_expired_waiver_is_mentioned_and_accepts_nothing(waived):
    run = waived(file_of(until="2020-01-31"), "--format", "json")
    assert run.exit_code == 1
    assert "expired after 2020-01-31" in run.stderr
    assert "expired after 2020-01-31" in json.loads(run.stdout)["notes"][0]


def test_waiver_holds_through_its_last_day():
    (waiver,) = read_waivers(ManifestFile("w.yaml", file_of(until=date(2030, 1, 31))))
    assert [waiver.has_expired(date(2030, *day)) for day in ((1, 31), (2, 1))] == [False, True]


def test_waiving_what_could_not_be_judged_is_no_pass(results):
    write("a.yaml", as_yaml(v1(scope=3)))
    write("w.yaml", file_of(rule="undecodable", path=None))
    (result,) = results("a.yaml", "--check", "structural", "--waivers", "w.yaml")
    assert result["outcome"] == "skip"


@pytest.mark.parametrize(
    "waivers",
    [
        as_yaml([WAIVER]),
        as_yaml(None, WAIVER),
        json.dumps({"waivers": [WAIVER | {"until": None}]}),
        file_of(path=".spec.a", reason="Two\nlines\n"),
        file_of().decode().replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_other_ways_to_write_the_file_mean_the_same(waived, waivers):
    assert waived(waivers).exit_code == 0


@pytest.mark.parametrize("waivers", ["", "# None yet.\n", "waivers:\n", "waivers: []\n"])
def test_empty_file_waives_nothing(waived, waivers):
    run = waived(waivers)
    assert (run.exit_code, run.stderr) == (1, "")


@pytest.mark.parametrize(
    ("waivers", "words"),
    [
        (file_of(reason=None), "line 2: the waiver has no reason"),
        (file_of(reason="  "), "line 2: the waiver has no reason"),
        (file_of(untill="2030-01-01"), "line 7: unknown key 'untill'; did you mean until?"),
        (file_of(until="01/02/2030"), "line 7: until is '01/02/2030', which is not a date"),
        (file_of(until="2030-02-30"), "line 7: until is '2030-02-30'"),
        (file_of(until=20300101), "line 7: until is '20300101'"),
        (file_of(path=["a", "b"]), "line 5: path must be one piece of text"),
        (file_of(check="structure"), "line 3: there is no check named 'structure'"),
        (file_of() + b"  crd: a.x.io\n", "line 7: crd is given twice; start each waiver with"),
        ("waiver: []", "line 1: unknown key 'waiver'"),
        ("- type-missing", "line 1: a waiver is a mapping"),
        ("a: [", "not valid YAML"),
    ],
)
def test_slip_in_the_file_is_named_with_its_line(waived, waivers, words):
    run = waived(waivers)
    assert (run.exit_code, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert run.stderr.startswith("crdtrack: w.yaml, line ")
    assert words in run.stderr
