"""What the command line says when the server, or the way to it, is not as it should be."""

import json
import socket

import pytest
from werkzeug.wrappers import Request, Response

from crdtrack.access.actions import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.web.app import create_app
from tests.support.logins import write_certificate
from tests.support.serving import run_remotely, serving
from tests.support.world import WIDGETS, bad, nightly, running_world

TOKEN = "crdtrack_secret"
STREAM = "4.3.0-0.nightly"
WAIVE = ("waive", "--release", "4.3", "--crd", WIDGETS, "--check", "explain", "--reason", "Fine.")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with running_world(tmp_path_factory.mktemp("site")) as world:
        world.arrives(nightly(1), bad())
        world.bug = world.linked_bug()
        world.sync()
        world.app = create_app(world.service)
        world.tokens = {
            role: create_token(world.service, SERVICE, Actor(f"a-{role}", role)) for role in Role
        }
        with serving(world.app) as world.url:
            yield world


def complaint(done):
    assert (done.status, done.stdout) == (2, "")
    (line,) = done.stderr.splitlines()
    return line


def recording(seen, reply):
    return Request.application(lambda request: seen.append(request.path) or reply)


@pytest.mark.parametrize(
    ("url", "token", "saying"),
    [
        ("https://a.invalid", "", "$CRDTRACK_URL is set and $CRDTRACK_TOKEN is not"),
        ("", TOKEN, "$CRDTRACK_TOKEN is set and $CRDTRACK_URL is not"),
        ("https://a.invalid", f"{TOKEN}\nX: é", "is not a token"),
        (TOKEN, TOKEN, "must be a URL"),
        ("https://[", TOKEN, "must be a URL"),
        (f"https://me:{TOKEN}@a.invalid", TOKEN, "must have no login"),
        ("http://a.invalid", TOKEN, "must be https://"),
        ("HTTP://127.0.0.1.a.invalid", TOKEN, "must be https://"),
    ],
)
def test_wrong_variables_are_refused_before_anything_is_sent(monkeypatch, url, token, saying):
    monkeypatch.delattr(socket, "getaddrinfo")

    assert saying in complaint(run_remotely(url, token, "failures"))


def test_a_server_that_is_down_is_named():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"

        said = complaint(run_remotely(url, TOKEN, "failures"))

    assert said == f"crdtrack: no answer from {url}: Connection refused"


@pytest.mark.parametrize(
    ("status", "body", "saying"),
    [
        (200, "<html>Sign in</html>", "no proxy asks for a login"),
        (403, "<html>Sign in</html>", "no proxy asks for a login"),
        (502, "Bad gateway", "crdtrack is down"),
        (200, '{"paths": 1}', "is not crdtrack"),
        (200, '{"info": {"title": "crdtrack"}, "paths": {}}', "has no operation list_failures"),
        (400, json.dumps({"title": "Bad", "detail": f"Bad\n{TOKEN}"}), "Bad ..."),
    ],
)
def test_an_answer_that_is_not_the_apis_gets_one_line(status, body, saying):
    with serving(Response(body, status)) as url:
        assert saying in complaint(run_remotely(url, TOKEN, "failures"))


def test_a_redirect_is_not_followed():
    seen = []
    with (
        serving(recording(seen, Response())) as elsewhere,
        serving(Response(status=307, headers={"Location": f"{elsewhere}/in?state=1"})) as url,
    ):
        said = complaint(run_remotely(url, TOKEN, "failures"))

    assert (f"redirects to {elsewhere}/in," in said, seen) == (True, [])


def test_plain_http_goes_through_no_proxy(site):
    seen = []
    with serving(recording(seen, Response())) as proxy:
        done = run_remotely(site.url, site.tokens["qe"], "failures", http_proxy=proxy, no_proxy="")

    assert (done.status, seen) == (0, [])


def test_a_certificate_is_checked_and_no_netrc_replaces_the_token(site, tmp_path):
    certificate, key = write_certificate(tmp_path)
    (tmp_path / "netrc").write_text("default login me password mine")
    trusting = {"REQUESTS_CA_BUNDLE": str(certificate), "NETRC": str(tmp_path / "netrc")}

    with serving(site.app, ssl_context=(certificate, key)) as url:
        assert "REQUESTS_CA_BUNDLE" in complaint(run_remotely(url, site.tokens["qe"], "failures"))
        assert run_remotely(f"{url}/api/v1/", site.tokens["qe"], "failures", **trusting).status == 0


def test_a_command_runs_as_the_tokens_owner(site):
    def run(role, *words):
        return run_remotely(site.url, site.tokens.get(role, TOKEN), *words)

    assert "refused $CRDTRACK_TOKEN: the token is unknown" in complaint(run(None, "failures"))
    assert "needs the qe role, and a-viewer is viewer" in complaint(run("viewer", *WAIVE))
    assert "needs the admin role" in complaint(run("qe", "sync"))
    assert "leave out --author" in complaint(run("qe", *WAIVE, "--author", "Boss"))
    assert run("qe", *WAIVE, "--format", "json").json["author"] == "a-qe"
    assert run("viewer", "queue", "--format", "json").json["bugs"][0]["id"] == site.bug
    assert "not tracked" in complaint(run("viewer", "bug", "show", site.person.file("Other")))


def test_a_config_does_not_get_around_the_token(site):
    done = run_remotely(site.url, site.tokens["viewer"], "--config", site.config_file, *WAIVE)

    assert (done.status, "--config is not read" in done.stderr) == (2, True)


@pytest.mark.parametrize("name", ["..", "../tokens/a-qe", "a-qe?x", "a-qe#"])
def test_a_name_leads_to_no_other_route(site, name):
    done = run_remotely(site.url, site.tokens["admin"], "token", "revoke", name)

    assert "no token named" in complaint(done)


def test_a_newer_server_may_add_fields_but_an_unknown_state_is_not_guessed(site):
    def newer(**changes):
        def grow(found):
            return {"added": [1], **found, **{k: v for k, v in changes.items() if k in found}}

        @Request.application
        def app(request):
            reply = Response.from_app(site.app, request.environ)
            if request.path.endswith("/failures"):
                data = json.loads(reply.data, object_hook=lambda d: d if STREAM in d else grow(d))
                reply.data = json.dumps(data)
            return reply

        with serving(app) as url:
            return run_remotely(url, site.tokens["viewer"], "failures")

    assert newer() == site.run("failures")
    assert "use its version of crdtrack" in complaint(newer(state="frozen"))
