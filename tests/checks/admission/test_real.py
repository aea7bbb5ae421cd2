"""`admission` beside live servers, and on the CRDs of real releases."""

import json
import tarfile

import pytest

from crdtrack.checks.admission import CHECK as ADMISSION
from crdtrack.checks.base import CheckInput
from crdtrack.model.results import Outcome
from crdtrack.offline.dry_run import dry_run_check
from crdtrack.offline.loading import Loader
from crdtrack.schema import eras
from crdtrack.schema.crd import Crd
from crdtrack.sources.clusters.connection import open_cluster
from tests.checks.admission.building import ruled, with_field, with_metadata
from tests.checks.admission.samples import SAMPLES
from tests.checks.judging import judge, rules
from tests.support.apiserver import apiserver_of
from tests.support.crds import NAME, field, v1, v1beta1

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture(scope="module", params=["1.18", "1.34"])
def server(request, tmp_path_factory):
    with (
        apiserver_of(request.param, tmp_path_factory.mktemp("apiserver")) as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("KUBECONFIG", str(running.kubeconfig))
        yield running


def dry_run(document):
    with dry_run_check("cluster:test") as check:
        return check.judge(CheckInput(Crd(document), eras.NEWEST))


def is_new(server):
    return server.get("/version")["minor"].startswith("34")


@pytest.mark.server
def test_every_sample_gets_the_fields_of_the_live_servers_causes(server):
    ours, theirs = {}, {}
    with open_cluster("cluster:") as cluster:
        for name, (document, _, _) in SAMPLES.items():
            answer = cluster.dry_run_create(document["apiVersion"], document)
            causes = answer.body.get("details", {}).get("causes", [])
            theirs[name] = answer.status, {cause["field"] for cause in causes}
            errors = judge("admission", document, str(cluster.kubernetes)).errors
            unread = errors and {"undecodable": 400, "api-not-served": 404}.get(errors[0].rule)
            fields = {error.field for error in errors}
            ours[name] = (unread, set()) if unread else (422 if errors else 201, fields)
    assert ours == theirs


@pytest.mark.server
def test_dry_run_compiles_rules_where_the_server_does(server):
    judgement = dry_run(with_field(ruled("self.missing > 1")))
    expected = [("cel-invalid", "spec.a")] if is_new(server) else []
    assert [(finding.rule, finding.path) for finding in judgement.errors] == expected


@pytest.mark.server
def test_dry_run_asks_in_the_files_own_api(server):
    judgement = dry_run(with_field(field(default="a"), v1beta1))
    assert rules(judgement.errors) == ["api-not-served" if is_new(server) else "default-forbidden"]


@pytest.mark.server
def test_dry_run_passes_on_the_servers_warnings(server):
    judgement = dry_run(with_field(field(format="colour")))
    assert rules(judgement.findings) == (["server-warning"] if is_new(server) else [])


@pytest.mark.server
def test_dry_run_creates_nothing_and_judges_what_exists_already(server):
    assert dry_run(with_field(field("integer", maximum=3.0, maxLength=1.0))).outcome is Outcome.PASS
    outdated = with_metadata(with_field(field("int")), uid="1")
    assert dry_run(outdated).outcome is Outcome.PASS
    assert server.get(CRDS)["items"] == []

    assert server.kubectl("create", "--raw", CRDS, "-f-", stdin=json.dumps(v1())).returncode == 0
    dump = server.get(f"{CRDS}/{NAME}")
    assert (dry_run(v1()).findings, dry_run(dump).findings) == ((), ())
    assert dry_run(with_field({})).outcome is Outcome.FAIL
    assert rules(dry_run(outdated).errors) == ["update-refused"]
    assert server.get(f"{CRDS}/{NAME}")["spec"] == dump["spec"]


def test_every_crd_that_shipped_is_admitted_by_its_own_kubernetes(shared, tmp_path):
    with tarfile.open(shared / "releases" / "payloads.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    layout = tmp_path / "payloads"
    outcomes = {}
    for image in json.loads((layout / "index.json").read_text())["manifests"]:
        tag = image["annotations"]["org.opencontainers.image.ref.name"]
        outcomes[tag] = {
            ADMISSION.judge(CheckInput(loaded.crd, loaded.kubernetes)).outcome
            for loaded in Loader().load(f"oci:{layout}:{tag}").crds
        }
    assert list(outcomes.values()) == [{Outcome.PASS}] * 11
