"""Giving witnesses to a real API server."""

import json
from copy import deepcopy
from http.client import HTTPSConnection
from ssl import create_default_context
from typing import NamedTuple
from urllib.parse import urlsplit

from crdtrack.schema.crd import Crd, to_v1
from tests.checks.compatibility.comparing import holds
from tests.support.apiserver import wait_for


class Claim(NamedTuple):
    """That the old CRD takes an object whole, and the new one does not."""

    name: str
    old: dict
    new: dict
    witness: dict


class Client:
    """One connection: starting kubectl for each of a thousand requests would take minutes."""

    def __init__(self, server):
        config = json.loads(server.kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        trusted = create_default_context(cafile=cluster["certificate-authority"])
        address = urlsplit(cluster["server"]).netloc
        self._connection = HTTPSConnection(address, timeout=40, context=trusted)
        self._headers = {
            "Authorization": f"Bearer {config['users'][0]['user']['token']}",
            "Content-Type": "application/json",
        }
        self._groups = {}

    def close(self):
        self._connection.close()

    def request(self, method, path, body=None):
        self._connection.request(method, path, body and json.dumps(body), self._headers)
        reply = self._connection.getresponse()
        return reply.status, reply.read().decode()

    def install(self, document):
        """Under a group of its own, so that both sides of every pair can be there at once."""
        key = json.dumps(document)
        if key not in self._groups:
            copy, group = deepcopy(document), f"side{len(self._groups)}.example.com"
            copy["spec"]["group"] = group
            copy["metadata"] = {"name": f"{copy['spec']['names']['plural']}.{group}"}
            path = f"/apis/{copy['apiVersion']}/customresourcedefinitions"
            status, reply = self.request("POST", path, copy)
            assert status == 201, reply
            self._groups[key] = group, f"{path}/{copy['metadata']['name']}"
        return self._groups[key]

    def fate(self, document, obj, over=None):
        """`whole`, `pruned`, `not served`, or why the server rejects the object or the update."""
        group, crd_path = self.install(document)
        wait_for(lambda: self._is_established(crd_path), f"{crd_path} to be established")
        spec, version = to_v1(Crd(document)).document["spec"], obj["apiVersion"].split("/")[1]
        namespace = "/namespaces/default" if spec["scope"] == "Namespaced" else ""
        path = f"/apis/{group}/{version}{namespace}/{spec['names']['plural']}"
        sent = obj | {"apiVersion": f"{group}/{version}"}
        own_path = f"{path}/{obj['metadata']['name']}"
        status, reply = self.request("POST", path, sent | {"spec": over["spec"]} if over else sent)
        if over:
            assert status == 201, reply
            sent["metadata"] = json.loads(reply)["metadata"]
            status, reply = self.request("PUT", own_path, sent)
            sent["metadata"] = obj["metadata"]
        if over or status == 201:
            self.request("DELETE", own_path)
        if status >= 400:
            return "not served" if status == 404 else f"rejected: {json.loads(reply)['message']}"
        return "whole" if holds(json.loads(reply), sent) else "pruned"

    def fates(self, claims):
        """For each claim, what the old and the new CRD make of its witness."""
        for claim in claims:
            self.install(claim.old)
            self.install(claim.new)
        return [(self.fate(c.old, c.witness), self.fate(c.new, c.witness)) for c in claims]

    def _is_established(self, path):
        conditions = json.loads(self.request("GET", path)[1])["status"].get("conditions") or ()
        return any((c["type"], c["status"]) == ("Established", "True") for c in conditions)
