"""Signing in with a token, and what surrounds every request."""

import io
from contextlib import closing

import pytest

from crdtrack.access.actions import issue_token
from crdtrack.features import open_service
from crdtrack.model.errors import Unreachable
from crdtrack.model.people import SERVICE, Role
from crdtrack.web.app import create_app
from tests.support.signing_in import csrf, is_signed_in, sign_in

FORWARDED = {
    "X-Forwarded-Proto": "https",
    "X-Forwarded-Host": "qe.example.com",
    "X-Forwarded-Prefix": "/crds/",
}


@pytest.fixture
def browser(client_for):
    return client_for()


def with_cookie_of(browser, other):
    other.set_cookie("crdtrack", browser.get_cookie("crdtrack").value)
    return other


def test_signing_in_leads_back_to_the_page_that_was_asked_for(browser, token_for):
    form = browser.get("/?release=4.3&q=a%26b+%C3%A9", follow_redirects=True)

    reply = sign_in(browser, f" {token_for('qe')}\n", next=form.request.args["next"])

    assert reply.location == "/?release=4.3&q=a%26b+%C3%A9"
    assert "qe-False" in browser.get("/").text


def test_signing_in_never_leads_to_another_site(browser, token_for):
    token = token_for("qe")
    away = ["//evil.example", "https://evil.example", "/\\evil.example", "/\t/evil.example"]
    away += ["\\/evil.example", "javascript:alert(1)", " //evil.example", "/a\n", "evil.example"]

    assert {sign_in(browser, token, next=each).location for each in away} == {"/"}


def test_a_wrong_token_signs_nobody_in_and_is_not_shown(browser):
    reply = sign_in(browser, "crdtrack_mistyped")

    assert (reply.status_code, is_signed_in(browser)) == (403, False)
    assert "unknown, has expired or was revoked" in reply.text
    assert "crdtrack_mistyped" not in reply.text


def test_another_site_can_sign_nobody_in_or_out(browser, token_for):
    token, early = token_for("qe"), csrf(browser)
    assert browser.post("/sign-in", data={"token": token}).status_code == 403
    assert not is_signed_in(browser)

    sign_in(browser, token)

    assert browser.post("/sign-out").status_code == 403
    assert browser.post("/sign-out", data=early).status_code == 403
    assert is_signed_in(browser)


def test_another_process_knows_the_session_until_it_is_signed_out(world, browser, token_for):
    sign_in(browser, token_for("qe"))
    with closing(open_service(world.service.config)) as service:
        copy = with_cookie_of(browser, create_app(service).test_client())
        assert is_signed_in(copy)

        reply = browser.post("/sign-out", data=csrf(browser), follow_redirects=True)

        assert "You are signed out." in reply.text
        assert (is_signed_in(browser), is_signed_in(copy)) == (False, False)


def test_signing_in_again_ends_the_session_before(browser, client_for, token_for):
    sign_in(browser, token_for("admin"))
    copy = with_cookie_of(browser, client_for())

    sign_in(browser, token_for("viewer"))

    assert (is_signed_in(browser), is_signed_in(copy)) == (True, False)


@pytest.mark.parametrize(("session", "token"), [("2h", "9h"), ("9h", "2h")])
def test_a_session_ends_with_its_own_lifetime_or_its_tokens(world, client_for, session, token):
    world.configure(web={"session_lifetime": session})
    browser = client_for()
    secret = issue_token(world.service, SERVICE, "lead", Role.QE, expires_in=token).token
    sign_in(browser, secret)
    world.wait(hours=1)
    assert is_signed_in(browser)

    world.wait(hours=1)

    assert not is_signed_in(browser)
    assert sign_in(browser, secret).status_code == (403 if token == "2h" else 303)


def test_revoking_a_token_ends_its_sessions_for_good(world, browser, token_for):
    sign_in(browser, token_for("qe"))

    world.run("token", "revoke", "qe-False")
    token_for("qe")

    assert not is_signed_in(browser)


def test_the_cookie_is_out_of_reach_of_scripts_other_sites_and_plain_http(world, client_for):
    def cookie(**request):
        first, *rest = client_for().get("/sign-in", **request).headers["Set-Cookie"].split("; ")
        return {first.partition("=")[0], *rest}

    always = {"HttpOnly", "SameSite=Lax", "Path=/"}
    assert cookie() == always | {"crdtrack"}
    assert cookie(base_url="https://localhost") == always | {"__Host-crdtrack", "Secure"}
    world.configure(public_url="https://qe.example.com")
    assert cookie() == always | {"__Host-crdtrack", "Secure"}


def test_a_trusted_proxy_sets_the_address_of_links_cookies_and_the_api(world, client_for):
    world.configure(web={"trusted_proxies": ["10.0.0.0/8"]})
    browser = client_for()
    browser.environ_base["REMOTE_ADDR"] = "::ffff:10.1.2.3"

    assert browser.get("/", headers=FORWARDED).location == "/crds/sign-in?next=/"
    form = browser.get("/sign-in", headers=FORWARDED)
    assert 'action="/crds/sign-in"' in form.text
    assert form.headers["Set-Cookie"].startswith("__Secure-crdtrack=")
    assert "Path=/crds;" in form.headers["Set-Cookie"]
    document = browser.get("/api/v1/openapi.json", headers=FORWARDED).json
    assert document["servers"] == [{"url": "/crds"}]
    odd = browser.get("/", headers={"X-Forwarded-Prefix": "//evil.example"})
    assert odd.location == "/sign-in?next=/"


@pytest.mark.parametrize("trusted", [[], ["10.0.0.0/8"]])
def test_forwarded_headers_from_anyone_else_are_ignored(world, client_for, trusted):
    world.configure(web={"trusted_proxies": trusted})

    assert client_for().get("/", headers=FORWARDED).location == "/sign-in?next=/"


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_may_be_as_large_as_the_limit_and_no_larger(world, client_for, chunked):
    world.configure(web={"largest_body_kib": 16})
    client = client_for("qe")

    def post(path, size):
        unstated = {"HTTP_TRANSFER_ENCODING": "chunked", "wsgi.input_terminated": True}
        return client.post(
            path,
            input_stream=io.BytesIO(b'{"name": "A", "release": "4.3"}'.ljust(size)),
            content_type="application/json",
            environ_overrides=unstated if chunked else {},
        )

    assert post("/api/v1/advisories", 16 * 1024).status_code == 201
    assert post("/api/v1/advisories", 16 * 1024 + 1).json["status"] == 413
    assert post("/sign-in", 100_000).status_code == 413
    assert "no stream named lab" in post("/api/v1/streams/lab/dumps", 100_000).text
    assert "larger than the 64 MiB" in post("/api/v1/streams/lab/dumps", 64 * 2**20 + 1).text


def test_a_strangers_dump_is_not_read(browser):
    dump = io.BytesIO(b"kind: List")

    assert browser.post("/api/v1/streams/lab/dumps", input_stream=dump).status_code == 401
    assert dump.tell() == 0


def test_an_anonymous_reader_who_signs_in_comes_back_to_the_same_page(world, client_for):
    world.configure(anonymous_read=True)

    page = client_for().get("/failures?show=all").text

    assert 'href="/sign-in?next=/failures?show%3Dall"' in page


def test_errors_are_problems_under_the_api_and_pages_elsewhere(world):
    def fault():
        raise ZeroDivisionError("an internal detail")

    app = create_app(world.service)
    app.add_url_rule("/fault", view_func=fault)
    app.add_url_rule("/api/v1/fault", view_func=fault)
    client = app.test_client()

    for path, status in (("/nothing", 404), ("/fault", 500)):
        page, problem = client.get(path), client.get(f"/api/v1{path}")
        assert (page.status_code, page.mimetype) == (status, "text/html")
        assert (problem.json["status"], problem.mimetype) == (status, "application/problem+json")
        assert "internal detail" not in page.text + problem.text
    assert "POST" in client.get("/sign-out").headers["Allow"]


def test_a_database_that_is_down_is_a_503_that_does_not_name_it(
    world, browser, token_for, monkeypatch
):
    def down():
        raise Unreachable("database postgresql://db.internal/crdtrack: connection refused")

    sign_in(browser, token_for("qe"))
    monkeypatch.setattr(world.service.database, "read", down)

    for path in ("/", "/api/v1/streams"):
        reply = browser.get(path)
        assert (reply.status_code, "db.internal" in reply.text) == (503, False)
