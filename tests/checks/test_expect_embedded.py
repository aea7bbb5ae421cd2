"""Claims about embedded resources that the server decodes and does not validate."""

import json

import pytest

from tests.checks.test_expect import verdict
from tests.support.api_tests import LiveServer
from tests.support.apiserver import apiserver_of
from tests.support.crds import field, root, v1, version

_FREE = field("object") | {"x-kubernetes-preserve-unknown-fields": True}
_EMBEDDED = _FREE | {"x-kubernetes-embedded-resource": True}
_HOLDER = field("object", properties={"held": _EMBEDDED})
_STATUS = {"subresources": {"status": {}}}
CRD = v1(
    versions=[
        version("v1", root(properties={"spec": _EMBEDDED, "status": _FREE}), storage=True),
        version("v2", root(properties={"spec": _FREE, "status": _HOLDER})) | _STATUS,
    ]
)
RESOURCES = [
    ({"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": {"a": "b"}}}, True),
    ({"metadata": {"labels": {"not a name": "b"}}}, True),
    ({"kind": 1}, False),
    ({"metadata": "a"}, False),
    ({"metadata": {"annotations": {"a": True}}}, False),
    ({"metadata": {"ownerReferences": [{"name": 1}]}}, False),
    ({"metadata": {"managedFields": [{"time": "noon"}]}}, False),
]
EXAMPLES = [
    (example, is_taken)
    for resource, is_taken in RESOURCES
    for example in ({"spec": resource}, {"status": {"held": resource}})
]


@pytest.mark.parametrize("fate", ["accepted", "preserved"])
@pytest.mark.parametrize(("example", "is_taken"), EXAMPLES)
def test_a_status_or_a_stored_resource_need_only_be_decodable(fate, example, is_taken):
    expected = "pass" if is_taken else "fail example-rejected"
    assert verdict({"version": "v2", fate: example}, CRD) == expected


@pytest.mark.parametrize("name", ["v1", "v2"])
def test_empty_metadata_is_not_preserved(name):
    resource = {"apiVersion": "v1", "kind": "Pod", "metadata": {"finalizers": []}}
    claim = {"version": name, "preserved": {"spec": resource}}
    assert verdict(claim, CRD) == "fail example-pruned"


@pytest.mark.server
def test_a_live_server_takes_the_same(tmp_path):
    header = {"apiVersion": "example.com/v2", "kind": "Widget"}
    bodies = [json.dumps(header | example) for example, _ in EXAMPLES]
    entries = [{"initial": json.dumps(header), "updated": obj, "expected": obj} for obj in bodies]
    with apiserver_of("1.34", tmp_path) as server, LiveServer(server) as live:
        assert live.install(CRD) is None
        passes = [live.run(CRD, entry)[0] for entry in entries]
    assert passes == [is_taken for _, is_taken in EXAMPLES]
