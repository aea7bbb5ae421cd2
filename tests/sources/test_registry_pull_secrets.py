"""Which files a login is taken from."""

import json

import pytest

from crdtrack.model.errors import Unreachable
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.images.names import RepositoryName
from crdtrack.sources.registry.pull_secrets import find_credentials
from crdtrack.sources.targets import read_target
from tests.sources.samples import WHOLE, contents
from tests.support.logins import write_pull_secret

LOGIN = "qe:word"
USUAL_FILES = (
    "run/containers/auth.json",
    ".config/containers/auth.json",
    ".docker/config.json",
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
        ('{"auths": {"HOST": {}}, "credsStore": "desktop"}', "leaves it to a credential helper"),
        ('{"credHelpers": {"HOST": "pass"}}', "leaves it to a credential helper"),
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


@pytest.mark.parametrize("key", ["docker.io", "https://index.docker.io/v1/"])
def test_docker_hub_goes_by_several_names(pull_secret, key):
    name = RepositoryName.parse("docker.io/release")
    assert str(name.endpoint()) == "registry-1.docker.io/library/release"
    assert find_credentials(RegistryAccess(pull_secret({key: LOGIN})), name).authorization
