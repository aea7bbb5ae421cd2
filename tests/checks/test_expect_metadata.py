"""Metadata that the server refuses in a creation or an update."""

import json

import pytest

from tests.checks.test_expect import verdict
from tests.checks.test_expect_storage import verdict_of_test
from tests.support.api_tests import LiveServer
from tests.support.apiserver import apiserver_of
from tests.support.crds import field, root, v1

CRD = v1(root({"size": field("integer", minimum=0)}))
NOON = "2021-06-01T12:00:00Z"
OWNER = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "a", "uid": "b"}
MANAGER = {"manager": "a", "operation": "Update", "apiVersion": "example.com/v1"}
MANAGER |= {"fieldsType": "FieldsV1", "fieldsV1": {"f:spec": {"f:other": {}}}}
REFUSED = "fail example-rejected"


def obj(size=1, **metadata):
    stated = {"apiVersion": "example.com/v1", "kind": "Widget", "spec": {"size": size}}
    return json.dumps(stated | {"metadata": metadata})


def creation(**metadata):
    return {"initial": obj(**metadata), "expected": obj(**metadata)}


def update(**metadata):
    return creation(**metadata) | {"initial": obj(), "updated": obj(**metadata)}


TESTS = [
    (creation(resourceVersion="12"), REFUSED),
    (creation(resourceVersion="12") | {"expectedError": "should not be set"}, "pass"),
    (creation(size=-1, resourceVersion="12") | {"expectedError": "spec.size"}, "pass"),
    (creation(resourceVersion="0"), "pass"),
    (creation(uid="a", deletionTimestamp=NOON, deletionGracePeriodSeconds=1), "pass"),
    (creation(creationTimestamp=""), REFUSED),
    (creation(creationTimestamp="2021-02-30T12:00:00Z"), REFUSED),
    (creation(creationTimestamp="0000-01-01T1:00:00,5+24:60"), "pass"),
    (creation(creationTimestamp="2021-06-01T12:00:00+01:61"), REFUSED),
    (creation(ownerReferences=[OWNER], managedFields=[MANAGER | {"time": NOON}]), "pass"),
    (creation(ownerReferences=[OWNER | {"apiVersion": "apps/"}]), REFUSED),
    (creation(ownerReferences=[OWNER | {"apiVersion": "v1", "kind": "Event"}]), REFUSED),
    (creation(ownerReferences=[OWNER | {"controller": "true"}]), REFUSED),
    (creation(managedFields=[MANAGER | {"manager": "a" * 129}]), REFUSED),
    (creation(managedFields=[MANAGER | {"time": "noon"}]), REFUSED),
    (update(resourceVersion="12", creationTimestamp=NOON, generation=9), "pass"),
    (update(uid="a"), REFUSED),
    (update(uid="a") | {"initial": obj(uid="a")}, REFUSED),
    (update(size=-1, uid="a") | {"expectedError": "spec.size"}, "error message-differs"),
    (update(deletionTimestamp=NOON), REFUSED),
    (update(deletionTimestamp=NOON) | {"initial": obj(deletionTimestamp=NOON)}, REFUSED),
    (update(deletionGracePeriodSeconds=0), REFUSED),
]


@pytest.mark.parametrize(("entry", "expected"), TESTS)
def test_a_suite_meets_the_rules_for_metadata(entry, expected):
    assert verdict_of_test(entry, CRD) == expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({"uid": "a", "resourceVersion": "1"}, {"uid": "a", "resourceVersion": "1"}, "pass"),
        ({"resourceVersion": "1"}, {"resourceVersion": "2"}, "error example-unfit"),
        ({"deletionTimestamp": NOON, "finalizers": ["a/b"]}, {"finalizers": ["a/b"]}, "pass"),
        ({"deletionTimestamp": NOON}, {"finalizers": ["a/b"]}, "error example-unfit"),
    ],
)
def test_an_update_must_fit_the_metadata_that_is_stored(old, new, expected):
    assert verdict({"from_stored": {"metadata": old}, "accepted": {"metadata": new}}) == expected


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"labels": {}}, "fail example-pruned"),
        ({"annotations": None}, "fail example-pruned"),
        ({"labels": {"a": ""}, "creationTimestamp": None}, "pass"),
    ],
)
def test_empty_metadata_is_not_preserved(metadata, expected):
    assert verdict({"preserved": {"metadata": metadata}}, CRD) == expected


@pytest.mark.server
def test_a_live_server_refuses_the_same(tmp_path):
    with apiserver_of("1.34", tmp_path) as server, LiveServer(server) as live:
        assert live.install(CRD) is None
        passes = [live.run(CRD, entry)[0] for entry, _ in TESTS]
    assert passes == [expected == "pass" for _, expected in TESTS]
