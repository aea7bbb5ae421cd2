"""`check --expect` on test suites in the format of openshift/api."""

import json

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from tests.support.crds import NAME, as_yaml, root, v1, version
from tests.support.suites import (
    EVEN,
    LOOSENED,
    MINIMAL,
    ODD,
    RULE_PATH,
    SUITE,
    crd,
    gates,
    obj,
    suite,
)

DEFAULT, PREVIEW, CUSTOM = "Default", "TechPreviewNoUpgrade", "CustomNoUpgrade"
VARIANTS = [crd(fixed=name != DEFAULT, feature_set=name) for name in (DEFAULT, PREVIEW, CUSTOM)]
GATES = [gates(DEFAULT), gates(PREVIEW, "Even")]
KEEPS_ODD = {
    "initialCRDPatches": LOOSENED,
    "initial": obj(size=1),
    "updated": obj(size=1, colour="blue"),
    "expected": obj(size=1, colour="blue"),
}
STILL_ODD = KEEPS_ODD | {"updated": obj(size=3), "expectedError": EVEN}
DOWN = {"initial": obj({"up": 1}), "updated": obj({"up": -1})}


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else as_yaml(*content))
        return path

    return write


def run(*arguments, kubernetes="1.32", check="expect"):
    options = ["--check", check, "--kubernetes", kubernetes, "--format", "json"]
    return CliRunner().invoke(main, ["check", *map(str, arguments), *options])


def verdicts(*arguments, **options):
    results = json.loads(run(*arguments, **options).stdout)["results"]
    return [" ".join([r["outcome"], *(f["rule"] for f in r["findings"])]) for r in results]


@pytest.mark.parametrize(
    ("test", "expected"),
    [
        (MINIMAL, "pass"),
        (MINIMAL | {"initial": obj({"up": -1}, unknown=1)}, "pass"),
        (MINIMAL | {"expected": obj()}, "fail stored-differs"),
        (MINIMAL | {"expected": obj(colour="red", size=2)}, "fail stored-differs"),
        (MINIMAL | {"initial": obj(size=1)}, "fail example-rejected"),
        (ODD, "pass"),
        (ODD | {"expectedError": 'Widget.example.com "test-'}, "pass"),
        (ODD | {"initial": obj(size=2)}, "fail example-accepted"),
        (ODD | {"expectedError": "must be odd"}, "fail message-differs"),
        (KEEPS_ODD, "pass"),
        (STILL_ODD, "pass"),
        (KEEPS_ODD | {"initialCRDPatches": None}, "fail example-rejected"),
        (DOWN | {"expectedStatusError": "status.up: Invalid value: -1: up in body"}, "pass"),
        (DOWN | {"expectedError": "up"}, "fail example-accepted"),
        (DOWN | {"expected": obj({"up": -1}, colour="red")}, "fail example-rejected"),
        (DOWN | {"updated": obj(), "expected": obj({"up": 1}, colour="red")}, "pass"),
        (DOWN | {"updated": obj(), "expectedStatusError": "up"}, "error test-unfit"),
        ({"initial": obj(), "expectedEror": "misspelt"}, "error test-unfit"),
        (MINIMAL | {"expectederror": EVEN}, "error test-unfit"),
        (MINIMAL | {"expectedStatusError": "up"}, "error test-unfit"),
        (KEEPS_ODD | {"expectedStatusError": "up"}, "error test-unfit"),
        (MINIMAL | {"description": "Ignored."}, "pass"),
        ({"initial": obj(colour="red")}, "error test-unfit"),
        (ODD | {"initial": "spec: ["}, "error test-unfit"),
        (ODD | {"initial": obj().replace("Widget", "Gadget")}, "error test-unfit"),
        (KEEPS_ODD | {"initialCRDPatches": [{"op": "fold"}]}, "error test-unfit"),
        (
            KEEPS_ODD | {"initialCRDPatches": [{"op": "remove", "path": f"{RULE_PATH}/type"}]},
            "error test-unfit",
        ),
    ],
)
def test_a_test_has_the_outcome_that_a_server_would_give(write, test, expected):
    assert verdicts(write("crd.yaml", [crd()]), "--expect", write("s.yaml", suite(test))) == [
        expected
    ]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (f"{RULE_PATH}/x-kubernetes-validations".replace("/0/", "/name=v1/"), "pass"),
        (f"{RULE_PATH}/x-kubernetes-validations/message=must be even", "pass"),
        ("/spec/rule=self % 2 == 0", "error test-unfit"),
        ("/message=must be even", "pass"),
        ("/spec/versions/name=v2/schema", "error test-unfit"),
        ("/spec/versions/name=v1/nothing/here", "error test-unfit"),
    ],
)
def test_a_patch_may_find_its_place_by_a_value(write, path, expected):
    test = KEEPS_ODD | {"initialCRDPatches": [{"op": "remove", "path": path}]}
    found = verdicts(write("crd.yaml", [crd()]), "--expect", write("s.yaml", suite(test)))
    assert found == [expected]


def test_before_its_fix_a_test_of_ratcheting_never_passes(write):
    tests = write("s.yaml", suite(KEEPS_ODD, STILL_ODD))
    found = verdicts(write("crd.yaml", [crd(fixed=False)]), "--expect", tests)
    assert found == ["error test-unfit", "fail example-accepted"]


@pytest.mark.parametrize(
    "text",
    [
        suite(ODD, onUpdate=[KEEPS_ODD]),
        suite(ODD, onCreate=[{"initial": {"spec": {}}}]),
        suite(ODD, initial=obj(size=2), expectedError=EVEN),
        suite(ODD, test={"onUpdate": [KEEPS_ODD]}),
        suite(ODD | {"onUpdate": [KEEPS_ODD]}),
        f"tests: {{}}\n{suite(ODD)}",
    ],
)
def test_a_suite_with_tests_that_are_not_run_cannot_pass_as_a_whole(write, text):
    found = verdicts(write("crd.yaml", [crd()]), "--expect", write("s.yaml", text))
    assert found == ["error tests-not-run", "pass tests-not-run"]


def test_ratcheting_starts_with_the_version_that_has_it(write):
    arguments = write("crd.yaml", [crd()]), "--expect", write("s.yaml", suite(KEEPS_ODD))
    assert verdicts(*arguments, kubernetes="1.29") == ["fail example-rejected"]
    assert verdicts(*arguments, kubernetes="1.30") == ["pass"]


@pytest.mark.parametrize(
    ("document", "keys", "expected"),
    [
        (crd(subresource=False), {}, "fail no-status-subresource"),
        (
            v1(versions=[version("v1", root(), served=False, storage=True)]),
            {},
            "error version-not-served",
        ),
        (crd(), {"version": "v2"}, "error version-not-served"),
        (crd() | {"metadata": {"name": NAME, "labels": {"a b": ""}}}, {}, "error crd-refused"),
    ],
)
def test_a_crd_that_cannot_take_the_test_never_passes_it(write, document, keys, expected):
    tests = write("s.yaml", suite(DOWN | {"expectedStatusError": "up"}, **keys))
    assert verdicts(write("crd.yaml", [document]), "--expect", tests) == [expected]


def test_each_test_is_a_check_and_the_suite_selects_them_all(write):
    arguments = write("crd.yaml", [crd(fixed=False)]), "--expect"
    arguments += (write("Sizes.yaml", suite(MINIMAL, ODD, ODD)),)
    done = run(*arguments, check=f"expect:{SUITE}")
    assert done.exit_code == 1
    assert [(r["check"], r["outcome"]) for r in json.loads(done.stdout)["results"]] == [
        (f"expect:{SUITE}:should-be-minimal", "pass"),
        (f"expect:{SUITE}:should-refuse-an-odd-size", "fail"),
        (f"expect:{SUITE}:should-refuse-an-odd-size-2", "fail"),
    ]
    assert verdicts(*arguments, check=f"expect:{SUITE}:should-be-minimal") == ["pass"]


SKIP = "skip gated-off"


@pytest.mark.parametrize(
    ("keys", "known", "unknown"),
    [
        (
            {"featureGates": ["Even"]},
            [SKIP, "pass", "pass"],
            ["error gates-unknown", "pass", "pass"],
        ),
        ({"featureGate": "Even"}, [SKIP, "pass", "pass"], ["error gates-unknown", "pass", "pass"]),
        (
            {"featureGates": ["Even", "Other"]},
            [SKIP, SKIP, "pass"],
            ["error gates-unknown", "pass", "pass"],
        ),
        (
            {"featureGates": ["-Even"]},
            ["fail example-accepted", SKIP, SKIP],
            ["error gates-unknown", "pass", SKIP],
        ),
    ],
)
def test_a_gated_suite_runs_where_its_gates_are_on(write, keys, known, unknown):
    crds = write("api/v1/crds/widgets.yaml", VARIANTS)
    expect = "--expect", write("s.yaml", suite(ODD, **keys))
    assert verdicts(crds, *expect) == unknown
    assert verdicts(crds, write("gates.yaml", GATES), *expect) == known
    assert verdicts(write("both.yaml", VARIANTS + GATES), *expect) == known
    write("api/payload-manifests/featuregates/all.yaml", GATES)
    assert verdicts(crds, *expect) == known


def test_a_feature_set_without_a_manifest_of_its_own_is_not_skipped(write):
    tests = write("s.yaml", suite(ODD, featureGates=["Even"]))
    without_default = write("all.yaml", VARIANTS + GATES[1:])
    assert verdicts(without_default, "--expect", tests) == ["error gates-unknown", "pass", "pass"]


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        (["Evn"], ["error gates-unknown", "pass", "pass"]),
        (["Evn", "Other"], [SKIP, SKIP, "pass"]),
        (["Evn", "-Even"], ["error gates-unknown", SKIP, SKIP]),
    ],
)
def test_a_gate_that_no_manifest_lists_skips_nothing(write, wanted, expected):
    tests = write("s.yaml", suite(ODD, featureGates=wanted))
    arguments = write("all.yaml", VARIANTS + GATES), "--expect", tests
    assert verdicts(*arguments) == expected
    assert ("did you mean Even?" in run(*arguments).stdout) == (expected[0] != SKIP)


def test_a_folder_may_hold_other_files_and_suites_of_one_name(write, tmp_path):
    write("api/crds/widgets.yaml", [crd()])
    write("api/.golangci.yaml", "linters: {}")
    write("api/old/sizes.yaml", suite(ODD))
    write(f"api/tests/{NAME}/sizes.yaml", suite(MINIMAL))
    write("api/qe.yaml", f"{{name: mine, crd: {NAME}, field: spec.size, exists: true}}")
    results = json.loads(run(tmp_path / "api/crds", "--expect", tmp_path / "api").stdout)["results"]
    assert {r["check"]: r["outcome"] for r in results} == {
        "expect:mine": "pass",
        f"expect:{SUITE}:should-be-minimal": "pass",
        f"expect:{SUITE}-2:should-refuse-an-odd-size": "pass",
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (suite(ODD, crdName="widgets"), "`crdName` must be"),
        (suite(ODD).replace("crdName", "crdname"), "`crdName` must be"),
        (suite(ODD, featureGates="Even"), "`featureGates` must be a list"),
        (suite(ODD | {"initial": {"spec": {}}}), "test 1: `initial` must be text"),
        (f"crdName: {NAME}\ntests: {{oncreate: []}}", "`tests` must hold"),
        (suite(ODD).replace("onUpdate", "onUpdates"), "`tests` must hold"),
        (suite(), "no test"),
    ],
)
def test_a_broken_suite_is_refused_with_its_file(write, text, cause):
    done = run(write("crd.yaml", [crd()]), "--expect", write("broken.yaml", text))
    assert done.exit_code == 2
    assert "broken.yaml" in done.stderr
    assert cause in done.stderr
