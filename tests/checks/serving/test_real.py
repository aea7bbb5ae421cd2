"""Real API servers and kubectl confirm `serving`, and real CRDs get no false error."""

import json
import re
import tarfile
from contextlib import closing

import pytest

from crdtrack.schema.eras import newest_serving
from crdtrack.schema.reader import Found, find_crds
from tests.checks.compatibility.live import Client
from tests.checks.judging import judge, rules
from tests.checks.serving.building import (
    CERTIFICATE,
    CLASHES,
    NO_CLASHES,
    NOT_A_CERTIFICATE,
    PLACEHOLDER,
    converting,
    named,
    padded,
)
from tests.checks.serving.samples import SAMPLES
from tests.support.apiserver import apiserver_of, wait_for
from tests.support.crds import field, root, v1

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@pytest.fixture(scope="module", params=["1.34", "1.18"])
def minor(request):
    return request.param


@pytest.fixture(scope="module")
def server(minor, tmp_path_factory):
    with apiserver_of(minor, tmp_path_factory.mktemp("apiserver")) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with closing(Client(server)) as connected:
        yield connected


def becomes_established(client, document):
    assert client.request("POST", CRDS, document)[0] == 201

    def settled():
        held = json.loads(client.request("GET", f"{CRDS}/{document['metadata']['name']}")[1])
        conditions = held["status"].get("conditions") or ()
        return [c for c in conditions if c["type"] == "Established" and c["reason"] != "Installing"]

    return wait_for(settled, "the CRD's conditions")[0]["status"] == "True"


def applies(server, document, *options):
    arguments = "apply", "-f-", "--validate=false", *options
    return server.kubectl(*arguments, stdin=json.dumps(document)).returncode == 0


@pytest.mark.server
def test_the_server_refuses_the_values_of_each_error_and_takes_the_others(client, minor):
    widget = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}}
    admitted = [each for each in SAMPLES if judge("admission", each.crd, minor).outcome == "pass"]
    assert len(admitted) >= len(SAMPLES) - 1  # Older servers take no null in an enum.
    for sample in admitted:
        client.install(sample.crd)

    disputed = [
        (sample.name, value, fate)
        for sample in admitted
        for value in sample.values
        if (fate := client.fate(sample.crd, widget | {"spec": value})).startswith("rejected")
        != (judge("serving", sample.crd, minor).outcome == "fail")
    ]

    assert disputed == []


@pytest.mark.server
def test_the_second_crd_to_claim_a_name_is_not_established(client):
    established = []
    for number, (case, names) in enumerate((CLASHES | NO_CLASHES).items()):
        group = f"clash{number}.example.com"
        assert becomes_established(client, named("widgets", "Widget", group, shortNames=["wg"]))
        established += [case] * becomes_established(client, named(group=group, **names))

    assert established == list(NO_CLASHES)


@pytest.mark.server
def test_an_invalid_ca_bundle_keeps_newer_servers_from_establishing_the_crd(client, minor):
    for number, bundle in enumerate((None, CERTIFICATE, PLACEHOLDER, NOT_A_CERTIFICATE)):
        crd = converting(bundle, name=f"widgets.bundle{number}.example.com")
        warned = any("not established" in f.message for f in judge("serving", crd, minor).findings)
        assert becomes_established(client, crd) != warned


@pytest.mark.server
def test_the_limit_of_kubectl_apply_is_met_to_the_byte(server, minor):
    def crd(length):
        text = "<é\u2028\n" + "a" * length
        return padded(text, name="widgets.large.example.com", annotations={"a": "b&c"})

    (finding,) = judge("serving", crd(270_000), minor).findings
    size, limit = map(int, re.findall(r"\d{6}", finding.message))
    longest = 270_000 - (size - limit)

    assert judge("serving", crd(longest), minor).findings == ()
    assert not applies(server, crd(longest + 1))
    assert applies(server, crd(longest))


@pytest.mark.server
def test_server_side_apply_is_refused_where_the_check_warns(server, minor):
    twice = v1(root({"a": field(x_kubernetes_validations=[{"rule": "self != ''"}] * 2)}))
    plain = v1()
    finalized = plain | {"metadata": plain["metadata"] | {"finalizers": ["example.com/a"] * 2}}

    for crd in (finalized, plain, *[twice] * (minor == "1.34")):
        warned = "server-side-apply-refused" in rules(judge("serving", crd, minor).findings)
        assert applies(server, crd, "--server-side", "--dry-run=server") != warned


def test_no_real_crd_of_the_corpus_fails(shared):
    with tarfile.open(shared / "corpus" / "crds.tar.xz") as archive:
        real = (member for member in archive if re.search(r"\br-\w+\.yaml$", member.name))
        found = [each for member in real for each in find_crds(archive.extractfile(member).read())]
    crds = [each.crd for each in found if isinstance(each, Found)]

    outcomes = [judge("serving", c.document, str(newest_serving(c.api_version))) for c in crds]

    assert len(crds) > 800
    assert [each.errors for each in outcomes if each.outcome == "fail"] == []
