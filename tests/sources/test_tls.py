"""Every client trusts what Go's clients trust, and nothing else."""

import json
from contextlib import closing
from datetime import timedelta

import pytest

from crdtrack.cli.remote import Connection
from crdtrack.config.web import OidcConfig
from crdtrack.model.errors import Unreachable
from crdtrack.outbox.webhooks import send_webhook
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.clusters.connection import open_cluster
from crdtrack.sources.identity_provider import open_provider
from crdtrack.sources.transport import Transport, discard
from crdtrack.trackers.bugzilla.connection import Session
from tests.support.logins import write_chain
from tests.support.registry import LoopbackServer, Reply


class Server(LoopbackServer):
    def serve(self, request):
        return Reply(body=json.dumps({"gitVersion": "v1.30.0", "issuer": self.url}).encode())


def registry(url, ca_file, _):
    with closing(Transport("registry.invalid", RegistryAccess(ca_file=ca_file))) as transport:
        discard(transport.request("GET", url, {}))


def cluster(url, ca_file, folder):
    config = {
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "clusters": [{"name": "a", "cluster": {"server": url, "certificate-authority": ca_file}}],
    }
    (folder / "kubeconfig").write_text(json.dumps(config, default=str))
    with open_cluster("cluster:a", folder / "kubeconfig"):
        pass


def bugzilla(url, *_):
    with Session(30) as session:
        session.get(url)


def webhook(url, *_):
    send_webhook(url, [], "msg_1", {}, timedelta(seconds=30))


def identity_provider(url, *_):
    with open_provider(OidcConfig(issuer=url, client_id="crdtrack", roles={"qe": ["quality"]})):
        pass


def own_server(url, *_):
    with closing(Connection(url, "crdtrack_token")) as connection:
        connection.send("GET", "/", 30)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    return write_chain(tmp_path_factory.mktemp("chain"))


@pytest.mark.parametrize(
    "client", [registry, cluster, bugzilla, webhook, identity_provider, own_server]
)
def test_a_bare_root_or_an_intermediate_alone_is_enough(
    client, chain, certificate, tmp_path, monkeypatch
):
    root, intermediate, own = chain

    def connect(url, ca_file):
        if client not in (registry, cluster):
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(ca_file))
        client(url, ca_file, tmp_path)

    with Server(own) as server:
        connect(server.url, root)
        connect(server.url, intermediate)
        for url, ca_file in (
            (server.url, certificate[0]),
            (f"https://localhost:{server.port}", root),
        ):
            with pytest.raises((Unreachable, OSError), match=r"(?i)certificate|TLS"):
                connect(url, ca_file)
    assert len(server.requests) == 2
