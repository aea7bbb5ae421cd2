"""The kustomizations on a real kube-apiserver. No kubelet runs, so no container starts."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
import yaml

from crdtrack.demo import dumps
from tests.conftest import ROOT
from tests.sources.clusters.samples import from_bundle
from tests.support.apiserver import running_apiserver, service_account_flags
from tests.support.cluster import AT_OLD, MANGLED, OLD, day
from tests.support.crds import NAME, field, v1

pytestmark = pytest.mark.server

KUSTOMIZATIONS = ROOT / "deploy" / "kubernetes"
ACCOUNT = "system:serviceaccount:crdtrack:crdtrack"
CATALOGS = "openshift-marketplace"
OPENSHIFT_KINDS = {
    "Route": ("route.openshift.io", "v1", "Namespaced"),
    "ClusterVersion": ("config.openshift.io", "v1", "Cluster"),
    "ClusterServiceVersion": ("operators.coreos.com", "v1alpha1", "Namespaced"),
    "Subscription": ("operators.coreos.com", "v1alpha1", "Namespaced"),
    "InstallPlan": ("operators.coreos.com", "v1alpha1", "Namespaced"),
}


def kubectl(server, *arguments, objects=()):
    done = server.kubectl(*arguments, stdin=yaml.safe_dump_all(objects))
    assert done.returncode == 0, done.stderr
    return done.stdout


def schemaless(kind, group, version, scope):
    names = {"plural": f"{kind.lower()}s", "kind": kind}
    schema = field("object", x_kubernetes_preserve_unknown_fields=True)
    crd = v1(schema, name=f"{names['plural']}.{group}", scope=scope, names=names)
    crd["spec"]["versions"][0]["name"] = version
    return crd


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not os.environ.get("KUBE_1_34_BIN"):
        pytest.skip("set KUBE_1_34_BIN to a folder with etcd, kube-apiserver and kubectl 1.34")
    binaries, folder = Path(os.environ["KUBE_1_34_BIN"]).resolve(), tmp_path_factory.mktemp("kube")
    flags = ("--authorization-mode=RBAC", *service_account_flags(folder))
    with running_apiserver(binaries, folder, *flags) as server:
        kinds = [schemaless(kind, *where) for kind, where in OPENSHIFT_KINDS.items()]
        kubectl(server, "create", "-f", "-", objects=kinds)
        kubectl(server, "wait", "--for=condition=Established", "crd", "--all")
        for namespace in ("crdtrack", CATALOGS, dumps.NAMESPACE):
            kubectl(server, "create", "namespace", namespace)
        levels = (f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        kubectl(server, "label", "namespace", "crdtrack", *levels)
        yield server


def deploy(server, folder):
    """Applies the kustomization, and returns its objects by kind."""
    objects = list(yaml.safe_load_all(kubectl(server, "kustomize", folder)))
    strictly = ("--validate=strict", "--warnings-as-errors")
    kubectl(server, "apply", *strictly, "-f", "-", objects=objects)
    return {o["kind"]: [each for each in objects if each["kind"] == o["kind"]] for o in objects}


@pytest.fixture(scope="module")
def with_cluster_reader(server, tmp_path_factory):
    folder = shutil.copytree(KUSTOMIZATIONS, tmp_path_factory.mktemp("deploy") / "kubernetes")
    overlay = folder / "openshift" / "kustomization.yaml"
    overlay.write_text(overlay.read_text().replace("#: ", ""))
    return deploy(server, overlay.parent)


def test_base_is_admitted_at_the_restricted_level_and_gets_no_access(server):
    objects = deploy(server, KUSTOMIZATIONS / "base")
    pods = [
        each["spec"]["template"]
        | {"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "pod-"}}
        for each in objects["Deployment"] + objects["Job"]
    ]
    create = ("create", "--namespace=crdtrack", "--dry-run=server", "-f", "-")

    admitted = kubectl(server, *create, "-o", "yaml", objects=pods)

    assert admitted.count("readOnlyRootFilesystem: true") == len(pods) == 3
    assert "serviceAccountToken" not in admitted
    assert "runAsUser" not in admitted
    assert not any("Role" in kind for kind in objects)
    del pods[0]["spec"]["securityContext"]
    assert "violates PodSecurity" in server.kubectl(*create, stdin=json.dumps(pods[0])).stderr


def test_route_leads_to_the_web_pods_only(server):
    objects = deploy(server, KUSTOMIZATIONS / "openshift")
    (route,), (service,) = objects["Route"], objects["Service"]
    (port,) = service["spec"]["ports"]
    templates = [each["spec"]["template"] for each in objects["Deployment"] + objects["Job"]]
    selector = service["spec"]["selector"].items()

    (web,) = (each["spec"] for each in templates if selector <= each["metadata"]["labels"].items())

    assert route["metadata"]["namespace"] == service["metadata"]["namespace"]
    assert route["spec"]["to"]["name"] == service["metadata"]["name"]
    assert route["spec"]["port"]["targetPort"] == port["name"]
    assert web["containers"][0]["ports"] == [{"name": port["targetPort"], "containerPort": 8080}]


def test_cluster_reader_suffices_for_a_stream(server, with_cluster_reader, world, monkeypatch):
    from kubernetes.config import incluster_config

    csv, plan, installed, bundle = from_bundle(MANGLED, day(2))
    bundle["metadata"]["namespace"] = CATALOGS
    step = plan["status"]["plan"][0]["resource"]
    step["manifest"] = json.dumps({"kind": "ConfigMap"} | bundle["metadata"])
    objects = [AT_OLD, csv, plan, installed, bundle]
    kubectl(server, "create", "--validate=false", "-f", "-", objects=objects)
    kubectl(server, "wait", "--for=condition=Established", "crd", NAME)
    token = world.folder / "token"
    token.write_text(kubectl(server, "create", "token", "crdtrack", "--namespace=crdtrack").strip())
    cluster = json.loads(server.kubeconfig.read_text())["clusters"][0]["cluster"]
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster["server"].rpartition(":")[2])
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", cluster["certificate-authority"])
    lab = {"name": "lab", "release": "4.3", "kind": "stable", "cluster": {"in_cluster": True}}
    world.configure(streams=[lab])

    tally = world.sync()

    assert with_cluster_reader["ServiceAccount"][0]["automountServiceAccountToken"]
    assert (tally.problems, tally.scanned) == ([], [OLD])
    # Only the bundle's ConfigMap tells what was declared.
    assert world.failure(check="fidelity").state == "open"


@pytest.mark.parametrize("namespace", ["crdtrack", CATALOGS])
def test_cluster_reader_allows_only_what_is_read(server, with_cluster_reader, namespace):
    def allowed(user):
        table = kubectl(server, "auth", "can-i", "--list", "-n", namespace, "--as", user)
        return set(re.findall(r"(?m)^(\S*) +(\[.*?\]) +\[.*\] +\[(.*)\]$", table))

    granted = allowed(ACCOUNT) - allowed(f"{ACCOUNT}-another")

    assert {f"{verbs} {resource}" for resource, _, verbs in granted} == {
        "list customresourcedefinitions.apiextensions.k8s.io",
        "list clusterversions.config.openshift.io",
        "list clusterserviceversions.operators.coreos.com",
        "list installplans.operators.coreos.com",
        "list subscriptions.operators.coreos.com",
        *(["get configmaps"] if namespace == CATALOGS else []),
    }
