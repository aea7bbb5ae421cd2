import pytest

from tests.support.docker_registry import unpack_payloads


@pytest.fixture(scope="package")
def payloads(shared, tmp_path_factory):
    return unpack_payloads(shared, tmp_path_factory.mktemp("payloads"))
