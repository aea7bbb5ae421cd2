"""What every test gets: a sealed environment, and the means to find real data and servers."""

import gc
import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.set_up_costs import IS_THOROUGH, cut_set_up_costs, how_many

cut_set_up_costs()
gc.set_threshold(250_000)  # As the command does.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=how_many(60), database=None
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
SHARED = Path(os.environ.get("CRDTRACK_TEST_DATA") or ROOT.parent / "shared").resolve()
ORIGINAL_ENVIRONMENT = dict(os.environ)
NO_SKIPS = bool(os.environ.get("CRDTRACK_NO_SKIPS"))


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="Keep each world's data in PostgreSQL."
    )


def pytest_configure(config):
    if config.getoption("postgres"):
        from tests.support import world

        world.ON_POSTGRES = True


@pytest.fixture(scope="session", autouse=True)
def _sealed_environment(tmp_path_factory):
    """Keep the user's own config, pull secret, kubeconfig, bugzillarc and proxies out of reach."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("CRDTRACK_", "PG")) or name in ("REGISTRY_AUTH_FILE", "KUBECONFIG"):
                patch.delenv(name)
        home = tmp_path_factory.mktemp("home")
        patch.setenv("HOME", str(home))
        patch.delenv("XDG_CONFIG_HOME", raising=False)
        patch.delenv("DOCKER_CONFIG", raising=False)
        # Unset, it would stand for /run/containers, where root's podman keeps its logins.
        patch.setenv("XDG_RUNTIME_DIR", str(tmp_path_factory.mktemp("run")))
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        yield


@pytest.fixture(autouse=True)
def _own_log():
    """A command that ran in this process has set up logging, and must not for the next test."""
    log = logging.getLogger("crdtrack")
    before = log.level, log.propagate, list(log.handlers)
    yield
    log.setLevel(before[0])
    log.propagate, log.handlers = before[1:]


@pytest.fixture(scope="session")
def shared():
    """The folder of real CRDs, images and recordings."""
    if not (SHARED / "cases").is_dir():
        pytest.skip("the real test data is not here: set CRDTRACK_TEST_DATA to its folder")
    return SHARED


@pytest.fixture
def world(tmp_path):
    """An installation with a nightly and a CI stream of 4.3, Bugzilla and a webhook receiver."""
    from tests.support.reuse import world_on_lasting_servers

    with world_on_lasting_servers(tmp_path) as world:
        yield world


@pytest.fixture
def postgres():
    """A running server. Tests that use it run under `--postgres` only."""
    from tests.support.postgres import shared_server

    return shared_server()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    def belongs(item):
        if item.get_closest_marker("thorough") and not IS_THOROUGH:
            return False
        if config.getoption("postgres"):
            uses_a_database = {"postgres", "url", "world"} & set(item.fixturenames)
            return bool(uses_a_database) and "sqlite" not in item.name
        return "postgres" not in item.fixturenames

    config.hook.pytest_deselected(items=[item for item in items if not belongs(item)])
    items[:] = filter(belongs, items)
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker(pytest.mark.shared)


def pytest_collection_finish():
    gc.freeze()  # The modules and the tests last to the end, so looking through them is wasted.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skip fails, so that a missing server cannot pass for a green run."""
    report = yield
    if report.skipped and NO_SKIPS and not item.get_closest_marker("live"):
        report.outcome = "failed"
    return report
