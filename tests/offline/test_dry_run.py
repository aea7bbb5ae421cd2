"""`--dry-run-on` against a fake API server on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from crdtrack.checks.base import CheckInput
from crdtrack.model.errors import BadInput, Refused, Unreachable
from crdtrack.model.results import Outcome
from crdtrack.offline.dry_run import dry_run_check
from crdtrack.schema import eras
from crdtrack.schema.crd import Crd
from crdtrack.sources.clusters import connection
from tests.checks.admission.building import FIELD, ruled, with_field, with_metadata
from tests.checks.judging import rules
from tests.support.crds import as_yaml, field, v1, v1beta1

TOKEN = "sesame"
CREATED = (201, {"kind": "CustomResourceDefinition"})
RULE = f"{FIELD}.x-kubernetes-validations[0].rule"
SILENCE = object()


def status(code, message="", causes=()):
    listed = [{"field": where, "message": why} for where, why in causes]
    return code, {"kind": "Status", "message": message, "details": {"causes": listed}}


class FakeServer(ThreadingHTTPServer):
    """It gives the next of `replies` to each CRD, and keeps what it was sent in `posts`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.version = (200, {"gitVersion": "v1.34.3+abc"})
        self.probe = status(422)
        self.replies = []
        self.posts = []
        self.held = status(404)
        self.closing = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(*self.server.version if self.path == "/version" else self.server.held)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.posts.append((self.path, body))
        reply = self.server.probe if body == "{}" else self.server.replies.pop(0)
        if self.headers["Authorization"] != f"Bearer {TOKEN}":
            reply = status(401)
        if reply is SILENCE:
            self.server.closing.wait()
        else:
            self.answer(*reply)

    def do_PUT(self):
        self.do_POST()

    def answer(self, code, body, *headers):
        self.send_response(code)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def write_kubeconfig(path, server, token=TOKEN):
    address = f"http://127.0.0.1:{server.server_port}"
    config = {
        "clusters": [{"name": "fake", "cluster": {"server": address}}],
        "users": [{"name": "me", "user": {"token": token}}],
        "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "me"}}],
        "current-context": "fake",
    }
    path.write_text(json.dumps(config))


@pytest.fixture
def kubeconfig(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    return tmp_path / "kubeconfig"


@pytest.fixture
def server(kubeconfig):
    with FakeServer() as fake:
        threading.Thread(target=fake.serve_forever, args=(0.01,), daemon=True).start()
        write_kubeconfig(kubeconfig, fake)
        yield fake
        fake.closing.set()
        fake.shutdown()


def dry_run(*documents, target="cluster:fake"):
    with dry_run_check(target) as check:
        return [check.judge(CheckInput(Crd(document), eras.NEWEST)) for document in documents]


def verdict(server, document, *replies):
    server.replies += replies
    return dry_run(document)[0]


@pytest.mark.parametrize("reply", [CREATED, status(409, "already exists")])
def test_accepted_crd_passes_without_the_warning_about_cel(server, reply):
    judgement = verdict(server, with_field(ruled()), reply)
    assert (judgement.outcome, judgement.findings, judgement.complete) == (Outcome.PASS, (), True)


def test_every_creation_is_a_dry_run_in_the_files_own_api(server):
    server.version = (200, {"gitVersion": "v1.18.8"})
    verdict(server, v1beta1(), CREATED)
    assert all("?dryRun=All&" in path for path, _ in server.posts)
    assert server.posts[-1][0].startswith("/apis/apiextensions.k8s.io/v1beta1/")


def test_crd_is_sent_as_kubectl_would_but_without_what_a_server_set(server):
    dump = with_metadata(with_field(field(maxLength=3.0, other=1)), uid="1", resourceVersion="2")
    verdict(server, dump, CREATED)
    sent = server.posts[-1][1]
    assert '"maxLength":3,"other":1' in sent
    assert json.loads(sent)["metadata"] == v1()["metadata"]


@pytest.mark.parametrize("document", [v1beta1(), v1() | {"apiVersion": "../../api/v1"}])
def test_api_that_is_not_served_is_not_asked(server, document):
    assert rules(verdict(server, document).errors) == ["api-not-served"]
    assert len(server.posts) == 1


def test_cause_that_is_known_offline_keeps_its_rule_and_advice(server):
    judgement = verdict(server, with_field({}), status(422, causes=[(f"{FIELD}.type", "Required")]))
    assert [(finding.rule, finding.path) for finding in judgement.errors] == [
        ("type-missing", "spec.a")
    ]


def test_other_cause_is_given_in_the_servers_words_made_short_and_safe(server):
    words = f"Invalid value: {'x' * 5000}: compilation failed:\n\x1b[31m no such field"
    (finding,) = verdict(server, with_field(ruled()), status(422, causes=[(RULE, words)])).findings
    assert (finding.rule, finding.path, finding.field) == ("server-refused", "spec.a", RULE)
    assert finding.message.endswith("compilation failed: [31m no such field")
    assert len(finding.message) < 700


def test_the_server_has_the_last_word(server):
    assert verdict(server, with_field({}), CREATED).outcome is Outcome.PASS


@pytest.mark.parametrize(
    ("document", "reply", "rule"),
    [
        (v1(annotations={"a": 1}), status(400, "cannot unmarshal"), "undecodable"),
        (v1(), status(403, "admission webhook denied the request"), "server-refused"),
        (v1(), (422, {"kind": "Status", "details": []}), "server-refused"),
    ],
)
def test_refusal_without_causes_fails(server, document, reply, rule):
    judgement = verdict(server, document, reply)
    assert (judgement.outcome, rules(judgement.findings)) == (Outcome.FAIL, [rule])


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (field("int"), (f"{FIELD}.type", "Unsupported value")),
        (ruled(), (RULE, "Forbidden: estimated rule cost exceeds budget by factor of 2x")),
    ],
)
def test_dump_is_only_warned_of_causes_for_creation(server, schema, cause):
    dump = with_metadata(with_field(schema), uid="1")
    judgement = verdict(server, dump, status(422, causes=[cause]))
    assert (judgement.outcome, judgement.complete) == (Outcome.PASS, False)
    assert [finding.field for finding in judgement.findings] == [cause[0]]


@pytest.mark.parametrize(
    ("replies", "outcome", "found"),
    [
        ([CREATED], Outcome.PASS, []),
        ([status(409, "has been modified"), CREATED], Outcome.PASS, []),
        ([status(422, causes=[("spec.scope", "immutable")])], Outcome.FAIL, ["update-refused"]),
        ([status(403, 'User "me" cannot update resource')], Outcome.ERROR, ["no-answer"]),
        ([status(409, "has been modified")] * 3, Outcome.ERROR, ["no-answer"]),
    ],
)
def test_crd_that_the_cluster_has_is_tried_as_an_update(server, replies, outcome, found):
    server.held = 200, with_metadata(v1(), uid="1", resourceVersion="7")

    judgement = verdict(server, v1(), status(409, "already exists"), *replies)

    assert (judgement.outcome, rules(judgement.findings)) == (outcome, found)
    path, body = server.posts[-1]
    assert "/widgets.example.com?dryRun=All&" in path
    assert json.loads(body)["metadata"]["resourceVersion"] == "7"


def test_warning_headers_become_warnings(server):
    headers = [("Warning", r'299 - "unrecognized format \"a, b\""'), ("Warning", '299 - "old"')]
    judgement = verdict(server, v1(), (*CREATED, *headers))
    assert [finding.message for finding in judgement.findings] == [
        'The API server warns: unrecognized format "a, b"',
        "The API server warns: old",
    ]


def test_busy_server_is_asked_again(server):
    busy = (*status(429), ("Retry-After", "0"))
    assert verdict(server, v1(), busy, busy, CREATED).outcome is Outcome.PASS


@pytest.mark.parametrize(
    "reply", [status(500, "etcd"), status(401), (200, "a login page"), (307, {}, ("Location", "/"))]
)
def test_reply_that_is_no_verdict_is_an_error_for_that_crd_alone(server, reply):
    server.replies += [reply, CREATED]
    first, second = dry_run(v1(), v1())
    assert (first.outcome, rules(first.findings)) == (Outcome.ERROR, ["no-answer"])
    assert second.outcome is Outcome.PASS


def test_silent_server_is_waited_for_once(server, monkeypatch):
    server.replies.append(SILENCE)
    with dry_run_check("cluster:") as check:
        monkeypatch.setattr(connection, "ANSWER_SECONDS", 0.05)
        judgements = [check.judge(CheckInput(Crd(v1()), eras.NEWEST)) for _ in range(3)]
    assert all("did not answer in time" in each.findings[0].message for each in judgements)
    assert len(server.posts) <= 2


def test_server_that_would_ignore_the_dry_run_is_sent_nothing(server):
    server.version = (200, {"gitVersion": "v1.11.0+d4cacc0"})
    with pytest.raises(Refused, match=r"a dry run needs 1\.13"):
        dry_run(v1beta1())
    assert server.posts == []


def test_lacking_the_right_to_create_stops_the_run(server):
    server.probe = status(403, 'User "me" cannot create resource "customresourcedefinitions"')
    with pytest.raises(Refused, match="even a dry run needs"):
        dry_run(v1())


@pytest.mark.parametrize(("token", "error"), [("stale", Refused), ("sta\nle", Unreachable)])
def test_bad_token_stops_the_run_without_being_shown(server, kubeconfig, token, error):
    write_kubeconfig(kubeconfig, server, token)
    with pytest.raises(error, match="cluster:fake") as raised:
        dry_run(v1())
    assert "sta" not in str(raised.value)


def test_server_that_is_down_stops_the_run(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(Unreachable, match="cannot reach cluster:fake: nothing answers"):
        dry_run(v1())


def test_other_web_server_stops_the_run(server):
    server.version = (404, "not found")
    with pytest.raises(Unreachable, match="does not answer as a Kubernetes API server"):
        dry_run(v1())


@pytest.mark.parametrize(
    ("content", "target", "words"),
    [
        (None, "cluster:", "there is no kubeconfig at"),
        (f"token: [{TOKEN}", "cluster:", "has no usable current context"),
        ("contexts: []", "cluster:prod", "has no usable context 'prod'"),
        (None, "prod", "write cluster: or cluster:CONTEXT"),
    ],
)
def test_unusable_kubeconfig_or_target_says_so(kubeconfig, content, target, words):
    if content:
        kubeconfig.write_text(content)
    with pytest.raises(BadInput, match=words) as raised:
        dry_run(v1(), target=target)
    assert TOKEN not in str(raised.value)


def test_command_fails_on_the_servers_verdict(server, check):
    server.replies.append(status(422, causes=[(RULE, "compilation failed")]))
    result = check("-", "--dry-run-on", "cluster:", stdin=as_yaml(with_field(ruled())))
    assert result.exit_code == 1
    assert "compilation failed" in result.stdout
