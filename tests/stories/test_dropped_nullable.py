"""Bug 1838245: OLM drops `nullable` from a third party's CRD, and a later cluster does not."""

import json
import shlex
import time
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from crdtrack.access.actions import create_token
from crdtrack.demo import dumps
from crdtrack.model.people import SERVICE
from crdtrack.sources.streams.cluster import LiveCluster
from crdtrack.web.app import create_app
from tests.support import cluster as sample
from tests.support.apiserver import apiserver_of
from tests.support.cluster import NEW, OLD, day
from tests.support.crds import NAME, as_yaml, field, v1
from tests.support.world import QE

NGINX = "nginxingresscontrollers.k8s.nginx.org"
STREAM = {"name": "lab", "release": "4.3", "kind": "stable"}


def link_olm_bug(world, crd):
    failures = world.run("failures", "--format", "json").json["failures"]
    (failure,) = [each for each in failures if each["check"] == "fidelity"]
    assert (failure["crd"], failure["streams"]["lab"]["first_bad"]) == (crd, OLD)
    bug = world.person.file("OLM drops nullable", component="OLM", target="4.3.0", status="ON_QA")
    assert world.run("bug", "link", bug, "--crd", crd, "--check", "fidelity").status == 0
    return bug


def reproduced(world, bug):
    """The exit status of the command that the service prints for the newest build."""
    conditions = world.run("bug", "show", bug, "--format", "json").json["conditions"]
    (command,) = filter(None, (each["reproduce"] for each in conditions))
    return world.run(*shlex.split(command)[1:]).status


def assert_verified(world, bug):
    (comment,) = world.person.comments(bug)
    assert world.status(bug) == "VERIFIED"
    assert all(word in comment for word in (f"Verified in {NEW}", OLD, "nullable"))


@pytest.fixture(params=["folder", "command line", "API"])
def hand_in(request, world, monkeypatch):
    """Gives the service a dump, and returns whether it was taken as a build."""
    folder = world.folder / "dumps"
    folder.mkdir()
    monkeypatch.chdir(folder)
    (world.folder / "crd.yaml").write_bytes(as_yaml(sample.DECLARED))
    source = {"dumps": "dumps"} if request.param == "folder" else {"uploads": True}
    world.configure(streams=[STREAM | source | {"declared": str(world.folder / "crd.yaml")}])
    token = create_token(world.service, SERVICE, QE)

    def give(name, *objects):
        data = dumps.dump(*objects, kubernetes="1.16.2") + b"# As large as real ones.\n" * 50_000
        (folder / name).write_bytes(data)
        if request.param == "folder":
            return world.run("sync").status == 0
        if request.param == "API":
            reply = (
                create_app(world.service)
                .test_client()
                .post(
                    f"/api/v1/streams/lab/dumps?name={name}",
                    data=data,
                    headers={"Authorization": f"Bearer {token}"},
                )
            )
            taken = reply.status_code == 201
        else:
            taken = world.run("build", "upload", "lab", name).status == 0
        assert world.run("sync").status == 0
        return taken

    return give


def test_bug_is_verified_from_dumps(world, hand_in):
    faulty = sample.operator(sample.MANGLED, day(2))
    assert hand_in("faulty.yaml", sample.AT_OLD, *faulty)
    bug = link_olm_bug(world, NAME)
    assert reproduced(world, bug) == 1

    too_early = sample.operator(sample.DECLARED, day(10, 11, 30))
    assert not hand_in("upgrading.yaml", sample.UPGRADING, *too_early)
    assert world.status(bug) == "ON_QA"
    for name, objects in (("old.yaml", faulty), ("early.yaml", too_early)):
        assert hand_in(name, sample.AT_NEW, *objects)
        assert (world.status(bug), reproduced(world, bug)) == ("ON_QA", 2)

    assert hand_in(
        "fixed.yaml", sample.AT_NEW, faulty[1], *sample.operator(sample.DECLARED, day(11))
    )
    assert_verified(world, bug)
    assert reproduced(world, bug) == 0
    assert world.run("sync", "--format", "json").json["scanned"] == []


@pytest.mark.parametrize("hand_in", ["folder"], indirect=True)
def test_right_plan_does_not_hide_a_crd_that_was_installed_wrongly(world, hand_in):
    assert hand_in("faulty.yaml", sample.AT_OLD, *sample.operator(sample.MANGLED, day(2)))
    bug = link_olm_bug(world, NAME)
    csv, plan, _ = sample.operator(sample.DECLARED, day(11))
    assert hand_in("half.yaml", sample.AT_NEW, csv, plan, dumps.installed(sample.MANGLED, day(11)))
    assert (world.status(bug), reproduced(world, bug)) == ("ON_QA", 1)


@pytest.mark.parametrize("hand_in", ["folder"], indirect=True)
def test_what_is_lost_on_install_is_filed_against_the_installer(world, hand_in):
    world.configure(owners={NAME: {"component": "Samples"}, "fidelity": {"component": "OLM"}})
    assert hand_in("faulty.yaml", sample.AT_OLD, *sample.operator(sample.MANGLED, day(2)))

    world.run("bug", "file", world.failure(check="fidelity").id)

    assert [bug["component"] for bug in world.person.bugs()] == ["OLM"]
    assert world.failure(check="fidelity").component == "OLM"


class OpenShift:
    """A real API server, with the test in the parts of the cluster-version operator and OLM."""

    def __init__(self, server):
        self.server, self.reached = server, []
        kinds = {
            "ClusterVersion": ("config.openshift.io", "v1", "Cluster"),
            "ClusterServiceVersion": ("operators.coreos.com", "v1alpha1", "Namespaced"),
            "Subscription": ("operators.coreos.com", "v1alpha1", "Namespaced"),
            "InstallPlan": ("operators.coreos.com", "v1alpha1", "Namespaced"),
        }
        self._define(*(self._kind(kind, *where) for kind, where in kinds.items()))
        self.kubectl("create", "namespace", dumps.NAMESPACE)

    @staticmethod
    def _kind(kind, group, version, scope):
        plural = f"{kind.lower()}s"
        schema = field("object", x_kubernetes_preserve_unknown_fields=True)
        crd = v1(
            schema, name=f"{plural}.{group}", scope=scope, names={"plural": plural, "kind": kind}
        )
        crd["spec"]["versions"][0]["name"] = version
        return crd

    def kubectl(self, *arguments, stdin=None):
        done = self.server.kubectl(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def apply(self, *objects):
        self.kubectl("apply", "--validate=false", "-f", "-", stdin=as_yaml(*objects).decode())

    def _define(self, *crds):
        self.apply(*crds)
        for crd in crds:
            self.kubectl("wait", "--for=condition=Established", "crd", crd["metadata"]["name"])

    def arrive_at(self, version):
        # The server dates its objects itself, in whole seconds.
        now = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
        self.reached.append((version, now))
        self.apply(dumps.cluster_version(*self.reached))
        time.sleep(max(0, (now - datetime.now(UTC)).total_seconds()))

    def install(self, plan_file, name):
        (plan,) = yaml.safe_load(plan_file.read_text())["items"]
        plan["metadata"] = {"name": name, "namespace": dumps.NAMESPACE}
        crd = json.loads(plan["status"]["plan"][0]["resource"]["manifest"])
        self.kubectl("delete", "crd", NGINX, "--ignore-not-found")
        self.apply(plan, dumps.csv("nginx-ingress-operator", "0.0.4", crd))
        self._define(crd)


@pytest.fixture
def openshift(shared, tmp_path_factory):
    with apiserver_of("1.18", tmp_path_factory.mktemp("apiserver")) as server:
        yield OpenShift(server)


@pytest.mark.server
def test_bug_is_verified_from_a_live_cluster(world, openshift, shared, monkeypatch):
    case, kubeconfig = shared / "cases" / "dropped-nullable", str(openshift.server.kubeconfig)
    monkeypatch.setenv("KUBECONFIG", kubeconfig)
    source = {"cluster": {"kubeconfig": kubeconfig}, "declared": str(case / "crd.yaml")}
    world.configure(streams=[STREAM | source])

    def scanned():
        return world.run("sync", "--format", "json").json["scanned"]

    # 1. The fault.
    openshift.arrive_at(OLD)
    openshift.install(case / "installplan-before.yaml", "install-faulty")
    assert scanned() == [OLD]
    bug = link_olm_bug(world, NGINX)
    assert (scanned(), reproduced(world, bug)) == ([], 1)

    # 2. Even the right plan proves nothing during the upgrade, or after it.
    openshift.apply(dumps.cluster_version(*openshift.reached, upgrading_to=NEW))
    openshift.install(case / "installplan-after.yaml", "install-early")
    run = world.run("sync")
    assert (run.status, f"not finished its move to {NEW}" in run.stderr) == (2, True)
    openshift.arrive_at(NEW)
    assert (scanned(), world.status(bug), reproduced(world, bug)) == ([NEW], "ON_QA", 2)

    # 3. The new OLM installs the operator.
    openshift.install(case / "installplan-after.yaml", "install-right")
    assert scanned() == [NEW]
    assert_verified(world, bug)
    assert (scanned(), reproduced(world, bug)) == ([], 0)

    # 4. What kubectl saves is the build that was read live.
    kinds = "clusterversion,crd,clusterserviceversion,installplan"
    saved = [
        openshift.kubectl(*words, "-o", "yaml") for words in (["get", kinds, "-A"], ["version"])
    ]
    (world.folder / "dump.yaml").write_text("---\n".join(saved))
    options = ("--declared", case / "crd.yaml", "--format", "json")
    live = world.run("check", "cluster:test", *options).json
    assert world.run("check", world.folder / "dump.yaml", *options).json == live


@pytest.mark.server
def test_pod_reads_a_new_server_with_its_service_account(tmp_path, monkeypatch):
    from kubernetes.config import incluster_config

    with apiserver_of("1.34", tmp_path) as server:
        openshift = OpenShift(server)
        openshift.apply(sample.AT_OLD)
        config = json.loads(server.kubeconfig.read_text())
        cluster, token = config["clusters"][0]["cluster"], tmp_path / "token"
        token.write_text(config["users"][0]["user"]["token"])
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster["server"].rpartition(":")[2])
        monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
        monkeypatch.setattr(
            incluster_config, "SERVICE_CERT_FILENAME", cluster["certificate-authority"]
        )
        source = LiveCluster(in_cluster=True)
        build = source.read(source.locate(OLD))
    assert (build.image.kubernetes.minor, len(build.files)) == (34, 4)
