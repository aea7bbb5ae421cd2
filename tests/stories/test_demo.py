import re
import shlex
import socket
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import bugzilla
import pytest
import requests

from crdtrack.demo.bugzilla.person import Person
from crdtrack.demo.jira.person import Person as JiraPerson
from tests.support.processes import crdtrack, eventually, in_background
from tests.support.set_up_costs import variants

STORY = (
    "Bugzilla and Jira are stand-ins",
    "bug 1769016",
    "is the baseline, with 1 old failure. Nothing is sent.",
    "the Kubernetes version changed: explain regresses for 5 CRDs. Sent build.regressed. 3.",
    "After the next nightly, bug 1 is ON_QA",
    "explain on routers.ingress.example.com fails",
    "bug 1 is VERIFIED, with 1 comment",
    "bug.verified",
    "lacks the fix",
    "is blocked by routers.ingress.example.com and records.dns.example.com.",
    "is blocked by records.dns.example.com.",
    "RHBA-DEMO:0001 is ready. Sent advisory.ready.",
    "bug 1714778",
    "bug 4 is VERIFIED, while bug 2 is NEW and bug 3 is NEW",
    "4.1 missing, 4.2 verified, 4.3 unaffected",
    "4.1 in_progress, 4.2 verified, 4.3 unaffected",
    "RHBA-DEMO:0002 is blocked by bug 5",
    "a hazard for upgrades from 4.2: 4.1 in_progress, 4.2 verified, 4.3 missing",
    "bug 1817080",
    "drains.virt.example.com fails structural",
    "in Sample Virtualization. RHSA-DEMO:0003 is blocked",
    "bug 6 is VERIFIED. RHSA-DEMO:0003 is ready.",
    "bug 1838245",
    "`nullable: true` was declared but not installed",
    "files bug 7 against OLM",
    "bug 7 is ON_QA",
    "bug 7 is VERIFIED. RHBA-DEMO:0004 is ready.",
    "OCPBUGS-43353",
    "no such key: timeout evaluating rule",
    "bug OCPBUGS-1 is ON_QA",
    "the test passes: bug OCPBUGS-1 is Verified. Sent bug.verified.",
    "4.18 missing, 4.19 verified",
    "as OCPBUGS-2, with the links Cloners and Blocks. RHBA-DEMO:0006 is blocked",
    "bug OCPBUGS-2 is Verified. RHBA-DEMO:0006 is ready.",
    "4.18 shipped, 4.19 verified",
    "scans 0 builds and verifies 0 bugs. Nothing is sent.",
    "Ready: RHBA-DEMO:0001, RHSA-DEMO:0003, RHBA-DEMO:0004 and RHBA-DEMO:0006",
    "Blocked: RHBA-DEMO:0002 and RHBA-DEMO:0005",
    "Backport gaps: 4.1 in_progress and 4.3 missing",
    "snapshots.storage.example.com regressed, and has no bug",
    "Bug 8 is ON_QA, and waits for a build",
    "Bug 9 is ON_QA, and is not linked yet",
)


def test_a_visitor_reads_the_story_and_uses_what_it_leaves(tmp_path):
    """One test, because playing the story is what takes the time."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with in_background(tmp_path / "log", "demo", "--port", 0, env={"TMPDIR": str(scratch)}) as demo:
        for milestone in ("bug 1714778", "bug 1838245", "Left for you", "first sync is done"):
            demo.wait_for(f"({milestone})")  # In stages, as each wait has its own deadline.
        printed = SimpleNamespace(
            url=demo.wait_for(r"Start here: +(\S+)/"),
            token=demo.wait_for(r"Token to sign in: +(\S+)"),
            config=demo.wait_for(r"export CRDTRACK_CONFIG=(\S+)"),
            command=demo.wait_for(r"export .*\n +(.*)"),
        )

        assert_whole_story_is_told(demo.output)
        assert_every_address_opens_without_a_token(demo.output)
        assert_the_release_looks_alive(printed.url)
        assert_the_printed_command_reads_the_demo(printed)
        assert_the_token_links_the_bug_that_was_left(printed)

        assert demo.stop() == 0
        assert not re.search("WARNING|ERROR|Traceback", demo.output)

    assert list(scratch.iterdir()) == []
    with pytest.raises(requests.ConnectionError):
        requests.get(printed.url, timeout=5)


def assert_whole_story_is_told(output):
    told = " ".join(word for word in output.split() if word != "|")
    for event in STORY:
        _, found, told = told.partition(event)
        assert found, f"{event}\n{output}"


def assert_every_address_opens_without_a_token(output):
    pages = {url: requests.get(url, timeout=30) for url in set(re.findall(r"http://\S+", output))}
    assert {url: page.status_code for url, page in pages.items()} == dict.fromkeys(pages, 200)


def assert_the_release_looks_alive(url):
    reply = requests.get(f"{url}/api/v1/builds?stream=4.3.0-0.nightly", timeout=30)
    times = [datetime.fromisoformat(build["built_at"]) for build in reply.json()["builds"]]
    assert len(times) > 20
    assert timedelta() < datetime.now(UTC) - max(times) < timedelta(days=1)


def assert_the_printed_command_reads_the_demo(printed):
    done = crdtrack(command=shlex.split(printed.command), env={"CRDTRACK_CONFIG": printed.config})
    assert "snapshots.storage.example.com" in done.stdout, done.stderr


def assert_the_token_links_the_bug_that_was_left(printed):
    reply = requests.post(
        f"{printed.url}/api/v1/bugs/9/links",
        json={"crd": "alerts.monitoring.example.com", "check": "explain"},
        headers={"Authorization": f"Bearer {printed.token}"},
        timeout=30,
    )
    assert reply.ok, reply.text
    assert {condition["met"] for condition in reply.json()["conditions"]} == {True}


def test_the_stand_in_runs_alone_and_empty_for_the_real_client(tmp_path):
    with in_background(tmp_path / "log", "demo", "--bugzilla-only", "--port", 0) as demo:
        url = demo.wait_for(r"is at (\S+)")
        client = bugzilla.Bugzilla(url, api_key="human", force_rest=True, use_creds=False)

        assert eventually(lambda: client.logged_in, "the login")
        assert client.query({"product": "OpenShift Container Platform"}) == []
        assert Person(url).file("Of a late release", version="5.12.0", target="4.22.z") == 1


def test_the_jira_stand_in_runs_alone_and_empty(tmp_path):
    with in_background(tmp_path / "log", "demo", "--jira-only", "--port", 0) as demo:
        person = JiraPerson(demo.wait_for(r"is at (\S+)"))

        assert person.file("Of a late release", version="5.12.0", target="4.22.z") == "OCPBUGS-1"


@pytest.mark.parametrize("arguments", variants([], ["--bugzilla-only"]))
def test_a_busy_port_is_one_clear_message(arguments):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = crdtrack("demo", "--port", taken.getsockname()[1], *arguments)

    assert (done.returncode, done.stdout) == (2, "")
    (message,) = done.stderr.splitlines()
    assert "already in use" in message
