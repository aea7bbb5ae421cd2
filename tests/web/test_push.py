"""A pipeline asks for a scan, instead of waiting for the schedule."""

import pytest

from tests.support.registry import FakeRegistry
from tests.support.world import bad, good, nightly

SCANS = "/api/v1/streams/4.3.0-0.nightly/scans"


def test_the_build_is_scanned_and_announced_once_however_often_it_is_pushed(world, client):
    world.arrives(nightly(1), good())
    world.publish(nightly(2), bad())

    first, again = (client.post(SCANS, json={"build": nightly(2)}) for _ in range(2))

    assert (first.status_code, first.json["state"], again.json) == (200, "scanned", first.json)
    assert world.failure().regression
    assert (world.sync().scanned, len(world.sent("build.regressed"))) == ([], 1)


def test_the_command_does_the_same(world):
    world.publish(nightly(1), bad())

    result = world.run("build", "scan", "4.3.0-0.nightly", nightly(1))

    assert (result.status, world.failure().state) == (0, "open")


def test_a_build_that_cannot_be_read_is_an_error_with_its_cause(world, client):
    world.publish(nightly(1), good(), kubernetes=None)

    reply = client.post(SCANS, json={"build": nightly(1)})

    assert reply.status_code == 422
    assert "Kubernetes" in reply.json["detail"]


@pytest.mark.parametrize("name", ["{}:other", "docker://{}:other", "http://{}", "unrelated"])
def test_a_name_that_the_stream_does_not_list_leads_nowhere(world, client, name):
    with FakeRegistry(world.layout) as elsewhere:
        reply = client.post(SCANS, json={"build": name.format(elsewhere.repository)})

        assert (reply.status_code, elsewhere.requests) == (404, [])


def test_an_unknown_stream_suggests_the_nearest(client):
    reply = client.post("/api/v1/streams/4.3.0-0.nightl/scans", json={"build": nightly(1)})

    assert reply.status_code == 404
    assert "did you mean 4.3.0-0.nightly" in reply.json["detail"]
