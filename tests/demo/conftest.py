import pytest

from crdtrack.demo.bugzilla.person import Person
from crdtrack.demo.bugzilla.server import StandIn
from tests.support.bugzilla import ManualClock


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
