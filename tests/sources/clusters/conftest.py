import pytest

from tests.support.cluster import fake_cluster


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    with fake_cluster() as server:
        server.kubeconfig = server.write_kubeconfig(tmp_path / "kubeconfig")
        monkeypatch.setenv("KUBECONFIG", str(server.kubeconfig))
        yield server
