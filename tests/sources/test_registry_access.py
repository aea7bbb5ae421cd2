"""Logins, TLS, and where credentials may go."""

import base64
import json
import os
import traceback
from contextlib import closing

import pytest

from crdtrack.model.errors import Unreachable
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.repositories import open_registry
from crdtrack.sources.targets import read_target
from tests.sources.samples import WHOLE, contents
from tests.support.registry import FakeRegistry, Reply

pytestmark = pytest.mark.usefixtures("digest")

LOGIN = "qe:s3cret:word"


def pull(registry, **access):
    return contents(read_target(f"{registry.repository}:4.20.0", RegistryAccess(**access)))


def authorizations(registry):
    return {request.headers.get("Authorization") for request in registry.requests} - {None}


@pytest.mark.parametrize("scheme", ["basic", "bearer"])
def test_a_pull_secret_logs_in(registry, pull_secret, scheme):
    registry.login = (scheme, LOGIN)
    assert pull(registry, auth_file=pull_secret({registry.host: LOGIN})) == WHOLE


def test_an_anonymous_token_is_reused_until_it_expires(registry, repository, digest):
    registry.login = ("bearer", None)
    repository.read(digest)
    registry.expire_tokens()
    assert repository.tags() == ["4.20.0"]
    asked = [request.path for request in registry.requests if request.path.startswith("/token")]
    assert asked == ["/token?service=fake&scope=repository%3Aocp%2Frelease%3Apull"] * 2


def test_a_token_may_be_called_access_token(registry):
    registry.login = ("bearer", None)
    reply = Reply(body=b'{"access_token": "token-0"}')
    registry.intercept = lambda request: reply if request.path.startswith("/token") else None
    assert pull(registry) == WHOLE


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("{}/ocp/release", ["{}/ocp", "{}"]),
        ("{}/ocp", ["{}", "{}/ocp/rel"]),
        ("{}", ["https://{}/v1/", "{}/other"]),
        ("https://{}/v1/", ["127.0.0.1", "https://{}0"]),
    ],
)
def test_the_most_specific_key_of_a_pull_secret_is_used(registry, pull_secret, right, wrong):
    registry.login = ("basic", LOGIN)
    logins = {**dict.fromkeys(wrong, "other:login"), right: LOGIN}
    secret = pull_secret({key.format(registry.host): login for key, login in logins.items()})
    assert pull(registry, auth_file=secret) == WHOLE


@pytest.mark.parametrize("scheme", ["basic", "bearer"])
def test_a_refused_login_names_the_file_and_a_mended_one_is_picked_up(
    registry, pull_secret, scheme
):
    registry.login = (scheme, LOGIN)
    secret = pull_secret({registry.host: "qe:hunter2"})
    with closing(open_registry(registry.repository, RegistryAccess(secret))) as repository:
        with pytest.raises(Unreachable, match=f"refused the credentials in {secret}$"):
            repository.tags()
        pull_secret({registry.host: LOGIN})
        assert repository.tags() == ["4.20.0"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is unreadable"),
        ("hunter2", 'not JSON with an "auths" object'),
        ('{"auths": {"HOST": {"auth": "hunter2"}}}', "not base64 of USER:PASSWORD$"),
        ('{"auths": {}}', "has none for it"),
    ],
)
def test_a_faulty_pull_secret_does_not_condemn_the_image(registry, tmp_path, text, message):
    registry.login = ("basic", LOGIN)
    secret = tmp_path / "secret.json"
    if text:
        secret.write_text(text.replace("HOST", registry.host))
    with pytest.raises(Unreachable, match=message) as raised:
        pull(registry, auth_file=secret)
    assert "hunter2" not in str(raised.value)


def test_a_user_and_password_may_be_given_apart(registry, tmp_path):
    registry.login = ("basic", "qe:word")
    secret = tmp_path / "secret.json"
    secret.write_text(
        json.dumps({"auths": {registry.host: {"username": "qe", "password": "word"}}})
    )
    assert pull(registry, auth_file=secret) == WHOLE
    assert authorizations(registry) == {f"Basic {base64.b64encode(b'qe:word').decode()}"}


@pytest.fixture
def storage(layout, registry):
    with FakeRegistry(layout) as storage:
        registry.redirect_blobs = storage
        yield storage


@pytest.mark.parametrize("scheme", ["basic", "bearer"])
def test_a_redirect_carries_no_credentials(registry, storage, pull_secret, scheme):
    registry.login = (scheme, LOGIN)
    assert pull(registry, auth_file=pull_secret({registry.host: LOGIN})) == WHOLE
    assert (len(storage.blobs_fetched), authorizations(storage)) == (3, set())


def test_a_storage_host_cannot_ask_for_the_password(registry, storage, pull_secret):
    storage.login = ("bearer", LOGIN)
    with pytest.raises(Unreachable, match="points to answered 401"):
        pull(registry, auth_file=pull_secret({registry.host: LOGIN}))
    assert authorizations(storage) == set()


def test_a_signed_address_stays_out_of_the_traceback(registry, storage):
    storage.down = True
    signature = os.urandom(8).hex()
    reply = Reply(307, headers={"Location": f"{storage.url}/blob?signature={signature}"})
    registry.intercept = lambda request: reply if "/blobs/" in request.path else None
    with pytest.raises(Unreachable, match=storage.host) as raised:
        pull(registry)
    assert signature not in "".join(traceback.format_exception(raised.value))


def test_a_private_authority_is_trusted_only_when_named(layout, certificate, tmp_path):
    with FakeRegistry(layout, certificate) as registry:
        assert pull(registry, ca_file=certificate[0]) == WHOLE
        with pytest.raises(Unreachable, match=r"the certificate of \S+ is not trusted"):
            pull(registry)
        with pytest.raises(Unreachable, match="not a readable PEM certificate"):
            pull(registry, ca_file=tmp_path / "missing.pem")


def test_the_systems_authorities_are_trusted(layout, certificate, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
    with FakeRegistry(layout, certificate) as registry:
        assert pull(registry) == WHOLE


def test_a_token_service_cannot_pass_the_password_on(layout, registry, pull_secret):
    registry.login = ("bearer", LOGIN)
    with FakeRegistry(layout) as other:
        other.login = ("bearer", LOGIN)
        onward = Reply(302, headers={"Location": f"{other.url}/token"})
        registry.intercept = lambda request: onward if request.path.startswith("/token") else None
        with pytest.raises(Unreachable):
            pull(registry, auth_file=pull_secret({registry.host: LOGIN}))
    assert (len(other.requests), authorizations(other)) == (1, set())


def test_a_token_that_expires_amid_a_pull_is_renewed(registry, pull_secret):
    registry.login = ("bearer", LOGIN)

    def expire_before_the_last_layer(request):
        if "/blobs/" in request.path and len(registry.blobs_fetched) == 3:
            registry.expire_tokens()

    registry.intercept = expire_before_the_last_layer
    assert pull(registry, auth_file=pull_secret({registry.host: LOGIN})) == WHOLE
    assert {"Bearer token-0", "Bearer token-1"} < authorizations(registry)


@pytest.fixture
def proxy(registry, monkeypatch):
    """Stands in for every other host, so that no name is looked up."""
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, registry.url)
    monkeypatch.setenv("no_proxy", "nothing.invalid")
    return registry


def test_another_host_gets_plain_http_only_when_allowed(proxy):
    with pytest.raises(Unreachable, match=r"the proxy did not connect to registry\.invalid"):
        read_target("registry.invalid/ocp/release:4.20.0")
    assert [request.method for request in proxy.requests] == ["CONNECT"]
    access = RegistryAccess(plain_http=True)
    assert contents(read_target("registry.invalid/ocp/release:4.20.0", access)) == WHOLE


def test_tls_and_a_login_go_through_a_proxy_that_sees_only_its_own_password(
    layout, proxy, certificate, pull_secret, monkeypatch
):
    monkeypatch.setenv("https_proxy", f"http://gate:keeper@{proxy.host}")
    access = RegistryAccess(pull_secret({"registry.invalid": LOGIN}), certificate[0])
    with FakeRegistry(layout, certificate) as registry:
        registry.login = ("basic", LOGIN)
        proxy.intercept = lambda _: Reply(tunnel=registry.port)
        assert contents(read_target("registry.invalid/ocp/release:4.20.0", access)) == WHOLE

    assert {(r.method, r.path, r.headers["Proxy-Authorization"]) for r in proxy.requests} == {
        ("CONNECT", "registry.invalid:443", f"Basic {base64.b64encode(b'gate:keeper').decode()}")
    }
    assert not any("Proxy-Authorization" in request.headers for request in registry.requests)


def test_loopback_bypasses_the_proxy(layout, proxy):
    with FakeRegistry(layout) as registry:
        assert (pull(registry), proxy.requests) == (WHOLE, [])


@pytest.mark.parametrize(
    "reply",
    [
        Reply(307, headers={"Location": "http://other.invalid/"}),
        Reply(401, headers={"WWW-Authenticate": 'Bearer realm="http://other.invalid/"'}),
    ],
)
def test_a_registry_cannot_send_us_to_another_host_without_tls(layout, proxy, reply):
    with FakeRegistry(layout) as registry:
        registry.intercept = lambda _: reply
        with pytest.raises(Unreachable, match=r"points to other\.invalid without TLS"):
            pull(registry)
    assert proxy.requests == []
