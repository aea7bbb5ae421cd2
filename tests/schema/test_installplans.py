import gzip
import json
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crdtrack.model.errors import BadInput
from crdtrack.schema import reader
from crdtrack.schema.reader import Found, Unread, find_crds, read_crds
from tests.support.crds import NAME, as_yaml, v1
from tests.support.targets import line_with

KIND = "CustomResourceDefinition"
REFERENCE = json.dumps({"kind": "ConfigMap", "name": "bundle", "namespace": "olm"})


def step(manifest, kind=KIND, name=NAME):
    return {"resource": {"kind": kind, "name": name, "version": "v1", "manifest": manifest}}


def plan(*steps):
    return {"kind": "InstallPlan", "status": {"plan": list(steps)}}


def bundle(namespace="olm", **content):
    metadata = {"name": "bundle", "namespace": namespace}
    if "binaryData" in content:
        metadata["annotations"] = {"olm.contentEncoding": "gzip+base64"}
    return {"kind": "ConfigMap", "metadata": metadata, **content}


def packed(data, cut=None):
    return {"crd.yaml": b64encode(b64encode(gzip.compress(data)[:cut])).decode()}


def documents_in(*objects):
    data = as_yaml({"kind": "List", "items": list(objects)})
    return [crd.document for crd in read_crds(data, "plan.yaml")]


def test_crd_steps_are_read_and_other_steps_are_not():
    assert documents_in(plan(step("{", kind="Role"), step(json.dumps(v1())))) == [v1()]


def test_manifest_without_a_kind_takes_that_of_its_step():
    bare = {key: v1()[key] for key in ("metadata", "spec")}
    assert documents_in(plan(step(json.dumps(bare)))) == [v1()]


@pytest.mark.parametrize(
    "content",
    [
        {"data": {"a": as_yaml(v1(name="a.x.io")).decode(), "b": as_yaml(v1()).decode()}},
        {"binaryData": packed(as_yaml(v1()))},
    ],
    ids=["plain", "compressed"],
)
def test_reference_is_resolved_from_a_config_map_in_the_file(content):
    assert documents_in(plan(step(REFERENCE)), bundle(**content)) == [v1()]


def test_config_map_that_no_plan_refers_to_is_not_opened():
    assert documents_in(bundle(data={"a": as_yaml(v1()).decode()})) == []


@pytest.mark.parametrize(
    ("manifest", "other", "words"),
    [
        (REFERENCE, {}, "oc get configmap bundle -n olm -o yaml"),
        (REFERENCE, bundle("other", data={"a": as_yaml(v1()).decode()}), "oc get configmap"),
        (REFERENCE, bundle(data={"a": "kind: Role"}), "which holds no such CRD"),
        (REFERENCE, bundle(data={"a": f"[{KIND}"}), "whose entry a cannot be parsed"),
        (REFERENCE, bundle(binaryData={"a": "é"}), r"not text in gzip\+base64"),
        (REFERENCE, bundle(binaryData=packed(as_yaml(v1()), cut=-4)), "is cut short"),
        ('{"kind": ', {}, "cannot be parsed"),
        ('{"kind": "Role"}', {}, f"is not one {KIND}"),
        ("{}", {}, f"is not one {KIND}"),
        (None, {}, "is empty"),
    ],
)
def test_step_whose_crd_cannot_be_had_says_why(manifest, other, words):
    with pytest.raises(BadInput, match=rf"^plan\.yaml, line \d+: .*{NAME} .*{words}"):
        documents_in(plan(step(manifest)), other)


def test_one_bad_step_leaves_the_others_readable():
    data = as_yaml(plan(step(REFERENCE, name="a.x.io"), step(json.dumps(v1()))))
    unread, found = find_crds(data)
    assert (unread.crd_name, unread.line) == ("a.x.io", line_with("manifest:", data))
    assert found.crd.name == NAME


def test_bundle_cannot_unpack_without_limit(monkeypatch):
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(BadInput, match="unpacks beyond the limit of 1 MiB"):
        documents_in(plan(step(REFERENCE)), bundle(binaryData=packed(bytes(2**21))))


def test_manifests_share_the_files_limit_on_aliases():
    manifest = f"metadata: {{name: a.x.io}}\na: &a {'x' * 10_000}\nb: [{'*a, ' * 1000}]"
    assert len(documents_in(plan(step(manifest)))) == 1
    with pytest.raises(BadInput, match="aliases expand"):
        documents_in(plan(step(manifest), step(manifest)))


KEYS = st.sampled_from(["plan", "resource", "kind", "name", "manifest", "data", "metadata"])
LEAVES = st.sampled_from([None, 1, "", KIND, REFERENCE, "ConfigMap"])
VALUES = st.recursive(LEAVES, lambda v: st.lists(v, max_size=2) | st.dictionaries(KEYS, v))


@given(VALUES, VALUES, VALUES)
def test_no_shape_of_plan_or_bundle_raises(odd_step, manifest, data):
    file = as_yaml(plan(odd_step, step(manifest), step(REFERENCE)), bundle(data=data))
    assert all(isinstance(entry, Found | Unread) for entry in find_crds(file))
