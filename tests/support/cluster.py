"""A small API server for reading, and a sample operator for it to hold."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from crdtrack.demo import dumps
from tests.support.crds import field, root, v1

TOKEN = "not-a-real-token"
OLD, NEW = "4.3.1", "4.3.2"
DECLARED = v1(root({"size": field("integer", nullable=True)}))
MANGLED = v1(root({"size": field("integer")}))


def day(number, hour=12, minute=0):
    return datetime(2020, 5, number, hour, minute, tzinfo=UTC)


AT_OLD = dumps.cluster_version((OLD, day(1)))
UPGRADING = dumps.cluster_version((OLD, day(1)), upgrading_to=NEW)
AT_NEW = dumps.cluster_version((OLD, day(1)), (NEW, day(10)))


def operator(crd, when, version="1.0.0"):
    """The CSV, InstallPlan and CRD that installing it leaves, in that order."""
    csv = dumps.csv("widget-operator", version, crd)
    return [csv, dumps.install_plan(csv, [crd], when), dumps.installed(crd, when)]


class FakeCluster(ThreadingHTTPServer):
    """`faults` maps a part of a request's path to a status, to raw bytes, or to a function."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.kubernetes = "v1.16.2"
        self.objects = []
        self.faults = {}
        self.requests = []

    def write_kubeconfig(self, path, token=TOKEN):
        address = f"http://127.0.0.1:{self.server_port}"
        config = {
            "clusters": [{"name": "lab", "cluster": {"server": address}}],
            "users": [{"name": "me", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "me"}}],
            "current-context": "lab",
        }
        path.write_text(json.dumps(config))
        return path

    def reply(self, target):
        self.requests.append(target)
        for part, fault in self.faults.items():
            if part in target and (answer := fault() if callable(fault) else fault):
                return (answer, {}) if isinstance(answer, int) else (200, answer)
        url = urlsplit(target)
        if url.path == "/version":
            return 200, {"gitVersion": self.kubernetes}
        found = [each for each in self.objects if _path_of(each) == url.path]
        if not found or "/configmaps/" in url.path:
            return (200, found[0]) if found else (404, {})
        query = dict(parse_qsl(url.query))
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        # A real server leaves the kind out of the items of its own types.
        items = [{k: v for k, v in each.items() if k != "kind"} for each in found[start:end]]
        return 200, {"items": items, "metadata": {"continue": str(end) * (end < len(found))}}


def _path_of(value):
    if value["kind"] == "ConfigMap":
        return "/api/v1/namespaces/{namespace}/configmaps/{name}".format(**value["metadata"])
    return f"/apis/{value['apiVersion']}/{value['kind'].lower()}s"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        is_known = self.headers.get("Authorization", "").lower() == f"bearer {TOKEN}"
        status, body = self.server.reply(self.path) if is_known else (401, {})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


@contextmanager
def fake_cluster():
    with FakeCluster() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
