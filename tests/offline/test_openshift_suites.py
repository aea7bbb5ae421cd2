"""OpenShift's own API tests: all of them offline, and a part beside a live server."""

import json
import os

import pytest

from crdtrack.checks.expect import collect_expectations
from crdtrack.model.results import Outcome
from crdtrack.offline.request import files_in
from tests.support.api_tests import api_folders, minors_at_hand, run_live, run_offline, unpack_api
from tests.support.apiserver import apiserver_of

EVERYTHING = bool(os.environ.get("CRDTRACK_ALL_API_TESTS"))
A_PART = ("example/v1", "imageregistry/v1", "network/v1alpha1", "route/v1")
FAIL_ON_1_32 = {
    "expect:infrastructures.config.openshift.io.v1.aaa-ungated:should-allow-updating-"
    f"{what}-with-an-invalid-persisted-powervs-service-endpoint-name-in-status"
    for what in ("other-fields", "adding-another-slice-entry")
}
"""kube-apiserver 1.32.3 fails these too: it does not ratchet a write to `status`."""


@pytest.fixture(scope="module")
def api(shared, tmp_path_factory):
    return unpack_api(shared, tmp_path_factory.mktemp("openshift"))


@pytest.fixture
def part(api):
    return api_folders(api) if EVERYTHING else [api / name for name in A_PART]


def test_every_test_runs_and_passes_unless_the_server_fails_it(api):
    runs = [run for folder in api_folders(api) for run in run_offline(folder, "1.32")]
    judged = [run for run in runs if run.outcome is not Outcome.SKIP]
    assert (len({run.check for run in judged}), len(judged)) == (2341, 6691)
    assert {(run.check, run.outcome) for run in judged if run.outcome is not Outcome.PASS} == {
        (check, Outcome.FAIL) for check in FAIL_ON_1_32
    }


def test_two_suites_leave_tests_out(api):
    suites = collect_expectations(files_in(str(each / "tests")) for each in api_folders(api))
    assert sum(suite.check in suite.reported_checks for suite in suites) == 2


def turned_round(entry):
    steps = {key: value for key, value in entry.items() if not key.startswith("expected")}
    if entry.get("expected"):
        return steps | {"expectedError": "is invalid"}
    return steps | {"expected": entry.get("updated") or entry["initial"]}


def test_a_test_that_is_turned_round_fails(part, tmp_path):
    outcomes = set()
    for number, folder in enumerate(part):
        (turned := tmp_path / str(number)).mkdir()
        for suite in collect_expectations([files_in(str(folder / "tests"))]):
            kinds = suite.document["tests"].items()
            tests = {kind: list(map(turned_round, entries or ())) for kind, entries in kinds}
            (turned / f"{suite.name}.json").write_text(
                json.dumps(suite.document | {"tests": tests})
            )
        outcomes |= {run.outcome for run in run_offline(folder, "1.32", turned)}
    assert outcomes - {Outcome.SKIP} == {Outcome.FAIL}


@pytest.mark.server
@pytest.mark.parametrize("minor", minors_at_hand("1.34", also=["1.32"]))
def test_each_outcome_is_that_of_a_live_server(minor, part, tmp_path):
    runs = [run for folder in part for run in run_offline(folder, minor)]
    with apiserver_of(minor, tmp_path) as server:
        compared = list(run_live(server, runs))
    assert len(compared) > 100
    assert [
        (run.check, run.findings, said)
        for run, passes, said in compared
        if run.outcome is not (Outcome.PASS if passes else Outcome.FAIL)
    ] == []
