import base64
import json
import shutil
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.registry import transport
from crdtrack.sources.repository import open_registry
from tests.sources.samples import OPERATOR, RELEASE, SYSTEM, add_image
from tests.support.registry import FakeRegistry


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that the client would have slept."""
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=transport.time.monotonic)
    monkeypatch.setattr(transport, "time", clock)
    return slept


@pytest.fixture
def layout(tmp_path):
    return tmp_path / "layout"


@pytest.fixture
def digest(layout):
    """Of an ordinary release image, tagged 4.20.0."""
    return add_image(layout, SYSTEM, OPERATOR, RELEASE)["digest"]


@pytest.fixture
def registry(layout):
    with FakeRegistry(layout) as registry:
        yield registry


@pytest.fixture
def repository(registry):
    with closing(open_registry(registry.repository, RegistryAccess())) as repository:
        yield repository


@pytest.fixture
def pull_secret(tmp_path):
    def write(logins):
        auths = {key: {"auth": base64.b64encode(v.encode()).decode()} for key, v in logins.items()}
        path = tmp_path / "pull-secret.json"
        path.write_text(json.dumps({"auths": auths}))
        return path

    return write


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1, and its key."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"
