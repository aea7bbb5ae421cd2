"""`crdtrack check` on the real release images and the CRDs of the real bugs."""

import tarfile

import pytest

CONTROLLER_MANAGER = "openshiftcontrollermanagers.operator.openshift.io"
DNS_RECORDS = "dnsrecords.ingress.operator.openshift.io"


@pytest.fixture(scope="module")
def payloads(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    with tarfile.open(shared / "releases" / "payloads.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "payloads"


@pytest.fixture
def unexplained(results, payloads):
    """The causes of each CRD's empty `explain` in a release."""
    return lambda tag: {
        result["crd"]: error_rules(result)
        for result in results(f"oci:{payloads}:{tag}", "--check", "explain")
        if result["outcome"] != "pass"
    }


def error_rules(result):
    return [finding["rule"] for finding in result["findings"] if finding["severity"] == "error"]


def test_4_1_lacks_the_description_that_4_2_has(unexplained):
    assert unexplained("4.1.0-0.nightly-2019-05-18-050636")[CONTROLLER_MANAGER] == [
        "no-description"
    ]
    assert unexplained("4.2.0-0.nightly-2019-10-01-210901") == {}


def test_five_crds_regress_in_4_3_and_one_is_never_fixed(unexplained):
    assert unexplained("4.3.0-0.nightly-2019-10-18-051534") == {}
    regressed = unexplained("4.3.0-0.nightly-2019-11-02-092336")
    assert (len(regressed), regressed[CONTROLLER_MANAGER]) == (5, ["unknown-fields-preserved"])
    assert list(unexplained("4.3.0-0.ci-2019-11-15-040751")) == [DNS_RECORDS]


def test_every_variant_of_4_20_passes(results, payloads):
    found = results(f"oci:{payloads}:4.20.0-0.nightly-2026-07-20-051500")
    assert [result["outcome"] for result in found] == ["pass"] * 108 * 4


@pytest.mark.parametrize("options", [(), ("--kubernetes", "1.18.8")])
@pytest.mark.parametrize(
    ("file", "structural", "explain"),
    [
        ("non-structural/before.yaml", ["type-missing"], "fail"),
        ("non-structural/after.yaml", [], "fail"),
        ("empty-explain/description-before.yaml", ["type-missing"], "fail"),
        ("empty-explain/description-after.yaml", ["metadata-overspecified"], "fail"),
        ("empty-explain/regression-before.yaml", [], "fail"),
        ("empty-explain/regression-after.yaml", [], "pass"),
    ],
)
def test_cases_get_the_recorded_answers(results, shared, options, file, structural, explain):
    found = {result["check"]: result for result in results(shared / "cases" / file, *options)}
    assert (error_rules(found["structural"]), found["explain"]["outcome"]) == (structural, explain)
