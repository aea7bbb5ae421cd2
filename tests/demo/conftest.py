import pytest

from tests.support.bugzilla import ManualClock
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
