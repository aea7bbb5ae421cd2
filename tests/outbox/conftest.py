import pytest

from tests.support.receivers import scripted_receiver


@pytest.fixture
def receiver():
    with scripted_receiver() as receiver:
        yield receiver
