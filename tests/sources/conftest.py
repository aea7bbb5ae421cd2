from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest

from crdtrack.sources import transport
from crdtrack.sources.access import RegistryAccess
from crdtrack.sources.repositories import open_registry
from tests.sources.samples import OPERATOR, RELEASE, SYSTEM, add_image
from tests.support.logins import write_certificate, write_pull_secret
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
    return partial(write_pull_secret, tmp_path / "pull-secret.json")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls"))
