from contextlib import ExitStack, closing

import pytest

from crdtrack.trackers.bugzilla.tracker import BugzillaTracker
from tests.conftest import SHARED
from tests.support.bugzilla import FaultyProxy, ManualClock
from tests.support.standin import Person, StandIn


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def standin(clock):
    with StandIn(clock=clock) as server:
        yield server


@pytest.fixture
def human(standin):
    return Person(standin.url)


@pytest.fixture
def proxy(standin):
    with FaultyProxy(standin.url) as faulty:
        yield faulty


@pytest.fixture
def pauses():
    """The seconds that trackers would have waited."""
    return []


@pytest.fixture
def connect(proxy, pauses):
    """Makes trackers that reach the stand-in through the proxy."""
    with ExitStack() as opened:

        def tracker(key="bot", url=proxy.url, **settings):
            made = BugzillaTracker(url, key, pause=pauses.append, **settings)
            return opened.enter_context(closing(made))

        yield tracker


@pytest.fixture
def tracker(connect):
    return connect()


@pytest.fixture(scope="session")
def jira_spec():
    """The folder with Jira's OpenAPI description, to which every call is held if it is here."""
    return SHARED if (SHARED / "jira").is_dir() else None
