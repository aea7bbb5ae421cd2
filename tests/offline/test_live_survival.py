"""`check --objects` against a real API server."""

import json
import os
from pathlib import Path

import pytest

from crdtrack.model.objects import ObjectKind
from crdtrack.sources import objects as source
from tests.support.api_tests import LiveServer, unpack_api
from tests.support.apiserver import running_apiserver, service_account_flags, wait_for
from tests.support.crds import field, root, v1, version
from tests.support.damage import fates, real_cases
from tests.support.objects import VALUES, widget

pytestmark = pytest.mark.server

MINOR = os.environ.get("SURVIVAL_KUBERNETES", "1.34")
CRDS, OBJECTS_EACH = map(int, os.environ.get("SURVIVAL_SIZE", "4x45").split("x"))
RBAC = "/apis/rbac.authorization.k8s.io/v1"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    variable, folder = f"KUBE_{MINOR.replace('.', '_')}_BIN", tmp_path_factory.mktemp("server")
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to a folder with etcd and kube-apiserver {MINOR}")
    flags = [*service_account_flags(folder), "--authorization-mode=RBAC"]
    with running_apiserver(Path(os.environ[variable]).resolve(), folder, *flags) as server:
        yield server


@pytest.fixture
def live(server, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
    with LiveServer(server) as live:
        yield live


def disagreements(live, folder, cases):
    found = [each for crd, objects in cases for each in fates(live, folder, crd, objects)]
    seen = [fate for _, _, fate in found]
    print(
        f"{len(found)} objects: {sum(not each.can_recreate for each in seen)} refused, "
        f"{sum(bool(each.can_edit) for each in seen)} of them editable, "
        f"{sum(each.is_stuck for each in seen)} others stuck, "
        f"{sum(each.is_pruned for each in seen)} pruned, "
        f"{sum(bool(each.defaulted) for each in seen)} defaulted"
    )
    assert {each.can_recreate for each in seen} == {True, False}
    return [(json.dumps(obj), ours, theirs) for obj, ours, theirs in found if ours != theirs]


def test_verdicts_on_real_and_damaged_objects_are_the_servers(live, shared, tmp_path):
    cases = real_cases(unpack_api(shared, tmp_path), CRDS, OBJECTS_EACH)
    wrong = disagreements(live, tmp_path, cases)
    print(*wrong, f"{len(wrong)} disagree", sep="\n")
    assert len(wrong) <= CRDS * OBJECTS_EACH / 1000


def test_verdicts_on_each_keyword_are_the_servers(live, tmp_path):
    frozen = [{"rule": "self.mode == oldSelf.mode"}]
    spec = {"once": field("object", properties={"mode": field()}, x_kubernetes_validations=frozen)}
    crd = v1(root(spec | {f"f{n}": schema for n, (schema, *_) in enumerate(VALUES)}))
    objects = [
        widget({f"f{n}": value})
        for n, (_, valid, invalid, keyword) in enumerate(VALUES)
        for value in (*valid, *invalid)
        if keyword not in ("metadata", "kind", "apiVersion")
    ]
    objects += [widget({"once": {}}), widget({"once": {"mode": "a"}})]
    assert disagreements(live, tmp_path, [(crd, objects)]) == []


def test_list_is_all_that_it_needs_and_objects_come_in_their_storage_version(
    live, server, tmp_path, monkeypatch
):
    schema = root({"size": field("integer")})
    versions = [version("v2", schema), version("v1", schema, storage=True)]
    crd = v1(name="gizmos.example.com", versions=versions)
    assert live.install(crd) is None
    for number in range(5):
        gizmo = widget(kind="Gizmo", metadata={"name": f"g{number}"})
        live.call("POST", live.collection(crd, "v1"), gizmo)
    config = json.loads(server.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "lister"
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setattr(source, "PAGE_SIZE", 2)
    kinds = [
        ObjectKind("example.com", kind, f"{kind.lower()}s", ("v2", "v1"))
        for kind in ("Gizmo", "Absentee")
    ]

    def read():
        with source.open_objects(["cluster:test"], kinds) as objects:
            return list(objects.found)

    (refusal,) = read()
    assert "does not let you list gizmos.example.com" in refusal.message

    rule = {"apiGroups": ["example.com"], "resources": ["gizmos"], "verbs": ["list"]}
    named = {"metadata": {"name": "lister"}}
    live.call("POST", f"{RBAC}/clusterroles", named | {"rules": [rule]})
    binding = {
        "roleRef": {"kind": "ClusterRole", "name": "lister"},
        "subjects": [{"kind": "User", "name": "lister"}],
    }
    live.call("POST", f"{RBAC}/clusterrolebindings", named | binding)

    found = wait_for(lambda: len(found := read()) > 1 and found, "the role to take effect")
    assert [(each["apiVersion"], each["metadata"]["name"]) for each in found] == [
        ("example.com/v1", f"g{number}") for number in range(5)
    ]
