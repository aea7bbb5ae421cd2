"""Generated objects and updates under generated rules, beside a real server."""

import pytest

from tests.cel.differential_writes import Comparison
from tests.support.apiserver import apiserver_of


@pytest.mark.server
def test_writes_get_the_servers_verdicts_and_messages(tmp_path):
    with apiserver_of("1.34", tmp_path) as server:
        comparison = Comparison(server, seed=1)
        disagreements = [found for _ in range(3) for found in comparison.try_crd()]
    totals = comparison.totals
    assert [found for found in disagreements if not found.get("same verdict")] == []
    # Which of two errors the server reports can depend on the random order of a map.
    assert totals["same messages"] >= 0.97 * totals["writes"], disagreements
    assert all(totals[write] for write in ("create", "update", "status", "cost"))
    assert 0 < totals["refused"] < totals["writes"]
