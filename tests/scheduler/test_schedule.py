from contextlib import suppress
from unittest.mock import Mock

import pytest

from crdtrack.access.actions import create_token
from crdtrack.history.jobs import scanning
from crdtrack.history.jobs.scanning import MOST_SCAN_ATTEMPTS
from crdtrack.history.views.builds import list_builds
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.scheduler.schedule import build_scheduler
from crdtrack.scheduler.views import list_jobs
from crdtrack.service.jobs import MOST_JOB_ATTEMPTS
from crdtrack.web.app import create_app
from tests.support.world import QE, bad, good, nightly

STREAM = "stream 4.3.0-0.nightly"


class Killed(BaseException):
    """Nothing catches it, as nothing would catch the process's death."""


def run(world, *names):
    jobs = {job.id: job for job in build_scheduler(world.service).get_jobs()}
    for name in names:
        with suppress(Killed):
            jobs[name].func(*jobs[name].args)


def states(world):
    return [build.state for build in reversed(list_builds(world.service, QE).builds)]


def before_unpacking(monkeypatch, name, action):
    """Returns the names of the builds that scans are begun on."""
    real, begun = scanning.unpack, []

    def unpack(service, manifests, kubernetes):
        begun.append(manifests.image.version)
        if manifests.image.version == name:
            action()
        return real(service, manifests, kubernetes)

    monkeypatch.setattr(scanning, "unpack", unpack)
    return begun


def test_the_scheduled_jobs_alone_take_a_bug_from_red_to_verified(world):
    world.arrives(nightly(1), bad())
    bug = world.linked_bug(status="MODIFIED")
    world.publish(nightly(2), good())
    world.person.update(bug, status="ON_QA")

    run(world, STREAM, "bugs", "deliver")

    assert (world.status(bug), len(world.sent("bug.verified"))) == ("VERIFIED", 1)


@pytest.mark.parametrize(("fault", "error"), [(KeyError, "a fault"), (Killed, "process died")])
def test_a_scan_that_always_fails_is_set_aside_and_holds_up_no_other(
    world, monkeypatch, fault, error
):
    world.publish(nightly(1), good())
    world.publish(nightly(2), bad())
    begun = before_unpacking(monkeypatch, nightly(1), Mock(side_effect=fault))

    run(world, *[STREAM] * (MOST_SCAN_ATTEMPTS + 2))

    assert (begun.count(nightly(1)), states(world)) == (MOST_SCAN_ATTEMPTS, ["pending", "scanned"])
    listed = world.run("job", "list")
    assert (listed.status, error in listed.stdout) == (1, True)
    assert f"scan {nightly(1)} of 4.3.0-0.nightly: set aside until" in listed.stdout

    monkeypatch.undo()
    assert world.run("job", "retry", listed.stdout.split()[0]).status == 0
    run(world, STREAM)
    assert (states(world), list_jobs(world.service, QE).jobs) == (["scanned"] * 2, [])


def test_a_job_that_was_set_aside_gets_another_try_later_or_when_an_admin_asks(world, monkeypatch):
    digest = Mock(side_effect=KeyError("a secret"))
    monkeypatch.setattr("crdtrack.backports.jobs.send_digest", digest)
    client = create_app(world.service).test_client()

    def headers(role):
        token = create_token(world.service, SERVICE, Actor(role, role))
        return {"Authorization": f"Bearer {token}"}

    run(world, *["digest"] * (MOST_JOB_ATTEMPTS + 2))
    world.wait(minutes=11)
    run(world, "digest", "digest")
    assert digest.call_count == MOST_JOB_ATTEMPTS + 1

    qe, admin = headers(Role.QE), headers(Role.ADMIN)
    (job,) = client.get("/api/v1/jobs", headers=qe).json["jobs"]
    assert (job["name"], job["error"]) == ("digest", "a fault in crdtrack (KeyError)")
    retry = f"/api/v1/jobs/{job['id']}/retry"
    assert [client.post(retry, headers=each).status_code for each in (qe, admin)] == [403, 200]
    digest.side_effect = None
    run(world, "digest")
    assert client.post(retry, headers=admin).status_code == 404


def test_told_to_stop_it_finishes_the_build_in_hand_and_begins_no_other(world, monkeypatch):
    for day in (1, 2, 3):
        world.publish(nightly(day), good(day))
    before_unpacking(monkeypatch, nightly(2), world.service.stopping.set)

    run(world, "start", STREAM)

    assert states(world) == ["scanned", "scanned", "pending"]


def test_a_worker_on_sqlite_says_that_serve_does_the_work(world):
    world.configure(database="sqlite:///plain.db")

    done = world.run("worker")

    assert (done.status, "crdtrack serve runs the jobs itself" in done.stderr) == (2, True)
