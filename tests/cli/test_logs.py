"""In processes of their own, since setting up the log changes the whole process."""

import json
import socket
import sys
from datetime import UTC, datetime
from urllib.parse import urlsplit

from tests.support.processes import crdtrack, in_background
from tests.support.world import good, nightly

JSON = {"CRDTRACK_LOG_FORMAT": "json"}
FAULTS = """
import logging, os, threading, warnings
from apscheduler.events import EVENT_JOB_ERROR
from apscheduler.schedulers.background import BackgroundScheduler
from crdtrack.cli.logs import log_to_stderr
from crdtrack.service.tally import Tally

log_to_stderr()
secret = os.environ["SECRET"]

def fail():
    try:
        open(secret)
    except OSError as error:
        raise ValueError(secret) from error

with Tally().isolating("a job"):
    fail()
thread = threading.Thread(target=fail)
thread.start()
thread.join()

scheduler, failed = BackgroundScheduler(timezone="UTC"), threading.Event()
scheduler.add_listener(lambda _: failed.set(), EVENT_JOB_ERROR)
scheduler.add_job(fail, misfire_grace_time=None)
scheduler.start()
failed.wait()

import crdtrack.scheduler.queue
queue_log = logging.getLogger("procrastinate.worker")
queue_log.critical("lost postgresql://me:%s@db/x?password=%s\\nand more", secret, secret)
queue_log.critical(KeyError(secret))
warnings.warn("going away")
"""


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def run_faults(log_format):
    env = {"CRDTRACK_LOG_FORMAT": log_format, "SECRET": "embargoed"}
    script = FAULTS + "fail()" * (log_format == "json")
    return crdtrack("-c", script, command=[sys.executable], env=env).stderr


def test_each_fault_is_one_record_without_the_errors_own_text():
    log = run_faults("json")

    job, thread, scheduled, lost, quoted, warning, fatal = records(log)
    for each in (job, thread, scheduled, fatal):
        assert each["exception"] == "ValueError"
        assert "in fail\n" in each["traceback"]
        assert "FileNotFoundError: No such file or directory" in each["traceback"]
    assert (job["level"], job["message"]) == ("error", "a job: a fault in crdtrack (ValueError)")
    assert (scheduled["logger"], fatal["level"]) == ("apscheduler.executors.default", "critical")
    assert lost["message"] == "lost postgresql://...@db/x?...\nand more"
    assert (quoted["message"], warning["logger"]) == ("KeyError", "py.warnings")
    assert "embargoed" not in log


def test_the_text_log_withholds_the_same():
    log = run_faults("text")

    assert log.count("\nValueError\n") == 3
    assert "embargoed" not in log


def test_serve_writes_only_json_and_gunicorn_quotes_no_header(world):
    world.publish(nightly(1), good())
    arguments = ("serve", "--config", world.config_file, "--port", 0, "--processes", 1)
    with in_background(world.folder / "log", *arguments, env=JSON) as server:
        url = urlsplit(server.wait_for(r'serving on ([^"]+)'))
        server.wait_for("(the first sync is done)")
        with socket.create_connection((url.hostname, url.port)) as client:
            client.sendall(b"GET / HTTP/1.1\r\nAuthorization Bearer the-token\r\n\r\n")
            server.wait_for("(gunicorn.error)")

    log = records(server.output)
    (scanned,) = (each for each in log if each["message"] == f"scanned {nightly(1)} (baseline)")
    assert list(scanned) == ["time", "level", "logger", "pid", "message"]
    assert datetime.fromisoformat(scanned["time"]).tzinfo == UTC
    assert [each["level"] for each in log if each["logger"] == "gunicorn.error"] == ["warning"]
    assert "the-token" not in server.output


def test_an_unknown_format_is_refused(world, monkeypatch):
    monkeypatch.setenv("CRDTRACK_LOG_FORMAT", "yaml")

    done = world.run("sync")

    assert done.status == 2
    assert done.stderr == "crdtrack: $CRDTRACK_LOG_FORMAT must be text or json\n"


def test_the_error_that_ends_a_command_is_a_record(tmp_path):
    done = crdtrack("serve", "--config", tmp_path / "missing.yaml", env=JSON)

    (record,) = records(done.stderr)
    assert (done.returncode, record["level"]) == (2, "critical")
    assert "missing.yaml" in record["message"]
