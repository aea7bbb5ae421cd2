import socket

import bugzilla
import pytest
import requests

from tests.support.processes import crdtrack, eventually, in_background


def test_the_demo_tells_the_whole_story_and_leaves_nothing_behind(tmp_path):
    done = crdtrack("demo", "--once", cwd=tmp_path, env={"TMPDIR": str(tmp_path)})

    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
    told = done.stdout
    for event in (
        "stand-in",
        "is the baseline: 0 failures. Nothing is announced.",
        "explain regresses for 5 CRDs. Sent build.regressed.",
        "the bug is still ON_QA",
        "bug 1 is VERIFIED. Sent bug.verified.",
        "lacks the fix",
        "is blocked by widgets.demo.example.com and sprockets.demo.example.com.",
        "is blocked by sprockets.demo.example.com.",
        "is ready.",
        "scans 0 builds and verifies 0 bugs. Nothing is announced.",
    ):
        _, found, told = told.partition(event)
        assert found, event


def test_the_demo_keeps_serving_its_outcome_until_it_is_stopped(tmp_path):
    with in_background(tmp_path / "log", "demo", "--port", 0) as demo:
        url = demo.wait_for(r"serving on (\S+)")
        answer = requests.get(f"{url}/api/v1/advisories/1/readiness", timeout=30).json()
        assert answer["readiness"] == "ready"
        assert demo.stop() == 0

    with pytest.raises(requests.ConnectionError):
        requests.get(url, timeout=5)


def test_the_stand_in_runs_alone_and_empty_for_the_real_client(tmp_path):
    with in_background(tmp_path / "log", "demo", "--bugzilla-only", "--port", 0) as demo:
        url = demo.wait_for(r"is at (\S+)")
        client = bugzilla.Bugzilla(url, api_key="human", force_rest=True, use_creds=False)

        assert eventually(lambda: client.logged_in, "the login")
        assert client.query({"product": "OpenShift Container Platform"}) == []


@pytest.mark.parametrize("arguments", [[], ["--bugzilla-only"]])
def test_a_busy_port_is_one_clear_message(arguments):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = crdtrack("demo", "--port", taken.getsockname()[1], *arguments)

    assert (done.returncode, done.stdout) == (2, "")
    (message,) = done.stderr.splitlines()
    assert "already in use" in message
