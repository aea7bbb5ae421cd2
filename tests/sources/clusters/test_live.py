"""Reading a running cluster."""

import threading

import pytest

from crdtrack.demo import dumps
from crdtrack.model.errors import BadInput, NotFound, Refused, Unreachable
from crdtrack.schema.crd import V1BETA1
from crdtrack.sources.clusters import connection
from crdtrack.sources.clusters.connection import PAGE_SIZE
from crdtrack.sources.streams.cluster import LiveCluster
from crdtrack.sources.streams.uploads import UploadedDump
from crdtrack.sources.targets import read_target
from tests.sources.clusters.samples import compared, from_bundle, only_build
from tests.support.cluster import AT_NEW, AT_OLD, MANGLED, OLD, UPGRADING, day
from tests.support.crds import v1, v1beta1

KINDS = [
    v1(name="clusterversions.config.openshift.io"),
    v1(name="installplans.operators.coreos.com"),
    v1(name="subscriptions.operators.coreos.com"),
]
MANY = [v1(name=f"things{number}s.example.com") for number in range(PAGE_SIZE + 1)]
SUBSCRIPTION = {"apiVersion": dumps.OLM_API, "kind": "Subscription"}


@pytest.fixture
def openshift(cluster):
    cluster.objects = [AT_OLD, SUBSCRIPTION, *from_bundle(MANGLED, day(2)), *KINDS, *MANY]
    return cluster


def test_live_cluster_is_read_in_pages_and_is_the_same_build_as_its_dump(openshift):
    build = read_target("cluster:lab")
    assert (build.image.version, compared(build)) == (OLD, ["crd"])
    assert len(build.files) == len(KINDS + MANY) + 1
    saved = UploadedDump(dumps.dump(*openshift.objects, kubernetes="1.16.2"), "dump", None)
    assert build.image == only_build(saved).image


def test_old_server_without_openshift_or_olm_is_named_by_its_version(cluster):
    cluster.kubernetes, cluster.objects = "v1.14.6+abc", [v1beta1()]
    cluster.faults = {"installplans": 403}
    build = read_target("cluster:")
    assert (build.image.version, V1BETA1.encode() in build.files[0].data) == ("1.14.6", True)


@pytest.mark.parametrize(
    ("part", "fault", "error", "cause"),
    [
        ("clusterversions", 403, Refused, "does not let you read clusterversions"),
        ("installplans", 403, Refused, "does not let you read installplans"),
        ("customresourcedefinitions", 403, Refused, "does not let you read customresource"),
        ("configmaps", 403, Refused, "read the configmap marketplace/0a1b2c"),
        ("subscriptions", 404, Unreachable, "HTTP 404 for subscriptions"),
        ("installplans", 500, Unreachable, "HTTP 500 for installplans"),
        ("continue=", 410, Unreachable, "HTTP 410"),
        ("continue=", b'{"items": [{"metadata": ', Unreachable, "a cut or malformed answer"),
        ("continue=", b'{"items": [], "metadata": {"continue": "1"}}', Unreachable, "without end"),
    ],
)
def test_partial_read_is_an_error(openshift, part, fault, error, cause):
    openshift.faults = {part: fault}
    with pytest.raises(error, match=f"cluster:lab .*{cause}"):
        read_target("cluster:lab")


def test_bundle_that_was_cleaned_away_is_a_gap(openshift):
    openshift.faults = {"configmaps": 404}
    build = read_target("cluster:")
    assert (compared(build), len(build.unpaired)) == ([], 1)


@pytest.mark.parametrize(
    ("version", "cause"),
    [(UPGRADING, "has not finished its move"), (AT_NEW, "changed its version")],
)
def test_upgrade_that_starts_during_the_read_is_noticed(openshift, version, cause):
    openshift.faults = {"installplans": lambda: openshift.objects.__setitem__(0, version)}
    with pytest.raises(Unreachable, match=cause):
        read_target("cluster:")


def test_silent_server_is_not_waited_for(openshift, monkeypatch):
    released = threading.Event()
    openshift.faults = {"/version": lambda: released.wait() and None}
    monkeypatch.setattr(connection, "READ_SECONDS", 0.05)
    try:
        with pytest.raises(Unreachable, match="did not answer in time"):
            read_target("cluster:")
    finally:
        released.set()


def test_stream_reads_once_with_its_own_kubeconfig(openshift, monkeypatch):
    monkeypatch.delenv("KUBECONFIG")
    source = LiveCluster(kubeconfig=openshift.kubeconfig, context="lab")
    assert openshift.requests == []
    location = source.locate(OLD)
    asked = len(openshift.requests)
    assert (source.read(location).image.digest, location.target) == (location.digest, "cluster:lab")
    assert len(openshift.requests) == asked

    openshift.objects.pop()
    with pytest.raises(NotFound, match="no longer holds"):
        LiveCluster(kubeconfig=openshift.kubeconfig).read(location)


def test_in_cluster_outside_a_pod_does_not_fall_back_to_a_kubeconfig(openshift, monkeypatch):
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with pytest.raises(BadInput, match="needs a pod"):
        LiveCluster(in_cluster=True).listings()
    assert openshift.requests == []
