"""Objects, `fidelity` and `crdtrack explain` beside a live kube-apiserver and its kubectl."""

import json

import pytest
from click.testing import CliRunner

from crdtrack.cli.main import main
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Crd
from crdtrack.schema.objects.admit import admit
from tests.support.apiserver import apiserver_of, wait_for
from tests.support.crds import as_yaml, field, root, v1, v1beta1
from tests.support.objects import VALUES, widget

pytestmark = pytest.mark.server

FIELDS = {f"f{number}": schema for number, (schema, *_) in enumerate(VALUES)}
FIELDS["defaulted"] = field(default="a", description="Some words:\n\n- and more words " * 9)
DECLARED = v1(root(FIELDS))


@pytest.fixture(scope="module", params=["1.18", "1.34"])
def server(request, tmp_path_factory):
    with apiserver_of(request.param, tmp_path_factory.mktemp("apiserver")) as running:
        assert create(running, DECLARED).returncode == 0
        wait_for(lambda: "f0" in running.kubectl("explain", "widgets.spec").stdout, "the schema")
        yield running


@pytest.fixture
def kubernetes(server):
    return server.get("/version")["gitVersion"].partition("-")[0]


def create(server, document):
    arguments = "create", "-f-", "--validate=false", "-ojson"
    return server.kubectl(*arguments, stdin=json.dumps(document))


def test_objects_are_refused_and_stored_as_the_server_does(server, kubernetes):
    specs = [
        {f"f{number}": value, "unknown": 1}
        for number, (_, valid, invalid, _) in enumerate(VALUES)
        for value in (*valid, *invalid)
    ]
    specs += [{"f0": None}, {"defaulted": None}]
    objects = {f"o{n}": widget(spec, metadata={"name": f"o{n}"}) for n, spec in enumerate(specs)}
    create(server, {"apiVersion": "v1", "kind": "List", "items": list(objects.values())})
    stored = server.get("/apis/example.com/v1/widgets")["items"]

    version = KubernetesVersion.parse(kubernetes)
    ours = {name: admit(Crd(DECLARED), sent, version) for name, sent in objects.items()}
    assert {name: each.stored["spec"] for name, each in ours.items() if not each.errors} == {
        each["metadata"]["name"]: each["spec"] for each in stored
    }


def test_a_dump_is_faithful_to_what_was_created(server, kubernetes, results, tmp_path):
    declared = [DECLARED]
    if kubernetes.startswith("v1.18"):
        column = {"name": "A", "type": "string", "JSONPath": ".spec.a", "priority": 0}
        schema = root({"a": field(nullable=False, required=[], readOnly=True)})
        declared.append(v1beta1(schema, name="olds.example.com", additionalPrinterColumns=[column]))
        assert create(server, declared[-1]).returncode == 0
    original, dump = tmp_path / "declared.yaml", tmp_path / "dump.yaml"
    original.write_bytes(as_yaml(*declared))
    dump.write_text(server.kubectl("get", "crd", "-oyaml").stdout)
    found = results(dump, "--declared", original, "--check", "fidelity")
    assert [(each["outcome"], each["findings"]) for each in found] == [("pass", [])] * len(declared)


@pytest.mark.parametrize("arguments", [["widgets.spec"], ["widgets.spec.f3"], ["widgets.spec.f8"]])
def test_the_text_is_that_of_kubectl(server, kubernetes, arguments):
    command = ["explain", *arguments, "--in", "-", "--kubernetes", kubernetes]
    ours = CliRunner().invoke(main, command, input=as_yaml(DECLARED)).stdout
    assert ours == server.kubectl("explain", *arguments).stdout
