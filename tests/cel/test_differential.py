"""CEL rules beside a live server. `tests.cel.differential` runs more of them, on any version."""

import pytest

from crdtrack.sources.clusters.connection import open_cluster
from tests.cel.differential import compare
from tests.cel.samples import FIRST_ACCEPTED, with_rule
from tests.support.apiserver import apiserver_of

pytestmark = pytest.mark.server


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with (
        apiserver_of("1.34", tmp_path_factory.mktemp("apiserver")) as running,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("KUBECONFIG", str(running.kubeconfig))
        with open_cluster("cluster:") as opened:
            yield opened


def test_samples_are_accepted_as_they_are_labelled(cluster):
    def is_accepted(text):
        document = with_rule(text)
        return cluster.dry_run_create(document["apiVersion"], document).status == 201

    assert {text: is_accepted(text) for text in FIRST_ACCEPTED} == {
        text: first is not None and first <= 34 for text, first in FIRST_ACCEPTED.items()
    }


def test_generated_crds_get_the_servers_verdict_and_fields(cluster):
    totals, disagreements = compare(cluster, seed=1, count=250)
    assert disagreements == []
    assert 20 < totals["refused_for_cost"] < totals["refused"] < 200
