"""`crdtrack check` beside a live kube-apiserver 1.18, on the CRDs of the real bugs."""

import json
import os
import re
from pathlib import Path

import pytest

from tests.support.apiserver import running_apiserver, wait_for

pytestmark = pytest.mark.server

BINARIES = os.environ.get("KUBE_1_18_BIN")
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
VIOLATION = re.compile(r"(spec\.\S+): (?:Required value|Invalid value|Forbidden)")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    if not BINARIES:
        pytest.skip("set KUBE_1_18_BIN to a folder with etcd, kube-apiserver and kubectl 1.18")
    folder = tmp_path_factory.mktemp("apiserver")
    with running_apiserver(Path(BINARIES).resolve(), folder, "--insecure-port=0") as running:
        yield running


def install(server, file, number):
    """Under a plural and group of its own, since several files define the same CRD."""
    parsed = server.kubectl("create", "-f", file, "--dry-run=client", "--validate=false", "-ojson")
    document = json.loads(parsed.stdout)
    plural, group = f"case{number}s", f"case{number}.example.com"
    document["metadata"] = {"name": f"{plural}.{group}"}
    document["spec"] |= {"group": group, "names": {"plural": plural, "kind": f"Case{number}"}}
    created = server.kubectl("create", "-f-", "--validate=false", stdin=json.dumps(document))
    assert created.returncode == 0, created.stderr
    return plural, group


def explanation(server, plural):
    def published():
        output = server.kubectl("explain", plural).stdout
        return output if "DESCRIPTION:" in output else None

    return wait_for(published, f"the OpenAPI of {plural}")


def violations(server, name):
    conditions = server.get(f"{CRDS}/{name}")["status"]["conditions"]
    messages = [c["message"] for c in conditions if c["type"] == "NonStructuralSchema"]
    return sorted(VIOLATION.findall("".join(messages)))


def test_every_case_gets_the_live_servers_answer(server, shared, results):
    cases = shared / "cases"
    files = sorted([*cases.glob("non-structural/*.yaml"), *cases.glob("empty-explain/*.yaml")])
    installed = {file: install(server, file, number) for number, file in enumerate(files)}
    # The condition is set at once; publishing takes longer, and so is waited for first.
    empty = {file: "<empty>" in explanation(server, names[0]) for file, names in installed.items()}
    theirs = {
        file: (violations(server, ".".join(names)), "fail" if empty[file] else "pass")
        for file, names in installed.items()
    }

    ours = {}
    for file in files:
        checks = "--check=structural", "--check=explain"
        structural, explain = results(file, "--kubernetes", "1.18", *checks)
        ours[file] = (
            sorted(finding["field"] for finding in structural["findings"]),
            explain["outcome"],
        )
    assert len(files) == 6
    assert ours == theirs
