"""Writes of objects under generated rules, offline and on a real server.

    python -m tests.cel.differential_writes 1.34 100 SEED

tries 100 CRDs, and prints each disagreement and the totals so far. It needs KUBE_1_34_BIN.
"""

import copy
import json
import sys
import tempfile
from bisect import bisect_left
from collections import Counter
from pathlib import Path

import requests

from crdtrack.model.kubernetes import KubernetesVersion
from crdtrack.schema.crd import Crd
from crdtrack.schema.decoding import decode
from crdtrack.schema.objects.admit import Resource
from crdtrack.schema.objects.rules import broken_rules
from tests.cel.generating import RULES, nodes
from tests.cel.generating_writes import WriteGenerator
from tests.support.api_tests import LiveServer, Refused
from tests.support.apiserver import apiserver_of
from tests.support.crds import v1, version

_SCHEMAS_IN_A_CRD = 12
_OBJECTS_OF_A_SCHEMA = 2
_DRY_RUN_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?dryRun=All"
_RETRIES = 25
_ROOT_RULES = [
    "self.metadata.name.size() < 9",
    "self.kind == 'Widget' && has(self.metadata.generateName) == false",
    "self.metadata.name == oldSelf.metadata.name && has(self.status) == has(oldSelf.status)",
    "!self.metadata.name.endsWith('7')",
]
_BURN = "a" * 99_000
_BURNING = f"self.burn.contains('{_BURN[:1000]}') && self.fine.startsWith('')"
"""It costs a little less than one rule may, and 1 more for every ten characters of `fine`."""


class Comparison:
    """A CRD holds many small schemas. An object fills one, so few rules decide its verdict."""

    def __init__(self, server, seed):
        self.totals = Counter()
        self._live = LiveServer(server)
        self._kubernetes = KubernetesVersion.parse(self._version())
        self._generator = WriteGenerator(seed, self._kubernetes)

    def _version(self):
        return self._live.call("GET", "/version")["gitVersion"]

    def try_crd(self):
        """Returns the disagreements."""
        generator, name = self._generator, f"widgets.g{self.totals['crds']}.example.com"
        self.totals["crds"] += 1
        self._disagreements = []
        parts = {f"f{at}": generator.ruled_object() for at in range(_SCHEMAS_IN_A_CRD)}
        costly = {f"c{at}": self._costly() for at in range(2)}
        schema = _root(parts, costly)
        schema[RULES] = [{"rule": generator.random.choice(_ROOT_RULES)}]
        crd, lax = _crd(name, schema), _crd(name, _without_rules(schema))
        # Objects are stored before the rules come, so that there are errors to ratchet.
        assert self._live.install(lax) is None
        self._path, self._resource = (
            self._live.collection(crd, "v1"),
            _resource(crd, self._kubernetes),
        )
        stored = [
            (key, part, self._stored(f"o{at}-{key}", key, part))
            for key, part in parts.items()
            for at in range(_OBJECTS_OF_A_SCHEMA)
        ]
        try:
            self._live.change(crd)
        except (Refused, requests.ConnectionError):
            self.totals["crds refused"] += 1
            self._disagreements += filter(None, map(self._refusal, (parts | costly).values()))
        else:
            for key, part, old in stored:
                self._try_writes(key, part, old)
            for key, part in costly.items():
                self._try_cost(key, part)
        self._live.uninstall(crd)
        return self._disagreements

    def _refusal(self, part):
        """Of a schema that `admission` passed. A crash in the server closes the connection."""
        crd = v1({"type": "object", "properties": {"spec": part}})
        try:
            self._live.call("POST", _DRY_RUN_CRD, crd)
        except (Refused, requests.ConnectionError) as refusal:
            return {"refused": str(refusal), "part": part}
        return None

    def _object(self, name, **content):
        kind = {"apiVersion": self._resource.api_version, "kind": "Widget"}
        return kind | {"metadata": {"name": name, "namespace": "default"}} | content

    def _stored(self, name, key, part):
        value = self._generator.value(part)
        if self._generator.chance(0.7):
            return self._live.call("POST", self._path, self._object(name, spec={key: value}))
        created = self._live.call("POST", self._path, self._object(name))
        return self._live.call(
            "PUT", f"{self._path}/{name}/status", created | {"status": {key: value}}
        )

    def _try_writes(self, key, part, old):
        generator, resource = self._generator, self._resource
        new = self._object("new", spec={key: generator.value(part)})
        self._compare("create", part, None, new, resource.create(new), "")
        name = old["metadata"]["name"]
        for _ in range(2):
            if "status" in old:
                new = old | {"status": {key: generator.changed(old["status"][key], part)}}
                ours = resource.update_status(old, new)
                self._compare("status", part, old, new, ours, f"/{name}/status")
            else:
                new = old | {"spec": {key: generator.changed(old["spec"][key], part)}}
                self._compare("update", part, old, new, resource.update(old, new), f"/{name}")

    def _costly(self):
        """One rule, after a search that takes most of what it may cost."""
        while True:
            schema = self._generator.ruled_object(rules=1)
            rule = schema[RULES][0]["rule"]
            schema[RULES] = [{"rule": f"{_BURNING} && ({rule}\n)", "message": "no"}]
            schema["properties"] |= {
                "burn": {"type": "string", "maxLength": len(_BURN)},
                "fine": {"type": "string", "maxLength": 200_000},
            }
            if "oldSelf" not in rule and self._generator.is_accepted(schema):
                return schema

    def _try_cost(self, key, part):
        """Two objects on either side of the limit: a cost that is off by 1 shows in one of them."""
        value, root = self._generator.value(part), {"type": "object", "properties": {key: part}}

        def costing(more):
            return {key: value | {"burn": _BURN, "fine": "a" * 10 * more}}

        def is_over(more):
            broken = broken_rules(costing(more), root, self._kubernetes)
            return any("cost limit" in each.server for each in broken)

        edge = bisect_left(range(20_000), True, key=is_over)
        for more in (max(edge - 1, 0), edge):
            new = self._object("new", spec=costing(more))
            self._compare("cost", part, None, new, self._resource.create(new), "")

    def _compare(self, write, part, old, new, ours, suffix):
        said = {text for error in ours.errors for text in error.server}
        # Go walks a map in a random order, so the server itself may have several answers.
        answers = []
        while len(answers) < _RETRIES and said not in answers:
            answers.append(self._errors("PUT" if old else "POST", suffix, new))
        same_verdict = not ours.undecided and bool(said) in map(bool, answers)
        self.totals.update(
            {
                "writes": 1,
                write: 1,
                "refused": bool(answers[0]),
                "same verdict": same_verdict,
                "same messages": said in answers,
                "server varies": any(answer != answers[0] for answer in answers),
            }
        )
        if not (same_verdict and said in answers):
            self._disagreements.append(
                {
                    "write": write,
                    "same verdict": same_verdict,
                    "schema": part,
                    "old": old,
                    "new": new,
                }
                | {"ours": sorted(said - answers[0]), "theirs": sorted(answers[0] - said)}
            )

    def _errors(self, method, suffix, obj):
        url = f"{self._live.url}{self._path}{suffix}?dryRun=All"
        reply = self._live.request(method, url, json=obj, timeout=60)
        if reply.ok:
            return set()
        causes = reply.json().get("details", {}).get("causes") or [{"message": reply.text}]
        said = {f"{each.get('field', '<nil>')}: {each['message']}" for each in causes}
        return {text for text in said if "rules were not checked" not in text}


def _root(parts, costly):
    spec, status = ({"type": "object", "properties": each} for each in (parts | costly, parts))
    return {"type": "object", "properties": {"spec": spec, "status": status}}


def _without_rules(schema):
    schema = copy.deepcopy(schema)
    for node in nodes(schema):
        node.pop(RULES, None)
    return schema


def _crd(name, schema):
    served = version("v1", schema, storage=True) | {"subresources": {"status": {}}}
    return v1(name=name, versions=[served])


def _resource(document, kubernetes):
    crd = decode(Crd(document), kubernetes)
    return Resource(crd, crd.versions[0], kubernetes)


def main(minor, count, seed):
    with tempfile.TemporaryDirectory() as folder, apiserver_of(minor, Path(folder)) as server:
        comparison = Comparison(server, int(seed))
        for _ in range(int(count)):
            for line in (*comparison.try_crd(), comparison.totals):
                print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
