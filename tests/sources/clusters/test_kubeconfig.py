"""A kubeconfig means to crdtrack what it means to kubectl."""

import json
import os
import ssl
import subprocess
from contextlib import nullcontext

import pytest

from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.sources.clusters.connection import open_cluster
from tests.support.apiserver import apiserver_of
from tests.support.logins import write_program
from tests.support.registry import LoopbackServer, Reply

EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never"}


class Server(LoopbackServer):
    token = None

    def require_client_certificate(self, ca_file):
        context = self._server.socket.context
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(ca_file)

    def serve(self, request):
        if request.method == "CONNECT":
            return Reply(tunnel=int(request.path.rpartition(":")[2]))
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return Reply(401)
        return Reply(body=b'{"gitVersion": "v1.30.0"}')


@pytest.fixture
def lab():
    with Server() as server:
        yield server


@pytest.fixture
def use(tmp_path, monkeypatch):
    """Lists the files in KUBECONFIG, each in a folder of its own. None is a missing file."""

    def use(*contents):
        paths = [tmp_path / str(number) / "config" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.parent.mkdir(exist_ok=True)
            if content is not None:
                path.write_text(content if isinstance(content, str) else json.dumps(content))
        monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, paths)))
        return [path.parent for path in paths]

    return use


def config(name, url, user=None, **cluster):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": url, **cluster}}],
        "users": [{"name": name, "user": user or {"token": name}}],
    }


def connect(target="cluster:"):
    with open_cluster(target):
        pass


def logins(server):
    return [request.headers.get("Authorization") for request in server.requests]


@pytest.mark.parametrize("before", [None, "", "# nothing\n", {"current-context": ""}, "users:\n"])
def test_the_first_current_context_wins(use, lab, before):
    with Server() as prod:
        use(before, config("lab", lab.url), config("prod", prod.url))
        connect()
        assert (logins(lab), logins(prod)) == (["Bearer lab"], [])
        connect("cluster:prod")
        assert logins(prod) == ["Bearer prod"]


def test_the_first_entry_of_a_name_wins_whole(use, lab):
    later = config("lab", f"{lab.url}/later", {"token": "later", "as": "admin"})
    use(config("lab", lab.url), later)
    connect()
    (request,) = lab.requests
    assert (request.path, logins(lab)) == ("/version", ["Bearer lab"])
    assert "Impersonate-User" not in request.headers


@pytest.mark.parametrize("beside", [{}, {"token": "stale"}])
def test_a_token_file_is_found_beside_its_kubeconfig_and_trimmed(use, lab, beside):
    whole = config("lab", lab.url, {"tokenFile": "token", **beside})
    _, folder = use(whole | {"users": None}, {"users": whole["users"]})
    (folder / "token").write_text("fresh\r\n")
    connect()
    assert logins(lab) == ["Bearer fresh"]


def test_a_token_that_expires_during_a_read_is_fetched_again(use, lab):
    (folder,) = use(config("lab", lab.url, {"tokenFile": "token"}))
    (folder / "token").write_text("first")
    with open_cluster("cluster:") as cluster:
        lab.token = "second"
        (folder / "token").write_text("second")
        assert cluster.get("/version").status == 200
        lab.token = "third"
        with pytest.raises(Refused, match="does not accept your credentials"):
            cluster.get("/version")


def test_an_exec_plugin_gets_its_arguments_and_gives_the_token(use, lab):
    plugin = EXEC | {"command": "./login", "args": ["a"], "env": [{"name": "B", "value": "b"}]}
    (folder,) = use(config("lab", lab.url, {"exec": plugin | {"provideClusterInfo": True}}))
    write_program(
        folder / "login",
        """
        server = json.loads(os.environ["KUBERNETES_EXEC_INFO"])["spec"]["cluster"]["server"]
        print(json.dumps({"status": {"token": sys.argv[1] + os.environ["B"] + server}}))
        """,
    )
    connect()
    assert logins(lab) == [f"Bearer ab{lab.url}"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("sys.exit('the session is over')", "failed with status 1"),
        ("print('hunter2')", "printed neither a token nor a certificate$"),
    ],
)
def test_a_failing_plugin_is_named_and_nothing_is_tried_without_it(use, lab, source, message):
    (folder,) = use(config("lab", lab.url, {"exec": EXEC | {"command": "./login"}}))
    write_program(folder / "login", source)
    with pytest.raises(Refused, match=f"the exec plugin .*login .* {message}"):
        connect()
    assert lab.requests == []


@pytest.mark.parametrize(
    ("user", "cluster", "message"),
    [
        (
            {"exec": EXEC | {"command": "absent-login", "installHint": "Ask\nIT"}},
            {},
            "the exec plugin absent-login .* is not installed: Ask IT",
        ),
        ({"tokenFile": "gone"}, {}, "the tokenFile .*gone .* is unreadable"),
        (None, {"proxy-url": "socks5://me:hunter2@127.0.0.1:1"}, "through a socks5 proxy"),
        (None, {"certificate-authority": "gone"}, "certificate-authority .*gone, which does not"),
        (None, {"certificate-authority": "config"}, "not readable PEM"),
    ],
)
def test_what_is_unusable_is_named(use, lab, user, cluster, message):
    use(config("lab", f"https://{lab.host}", user, **cluster))
    with pytest.raises(BadInput, match=message) as raised:
        connect()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        ("token: [hunter2", "is not valid YAML at line"),
        ("hunter2", "is not a kubeconfig"),
        ({"users": {"token": "hunter2"}}, "has a malformed list of users"),
        ({"clusters": [{"name": "a"}, {"name": "a"}]}, "has two clusters of one name"),
    ],
)
def test_a_broken_file_is_named_and_the_next_does_not_take_its_place(use, lab, broken, message):
    use(broken, config("prod", lab.url))
    with pytest.raises(BadInput, match=f"0/config {message}") as raised:
        connect()
    assert "hunter2" not in str(raised.value)


def test_a_proxy_gets_its_own_login(use, certificate):
    with Server(certificate) as lab, Server() as proxy:
        settings = {
            "proxy-url": f"http://me:p%40ss@{proxy.host}",
            "certificate-authority": str(certificate[0]),
        }
        use(config("lab", lab.url, **settings))
        connect()
    assert [r.headers["proxy-authorization"] for r in proxy.requests] == ["Basic bWU6cEBzcw=="]
    assert (logins(proxy), logins(lab)) == ([None], ["Bearer lab"])


def test_no_token_leaves_the_machine_unencrypted(use):
    with Server() as proxy:
        use(config("lab", "http://lab.invalid", **{"proxy-url": proxy.url}))
        connect()
    assert logins(proxy) == [None]


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize("skips", [True, False])
def test_verification_is_skipped_only_if_the_kubeconfig_says_so(use, certificate, skips):
    with Server(certificate) as lab:
        use(config("lab", lab.url, **{"insecure-skip-tls-verify": skips}))
        with nullcontext() if skips else pytest.raises(Unreachable, match="TLS failed"):
            connect()
    assert len(lab.requests) == skips


@pytest.mark.server
def test_a_real_server_takes_us_for_whom_it_takes_kubectl(use, tmp_path):
    with apiserver_of("1.34", tmp_path) as server:
        real = json.loads(server.kubeconfig.read_text())
        (tmp_path / "token").write_text(real["users"][0]["user"]["token"] + "\n")
        user = {"token": "stale", "tokenFile": "../token", "as": "qe", "as-groups": ["a", "b"]}
        first = real | {"users": [{"name": "test", "user": user}]}
        use("", first, real, config("prod", "https://127.0.0.1:1"))
        command = [server.binaries / "kubectl", "auth", "whoami", "-o", "json"]
        theirs = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        with open_cluster("cluster:") as cluster:
            path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
            ours = cluster._request("POST", path, b"{}").body
    assert ours["status"] == theirs["status"]
    assert ours["status"]["userInfo"]["username"] == "qe"


@pytest.mark.parametrize("given_by", ["file", "plugin"])
def test_a_client_certificate_is_presented(use, certificate, given_by):
    cert, key = map(str, certificate)
    user = {"client-certificate": cert, "client-key": key}
    plugin = {"exec": EXEC | {"command": "./login"}}
    trust = {"certificate-authority": cert, "tls-server-name": "registry.invalid"}
    with Server(certificate) as lab:
        lab.require_client_certificate(cert)
        url = f"https://localhost:{lab.port}"
        use(config("lab", url, **trust))
        with pytest.raises(Unreachable):
            connect()

        (folder,) = use(config("lab", url, user if given_by == "file" else plugin, **trust))
        pems = [each.read_text() for each in certificate]
        status = dict(zip(("clientCertificateData", "clientKeyData"), pems, strict=True))
        write_program(folder / "login", f"print({json.dumps({'status': status})!r})")
        connect()
    assert logins(lab) == [None]
