from types import SimpleNamespace

import pytest

from tests.support.world import running_world
from tests.web.pages.browsing import Browser
from tests.web.pages.scene import set_scene


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    """Shared, so only for reading."""
    with running_world(tmp_path_factory.mktemp("scene")) as world:
        bugs = set_scene(world)
        yield SimpleNamespace(world=world, bugs=bugs, qe=Browser(world))
