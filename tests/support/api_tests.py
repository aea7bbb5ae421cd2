"""OpenShift's API tests, run by crdtrack and, with a runner of its own, on a real server."""

import json
import os
import secrets
import tarfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import requests
import yaml

from crdtrack.checks.expect import collect_expectations
from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.model.results import Outcome
from crdtrack.offline.check import check_targets
from crdtrack.offline.request import Request, files_in
from crdtrack.schema.documents import parse_documents
from crdtrack.schema.edits import patched

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io"}
_OWN_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_PATIENCE_SECONDS = 60


class Run(NamedTuple):
    """One test on one variant of its CRD."""

    file: str
    check: str
    outcome: Outcome
    findings: tuple
    entry: dict


def minors_at_hand(*always, also):
    """CI has servers only of the first ones, and may skip nothing."""
    return [*always, *(each for each in also if f"KUBE_{each.replace('.', '_')}_BIN" in os.environ)]


def unpack_api(shared, folder):
    with tarfile.open(shared / "api-tests" / "openshift-api.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "api"


def api_folders(api):
    """Each GROUP/VERSION that has suites where OpenShift's runner looks for them."""
    return sorted({path.parents[2] for path in api.glob("*/*/tests/*/*.yaml")})


def run_offline(folder, kubernetes, suites=None):
    suites = str(suites or folder / "tests")
    entries = {
        check.name: test.entry
        for suite in collect_expectations([files_in(suites)])
        for check, test in zip(suite.test_checks, suite.tests.values(), strict=True)
    }
    request = Request(
        [str(folder / "zz_generated.crd-manifests")],
        checks=["expect"],
        expect=[suites],
        kubernetes=KubernetesVersion.parse(kubernetes),
    )
    return [
        Run(each.file, each.check, each.outcome, each.judgement.findings, entries[each.check])
        for each in check_targets(request, lambda note: None)
        if each.check in entries  # A suite that leaves tests out has a result of its own too.
    ]


def run_live(server, runs):
    """For each run that is no skip: whether it passes, and the server's last refusal."""
    by_file = defaultdict(list)
    for run in runs:
        if run.outcome is not Outcome.SKIP:
            by_file[run.file].append(run)
    with LiveServer(server) as live:
        for file, own in by_file.items():
            crd = yaml.load(Path(file).read_bytes(), yaml.CSafeLoader)
            refusal = live.install(crd)
            for run in own:
                yield run, *((False, refusal) if refusal else live.run(crd, run.entry))
            live.uninstall(crd)


class Refused(Exception):
    pass


class LiveServer(requests.Session):
    def __init__(self, server):
        super().__init__()
        config = json.loads(server.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        self.url, self.verify = cluster["server"], cluster["certificate-authority"]
        self.headers["Authorization"] = f"Bearer {config['users'][0]['user']['token']}"
        self.trust_env = False

    def call(self, method, path, body=None, **options):
        reply = self.request(method, self.url + path, json=body, timeout=60, **options)
        if not reply.ok:
            raise Refused(reply.json()["message"] if reply.text.startswith("{") else reply.text)
        return reply.json()

    def install(self, crd):
        """Returns the server's refusal, if any."""
        try:
            self._mark_and_wait(crd, lambda body: self.call("POST", _CRDS, body))
        except Refused as refusal:
            return str(refusal)
        # The server holds each creation for two seconds while a CRD is new.
        path = f"{_CRDS}/{crd['metadata']['name']}/status"
        old = {"op": "replace", "value": "2020-01-01T00:00:00Z"}
        patch = [old | {"path": f"/status/conditions/{n}/lastTransitionTime"} for n in (0, 1)]
        self.call("PATCH", path, patch, headers={"Content-Type": "application/json-patch+json"})
        return None

    def change(self, crd):
        path = f"{_CRDS}/{crd['metadata']['name']}"
        headers = {"Content-Type": "application/json-patch+json"}

        def send(body):
            patch = [{"op": "replace", "path": "/spec/versions", "value": body["spec"]["versions"]}]
            self.call("PATCH", path, patch, headers=headers)

        self._mark_and_wait(crd, send)

    def uninstall(self, crd):
        path = f"{self.url}{_CRDS}/{crd['metadata']['name']}"
        self.delete(path, timeout=60)
        _until(lambda: self.get(path, timeout=60).status_code == 404)

    def run(self, crd, entry):
        """Whether the test passes, and the last refusal."""
        objects = {key: _object(entry.get(key)) for key in ("initial", "updated", "expected")}
        path = self.collection(crd, objects["initial"]["apiVersion"].partition("/")[2])
        key, name = "expectedError", None
        try:
            if "updated" not in entry:
                name = self.call("POST", path, objects["initial"])["metadata"]["name"]
            else:
                key = None
                name = self._store(crd, path, objects["initial"], entry.get("initialCRDPatches"))
                key = "expectedError"
                stored = self.put_over(f"{path}/{name}", objects["updated"])
                if not entry.get(key) and "status" in objects["updated"]:
                    key = "expectedStatusError"
                    status = {"status": objects["updated"]["status"]}
                    self.call("PUT", f"{path}/{name}/status", stored | status)
            stored = self.call("GET", f"{path}/{name}")
            return not entry.get(key) and _content(stored) == _content(objects["expected"]), ""
        except Refused as refusal:
            return bool(entry.get(key)) and entry[key] in str(refusal), str(refusal)
        finally:
            if name or key is None:
                self.call("DELETE", path)

    def put_over(self, path, obj):
        stored = self.call("GET", path)["metadata"]
        kept = {key: stored[key] for key in ("name", "resourceVersion")}
        return self.call("PUT", path, obj | {"metadata": obj.get("metadata", {}) | kept})

    def collection(self, crd, version):
        spec = crd["spec"]
        namespace = "/namespaces/default" if spec["scope"] == "Namespaced" else ""
        return f"/apis/{spec['group']}/{version}{namespace}/{spec['names']['plural']}"

    def _store(self, crd, path, obj, patches):
        try:
            if patches:
                self.change(patched(crd, patches))
            stored = self.call("POST", path, obj)
            name = stored["metadata"]["name"]
            if "status" in obj:
                self.call("PUT", f"{path}/{name}/status", stored | {"status": obj["status"]})
            return name
        finally:
            if patches:
                self.change(crd)

    def _mark_and_wait(self, crd, send):
        """A new printer column shows when the server has begun to use this CRD."""
        column = {"name": secrets.token_hex(8), "type": "string", "jsonPath": ".kind"}
        versions = [
            each | {"served": True, "additionalPrinterColumns": [column]}
            for each in crd["spec"]["versions"]
        ]
        send(crd | {"spec": crd["spec"] | {"versions": versions}})
        url = self.url + self.collection(crd, versions[0]["name"])
        _until(lambda: column["name"] in self.get(url, headers=_TABLE, timeout=60).text)


def _until(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the API server does not catch up")
        time.sleep(0.01)


def _object(text):
    obj = parse_documents(text)[0].value if text else {}
    added = {"generateName": "test-", "namespace": "default"}
    return obj | {"metadata": (obj.get("metadata") or {}) | added}


def _content(obj):
    own = {key: value for key, value in obj["metadata"].items() if key in _OWN_METADATA}
    return json.dumps(obj | {"metadata": own}, sort_keys=True)
