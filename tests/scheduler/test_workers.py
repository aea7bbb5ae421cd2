"""The jobs on Procrastinate."""

import time
from contextlib import closing, contextmanager
from threading import Event
from unittest.mock import Mock

import pytest
from sqlalchemy import text

from crdtrack.features import open_service
from crdtrack.history.jobs import scanning
from crdtrack.history.views.builds import list_builds
from crdtrack.model.errors import CrdtrackError
from crdtrack.scheduler import queue
from crdtrack.scheduler.queue import SCHEMA
from crdtrack.scheduler.schedule import build_scheduler
from crdtrack.scheduler.views import list_jobs
from crdtrack.scheduler.workers import Workers
from crdtrack.service import Service
from crdtrack.web.app import create_app
from tests.history.test_scanning import stricter
from tests.support.postgres import PASSWORD, through_pgbouncer
from tests.support.processes import eventually, in_background
from tests.support.registry import FakeRegistry
from tests.support.world import QE, bad, ci, good, nightly, stream

pytestmark = pytest.mark.usefixtures("postgres")

STREAM = "stream 4.3.0-0.nightly"


def execute(world, statement):
    with world.service.database.write() as tx:
        tx.execute(text(f"SET LOCAL search_path = {SCHEMA}"))
        result = tx.execute(text(statement))
        return result.scalars().all() if result.returns_rows else None


def queued(world, prefix=""):
    names = execute(world, "SELECT lock FROM procrastinate_jobs ORDER BY id")
    return [name for name in names if name.startswith(prefix)]


def scanned(world):
    return sorted(b.name for b in list_builds(world.service, QE).builds if b.state == "scanned")


@contextmanager
def working(world):
    with closing(open_service(world.service.config)) as service:
        workers = Workers(service)
        workers.start()
        try:
            yield workers
        finally:
            service.stopping.set()
            workers.join()


@pytest.fixture
def workers(world):
    """Not started, so that a test can run the jobs in an order of its choosing."""
    world.arrives(nightly(1), good())
    return Workers(world.service)


def test_a_regression_is_announced_where_it_began_though_later_scans_finish_first(world, workers):
    for name in (ci(2), nightly(3), nightly(4)):
        world.publish(name, bad())
    workers.run("start")
    first, *later = queued(world, "scan")

    for name in (*reversed(later), "fold"):
        workers.run(name)
    assert scanned(world) == [nightly(1)]
    for name in (first, "fold", "deliver"):
        workers.run(name)

    assert [event["build"] for event in world.sent("build.regressed")] == [ci(2)]
    assert world.failure().streams["4.3.0-0.nightly"].first_bad == nightly(3)


def test_a_scan_that_fails_is_shown_and_gives_up_its_turn(world, workers, monkeypatch):
    world.publish(nightly(2), good(1))
    world.publish(nightly(3), bad())
    workers.run(STREAM)
    first, second = queued(world, "scan")

    workers.run(second)
    monkeypatch.setattr(scanning, "unpack", Mock(side_effect=KeyError))
    workers.run(first)
    workers.run("fold")

    assert scanned(world) == [nightly(1), nightly(3)]
    assert [nightly(2) in job.name for job in list_jobs(world.service, QE).jobs] == [True]


def test_a_build_that_was_read_under_older_checks_is_judged_again(world, workers, monkeypatch):
    world.publish(nightly(2), good(1))
    workers.run(STREAM)
    workers.run(*queued(world, "scan"))

    stricter(monkeypatch, "r1")
    workers.run("fold")

    assert world.failure(check="structural").streams["4.3.0-0.nightly"].first_bad == nightly(2)


def test_schedulers_that_fire_together_enqueue_one_job_even_if_it_is_done_at_once(world):
    moment = world.now()
    service = Service(
        world.service.config, world.service.database, world.service.registry, lambda: moment
    )
    jobs = [build_scheduler(service, Workers(service)).get_job(STREAM) for _ in range(2)]

    jobs[0].func(*jobs[0].args)
    assert queued(world) == [STREAM]
    execute(world, "DELETE FROM procrastinate_jobs")
    jobs[1].func(*jobs[1].args)

    assert queued(world) == []


def test_losing_the_queue_loses_nothing(world, workers):
    world.publish(nightly(2), bad())
    workers.run(STREAM)
    execute(world, f"DROP SCHEMA {SCHEMA} CASCADE")

    with working(world) as running:
        running.enqueue(running.jobs["fold"])
        eventually(world.failures, "the build to be scanned")


def test_a_worker_outlasts_a_restart_of_the_server(world, workers, postgres):
    with working(world) as running:
        running.enqueue(running.jobs["deliver"])
        eventually(lambda: not queued(world), "the worker to begin")
        postgres.stop()
        with pytest.raises(CrdtrackError, match="onnection") as raised:
            world.failures()
        postgres.start()

        world.publish(nightly(2), bad())
        running.enqueue(running.jobs[STREAM])
        eventually(world.failures, "the build to be scanned")
    assert PASSWORD not in str(raised.value)


@pytest.fixture
def slow_registry(world):
    """Two new builds whose layers arrive only once `go` is set."""
    world.arrives(nightly(1), good())
    with FakeRegistry(world.layout) as registry:
        source = {"repository": registry.repository, "tags": "*.nightly-*"}
        world.configure(streams=[stream("nightly", layout=None, registry=source)])
        for day in (2, 3):
            world.publish(nightly(day), bad(day))
        Workers(world.service).run(STREAM)
        registry.asked, registry.go = Event(), Event()

        def hold(request):
            if "/blobs/" in request.path:
                registry.asked.set()
                registry.go.wait(60)

        registry.intercept = hold
        yield registry
        registry.go.set()


def worker_process(world):
    return in_background(world.folder / "log", "worker", "--config", world.config_file)


def test_a_killed_workers_scan_runs_again(world, slow_registry, monkeypatch):
    with worker_process(world) as worker:
        assert slow_registry.asked.wait(60)
        worker.process.kill()
    slow_registry.go.set()
    monkeypatch.setattr(queue, "HEARTBEAT_SECONDS", 0.3)

    with working(world):
        eventually(lambda: len(scanned(world)) == 3, "both builds to be scanned")

    assert world.failure().streams["4.3.0-0.nightly"].first_bad == nightly(2)


def test_a_scan_that_lives_through_a_long_restart_of_the_server_runs_once(
    world, slow_registry, postgres, monkeypatch, caplog
):
    monkeypatch.setattr(queue, "HEARTBEAT_SECONDS", 0.5)
    stalled_after = queue.HEARTBEAT_SECONDS * queue.STALLED_AFTER_BEATS
    with working(world):
        assert slow_registry.asked.wait(60)
        postgres.stop()
        time.sleep(stalled_after)
        postgres.start()
        with working(world):
            time.sleep(stalled_after * 2)
            slow_registry.go.set()
            eventually(lambda: len(scanned(world)) == 3, "both builds to be scanned")

    assert "lost its worker" not in caplog.text


@pytest.mark.parametrize("mode", ["session", "transaction"])
def test_jobs_run_behind_pgbouncer(world, workers, postgres, mode):
    direct = world.settings["database"]
    with through_pgbouncer(postgres, direct, mode) as url:
        world.configure(database=url)
        world.publish(nightly(2), bad())
        with working(world) as running:
            running.enqueue(running.jobs[STREAM])
            eventually(world.failures, "the build to be scanned")
        world.configure(database=direct)


def signs_of_a_stuck_queue(world):
    ready = create_app(world.service).test_client().get("/readyz")
    doctor, listed = world.run("doctor"), world.run("job", "list")
    return [
        ready.status_code == 503,
        doctor.status == 1 and "jobs have waited" in doctor.stdout,
        listed.status == 1 and "jobs have waited" in listed.stdout,
    ]


def let_the_jobs_wait(world, interval):
    execute(world, f"UPDATE procrastinate_events SET at = now() - interval '{interval}'")


def test_a_queue_that_no_worker_takes_from_shows_everywhere(world, workers):
    workers.enqueue(workers.jobs["deliver"])
    assert signs_of_a_stuck_queue(world) == [False] * 3

    let_the_jobs_wait(world, "1 min")
    assert signs_of_a_stuck_queue(world) == [True] * 3
    assert create_app(world.service).test_client().get("/readyz?exclude=queue").status_code == 200

    with working(world):
        eventually(lambda: not queued(world), "the job to run")
    assert signs_of_a_stuck_queue(world) == [False] * 3


@pytest.mark.parametrize(("job", "is_stuck"), [("deliver", True), (STREAM, False)])
def test_with_a_live_worker_only_short_jobs_that_wait_long_are_stuck(world, workers, job, is_stuck):
    workers.enqueue(workers.jobs[job])
    let_the_jobs_wait(world, "1 hour")
    execute(world, "INSERT INTO procrastinate_workers VALUES (DEFAULT, now() + interval '1 hour')")

    assert signs_of_a_stuck_queue(world) == [is_stuck] * 3


def test_a_user_who_may_not_create_the_queue_is_told_so(world, postgres):
    postgres.execute(f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data")
    world.configure(database=world.settings["database"].replace("//crdtrack:", "//guest:"))

    listed = world.run("job", "list")

    assert (listed.status, "may not create the schema" in listed.stdout) == (1, True)


def test_sigterm_lets_a_worker_finish_its_scan(world, slow_registry):
    with worker_process(world) as worker:
        assert slow_registry.asked.wait(60)
        worker.process.terminate()
        worker.wait_for("(finishing the jobs in hand)")
        slow_registry.go.set()
        assert worker.process.wait(60) == 0

    Workers(world.service).run("fold")
    assert nightly(2) in scanned(world)
    assert "Traceback" not in worker.output


@pytest.mark.parametrize("place", ["environment", "file"])
def test_the_password_can_be_kept_out_of_the_url(world, monkeypatch, place):
    url = world.settings["database"].replace(f":{PASSWORD}", "")
    operations = {}
    if place == "file":
        (world.folder / "password").write_text(f"{PASSWORD}\n")
        operations = {"database_password_file": "password"}
    else:
        monkeypatch.setenv("CRDTRACK_DATABASE_PASSWORD", PASSWORD)
    world.configure(database=url, operations=operations)

    with working(world) as running:
        running.enqueue(running.jobs["deliver"])
        eventually(lambda: not queued(world), "the job to run")
