"""Which files a login is taken from."""

import json
import os
from urllib.parse import parse_qsl

import pytest

from crdtrack.model.errors import Unreachable
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.images.names import RepositoryName, mirror_of
from crdtrack.sources.registry import find_credentials
from crdtrack.sources.targets import read_target
from tests.sources.samples import WHOLE, contents
from tests.support.logins import write_program, write_pull_secret
from tests.support.registry import FakeRegistry, Reply

LOGIN = "qe:word"
USUAL_FILES = (
    "run/containers/auth.json",
    ".config/containers/auth.json",
    ".docker/config.json",
    ".dockercfg",
)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "run"))
    return tmp_path


@pytest.fixture
def pull(registry, digest):
    registry.login = ("basic", LOGIN)
    return lambda access=None: contents(read_target(f"{registry.repository}:4.20.0", access))


def test_no_test_can_reach_the_users_own_logins(tmp_path_factory):
    access = RegistryAccess.from_environment()
    assert access.auth_file is None
    inside = [p.is_relative_to(tmp_path_factory.getbasetemp()) for p in access.usual_auth_files]
    assert inside == [True] * len(USUAL_FILES)


@pytest.mark.parametrize("place", range(len(USUAL_FILES)))
def test_the_first_usual_file_with_an_entry_is_used(home, registry, pull, place):
    for earlier in USUAL_FILES[:place]:
        write_pull_secret(home / earlier, {"other.invalid": "other:login"})
    write_pull_secret(home / USUAL_FILES[place], {registry.host: LOGIN})
    for later in USUAL_FILES[place + 1 :]:
        write_pull_secret(home / later, {registry.repository: "other:login"})
    assert pull() == WHOLE


@pytest.mark.parametrize(
    ("variable", "name"),
    [
        ("XDG_CONFIG_HOME", "elsewhere/containers/auth.json"),
        ("DOCKER_CONFIG", "elsewhere/config.json"),
        ("REGISTRY_AUTH_FILE", "elsewhere"),
    ],
)
def test_a_variable_moves_a_file(home, registry, pull, monkeypatch, variable, name):
    write_pull_secret(home / name, {registry.host: LOGIN})
    monkeypatch.setenv(variable, str(home / "elsewhere"))
    assert pull() == WHOLE


def test_a_named_secret_shuts_out_the_usual_files(home, registry, pull, pull_secret, monkeypatch):
    write_pull_secret(home / USUAL_FILES[0], {registry.host: LOGIN})
    monkeypatch.setenv("REGISTRY_AUTH_FILE", str(pull_secret({})))
    with pytest.raises(Unreachable, match=r"pull-secret\.json has none for it"):
        pull()


def test_the_usual_files_are_read_only_on_request_and_netrc_never(home, registry, pull):
    (home / ".netrc").write_text("machine 127.0.0.1 login qe password word")
    with pytest.raises(Unreachable, match="no pull secret was given"):
        pull()
    write_pull_secret(home / USUAL_FILES[0], {registry.host: LOGIN})
    with pytest.raises(Unreachable, match="no pull secret was given"):
        pull(RegistryAccess())
    assert not any("Authorization" in request.headers for request in registry.requests)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "has none for it"),
        ('{"detachKeys": "ctrl-q"}', "has none for it"),
        ('{"auths": {"HOST": {}}, "credsStore": "absent"}', "names .*-absent, which is not inst"),
        ('{"credHelpers": {"HOST": "absent"}}', "names .*-absent, which is not installed"),
        ('{"auths": ', "is not JSON"),
    ],
)
def test_a_docker_file_without_the_login_says_why(home, registry, pull, text, message):
    (home / ".docker").mkdir()
    (home / ".docker/config.json").write_text(text.replace("HOST", registry.host))
    with pytest.raises(Unreachable, match=rf"config\.json {message}"):
        pull()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_secret_saved_by_an_editor_reads_the_same(home, registry, pull, encoding):
    path = write_pull_secret(home / USUAL_FILES[2], {registry.host: LOGIN})
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2) + "\r\n", encoding)
    assert pull() == WHOLE


HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")


@pytest.mark.parametrize("host", HUB)
@pytest.mark.parametrize("key", [*HUB, "https://index.docker.io/v1/", "docker.io/library"])
def test_docker_hub_goes_by_several_names(pull_secret, host, key):
    name = RepositoryName.parse(f"{host}/release")
    assert str(name.endpoint()) == "registry-1.docker.io/library/release"
    assert find_credentials(RegistryAccess(pull_secret({key: LOGIN})), name).secret.authorization


@pytest.mark.parametrize("host", HUB)
@pytest.mark.parametrize(
    ("prefix", "mirrored"),
    [
        *((host, "m.invalid/to/library/release") for host in HUB),
        ("index.docker.io/library", "m.invalid/to/release"),
        ("docker.io/library/release", "m.invalid/to"),
        ("docker.io/release", "m.invalid/to"),
    ],
)
def test_a_mirror_of_docker_hub_serves_all_its_names(host, prefix, mirrored):
    name = RepositoryName.parse(f"{host}/release")
    assert str(mirror_of(name, [(prefix, "m.invalid/to")])) == mirrored


def test_the_oldest_format_has_no_auths_key(home, registry, pull):
    path = write_pull_secret(home / ".dockercfg", {registry.host: LOGIN})
    path.write_text(json.dumps(json.loads(path.read_text())["auths"]))
    assert pull() == WHOLE


@pytest.fixture
def docker_login(home, monkeypatch):
    """Writes Docker's file, and a helper `vault` that knows the `kept` logins."""
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")

    def write(kept, entries, **settings):
        write_program(
            home / "docker-credential-vault",
            f"""
            login = {kept!r}.get(sys.stdin.read())
            if sys.argv[1:] != ["get"] or not login:
                print("credentials not found in native keychain")
                sys.exit(1)
            print(json.dumps(dict(zip(("Username", "Secret"), login.split(":")))))
            """,
        )
        path = write_pull_secret(home / ".docker/config.json", entries)
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))

    return write


@pytest.mark.parametrize("key", ["credHelpers", "credsStore"])
def test_a_helper_beats_a_stale_entry(registry, pull, docker_login, key):
    helper = {registry.host: "vault"} if key == "credHelpers" else "vault"
    docker_login({registry.host: LOGIN}, {registry.host: "qe:stale"}, **{key: helper})
    assert pull() == WHOLE


@pytest.mark.parametrize("store", ["vault", "absent"])
def test_an_entry_counts_where_the_store_has_nothing(registry, pull, docker_login, store):
    docker_login({}, {registry.host: LOGIN}, credsStore=store)
    assert pull() == WHOLE


def test_a_missing_helper_does_not_bar_a_public_image(registry, pull, docker_login):
    docker_login({}, {}, credHelpers={registry.host: "absent"})
    registry.login = ("bearer", None)
    assert pull() == WHOLE


def test_a_store_is_asked_for_docker_hub_as_docker_names_it(docker_login):
    docker_login({"https://index.docker.io/v1/": LOGIN}, {}, credsStore="vault")
    name = RepositoryName.parse("docker.io/team/release")
    assert find_credentials(RegistryAccess.from_environment(), name).secret.authorization


@pytest.mark.parametrize("kept_in", ["file", "helper"])
def test_an_identity_token_is_exchanged_as_a_refresh_token(registry, pull, docker_login, kept_in):
    entry = {"auth": "MDAwMDo=", "identitytoken": "refresh"}
    settings = {"auths": {registry.host: entry}} if kept_in == "file" else {"credsStore": "vault"}
    docker_login({registry.host: "<token>:refresh"}, {}, **settings)
    registry.login = ("bearer", LOGIN)
    granted = Reply(body=b'{"access_token": "token-0"}')
    registry.intercept = lambda request: granted if request.method == "POST" else None

    assert pull() == WHOLE

    (asked,) = (each for each in registry.requests if each.path.startswith("/token"))
    assert "Authorization" not in asked.headers
    assert dict(parse_qsl(asked.body.decode())) == {
        "grant_type": "refresh_token",
        "refresh_token": "refresh",
        "service": "fake",
        "scope": "repository:ocp/release:pull",
        "client_id": "crdtrack",
    }


def test_an_identity_token_follows_no_redirect_to_another_host(registry, pull, docker_login):
    docker_login({registry.host: "<token>:refresh"}, {}, credsStore="vault")
    registry.login = ("bearer", LOGIN)
    with FakeRegistry(registry.layout) as other:
        other.status = 400
        moved = Reply(307, headers={"Location": f"{other.url}/token"})
        registry.intercept = lambda request: moved if request.method == "POST" else None
        with pytest.raises(Unreachable, match="credentials from docker-credential-vault"):
            pull()
    assert [request.body for request in other.requests] == [b""]
