"""Bug 1769016 from detection to erratum: real images, a real registry, real processes."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import requests

from crdtrack.demo.stage import Receiver
from tests.support.docker_registry import DockerRegistry, unpack_payloads
from tests.support.processes import crdtrack, in_background
from tests.support.standin import Person, StandIn

pytestmark = pytest.mark.server

BASELINE = "4.3.0-0.nightly-2019-10-18-051534"
REGRESSED = "4.3.0-0.nightly-2019-11-02-092336"
UNFIXED = "4.3.0-0.nightly-2019-11-13-233341"
FIXED_IN_CI = "4.3.0-0.ci-2019-11-15-040751"
FIXED = "4.3.0-0.nightly-2019-11-19-122017"

OCM = "openshiftcontrollermanagers.operator.openshift.io"
DNS_RECORDS = "dnsrecords.ingress.operator.openshift.io"
ADVISORY = "RHBA-2020:0062"

CONFIG = """
database: sqlite:///crdtrack.db
streams:
  - name: 4.3.0-0.nightly
    release: "4.3"
    kind: nightly
    registry: {{repository: {repository}, tags: "4.3.0-0.nightly-*"}}
    schedule: "0 0 29 2 *"
  - name: 4.3.0-0.ci
    release: "4.3"
    kind: ci
    registry: {{repository: {repository}, tags: "4.3.0-0.ci-*"}}
    schedule: "0 0 29 2 *"
bugzilla:
  url: {bugzilla}
  product: OpenShift Container Platform
  release_field: target_milestone
  write: true
  schedule: "0 0 29 2 *"
webhooks:
  - url: {hook}
    secret_env: HOOK_SECRET
"""


class CommandLine:
    def __init__(self, env):
        self.env = env

    def run(self, *arguments, expect=(0,)):
        done = crdtrack(*arguments, "--format", "json", env=self.env)
        assert done.returncode in expect, done.stderr
        return json.loads(done.stdout)

    def failures(self):
        return self.run("failures", "--release", "4.3")["failures"]

    def link(self, bug, failure):
        self.run("bug", "link", bug, "--crd", failure["crd"], "--check", failure["check"])

    def bug(self, bug):
        return self.run("bug", "show", bug, expect=(0, 1))

    def create_advisory(self, bug):
        self.run("advisory", "create", ADVISORY, "--release", "4.3", "--bug", bug)

    def readiness(self):
        return self.run("advisory", "status", ADVISORY, expect=(0, 1))

    def waive(self, crd):
        self.run(
            "waive", "--release", "4.3", "--crd", crd, "--check", "explain", "--reason", "Internal"
        )


class Api:
    def __init__(self, url, token):
        self._url, self._headers = f"{url}/api/v1", {"Authorization": f"Bearer {token}"}

    def _call(self, path, body=None):
        method = "POST" if body else "GET"
        reply = requests.request(
            method, self._url + path, json=body, headers=self._headers, timeout=30
        )
        assert reply.ok, reply.text
        return reply.json()

    def failures(self):
        return self._call("/failures?release=4.3")["failures"]

    def link(self, bug, failure):
        self._call(f"/failures/{failure['id']}/bugs", {"bug": bug})

    def bug(self, bug):
        return self._call(f"/bugs/{bug}")

    def create_advisory(self, bug):
        self._call("/advisories", {"name": ADVISORY, "release": "4.3", "bugs": [bug]})

    def readiness(self):
        return self._call(f"/advisories/{ADVISORY}/readiness")

    def waive(self, crd):
        self._call(
            "/waivers", {"release": "4.3", "crd": crd, "check": "explain", "reason": "Internal"}
        )


@pytest.fixture(params=["command line", "API"])
def scene(request, shared, tmp_path):
    layout = unpack_payloads(shared, tmp_path)
    with ExitStack() as stack:
        registry = stack.enter_context(DockerRegistry(tmp_path / "registry"))
        bugzilla, receiver = stack.enter_context(StandIn()), stack.enter_context(Receiver())
        config = tmp_path / "crdtrack.yaml"
        config.write_text(
            CONFIG.format(repository=registry.repository, bugzilla=bugzilla.url, hook=receiver.url)
        )
        env = {
            "CRDTRACK_CONFIG": str(config),
            "CRDTRACK_BUGZILLA_API_KEY": "bot",
            "HOOK_SECRET": receiver.secret,
        }
        user = command_line = CommandLine(env)
        registry.push(layout, BASELINE)
        assert command_line.run("sync")["scanned"] == [BASELINE]
        if request.param == "API":
            token = crdtrack("token", "create", "qe", "--role", "qe", env=env).stdout.strip()
            server = stack.enter_context(
                in_background(tmp_path / "log", "serve", "--port", 0, env=env)
            )
            user = Api(server.wait_for(r"serving on (\S+)"), token)
            server.wait_for("(the first sync is done)")

        def arrives(tag):
            registry.push(layout, tag)
            assert command_line.run("sync")["scanned"] == [tag]

        yield SimpleNamespace(
            user=user,
            arrives=arrives,
            sync=lambda: command_line.run("sync"),
            person=Person(bugzilla.url),
            sent=lambda: [message["type"] for message in receiver.messages],
            receiver=receiver,
        )


def blockers(user):
    answer = user.readiness()
    return answer["readiness"], answer["build"], {reason["crd"] for reason in answer["reasons"]}


def test_the_empty_explain_regression_from_detection_to_erratum(scene):
    user, person = scene.user, scene.person

    # 1. The baseline.
    assert scene.sent() == []
    assert not any(failure["regression"] for failure in user.failures())

    # 2. The regression.
    scene.arrives(REGRESSED)
    regressions = {failure["crd"]: failure for failure in user.failures() if failure["regression"]}
    assert len(regressions) == 5
    assert {failure["check"] for failure in regressions.values()} == {"explain"}
    assert regressions[OCM]["operator"] == "openshift-controller-manager"
    history = regressions[OCM]["streams"]["4.3.0-0.nightly"]
    assert (history["last_good"], history["first_bad"]) == (BASELINE, REGRESSED)
    assert history["cause"]["changed"] == ["crd", "kubernetes"]
    assert regressions[DNS_RECORDS]["streams"]["4.3.0-0.nightly"]["cause"]["changed"] == [
        "kubernetes"
    ]
    assert scene.sent() == ["build.regressed"]
    announced = scene.receiver.messages[0]["data"]["failures"]
    assert {failure["crd"] for failure in announced} == regressions.keys()

    # 3. A bug, and a nightly without the fix.
    bug = person.file("oc explain openshiftcontrollermanagers is empty", target="4.3.0")
    user.link(bug, regressions[OCM])
    user.create_advisory(bug)
    person.update(bug, status="ON_QA")
    scene.arrives(UNFIXED)
    assert (person.bug(bug)["status"], person.comments(bug)) == ("ON_QA", [])
    (unmet,) = [each["message"] for each in user.bug(bug)["conditions"] if not each["met"]]
    assert UNFIXED in unmet
    assert "preserveUnknownFields" in unmet

    # 4. The fix, in CI.
    scene.arrives(FIXED_IN_CI)
    (comment,) = person.comments(bug)
    assert person.bug(bug)["status"] == "VERIFIED"
    assert f"Verified in {FIXED_IN_CI}" in comment
    assert f"{UNFIXED}, lacks the fix" in comment
    assert blockers(user) == ("blocked", UNFIXED, {OCM, DNS_RECORDS})

    # 5. The fix in a nightly, and a waiver.
    scene.arrives(FIXED)
    assert blockers(user) == ("blocked", FIXED, {DNS_RECORDS})
    user.waive(DNS_RECORDS)
    assert blockers(user) == ("ready", FIXED, set())

    scene.sync()

    # 6. Nothing more.
    before = user.failures()
    assert not any(scene.sync().values())
    assert (user.failures(), len(person.comments(bug))) == (before, 1)
    news = [kind for kind in scene.sent() if kind != "build.recovered"]
    assert news == ["build.regressed", "bug.verified", "advisory.ready"]
