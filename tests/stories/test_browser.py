"""Signing in, and the API's docs page, in a real browser and behind a path prefix."""

import shutil
import threading
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.exceptions import NotFound
from werkzeug.serving import make_server

from crdtrack.access.actions import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.web.app import create_app
from tests.support.oidc import CLIENT, SECRET, running_provider
from tests.support.world import WIDGETS, bad, nightly

pytestmark = pytest.mark.server

PREFIX = "/crds"


def through_proxy(app):
    """What a reverse proxy does to a request. Nothing outside the prefix reaches the app."""

    def forward(environ, start_response):
        if not environ["PATH_INFO"].startswith(f"{PREFIX}/"):
            return NotFound()(environ, start_response)
        path = environ["PATH_INFO"].removeprefix(PREFIX)
        return app(environ | {"PATH_INFO": path, "HTTP_X_FORWARDED_PREFIX": PREFIX}, start_response)

    return forward


@pytest.fixture
def url(world):
    world.arrives(nightly(1), bad())
    (world.folder / "oidc").write_text(SECRET)
    with running_provider() as provider:
        oidc = {"issuer": provider.url, "client_id": CLIENT, "client_secret_file": "oidc"}
        oidc["roles"] = {"qe": ["quality"]}
        world.configure(web={"oidc": oidc, "trusted_proxies": ["127.0.0.1"]})
        app = through_proxy(create_app(world.service))
        server = make_server("127.0.0.1", 0, app, threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://localhost:{server.port}{PREFIX}"  # Another site than the provider's.
        server.shutdown()


@pytest.fixture
def page():
    """Fails the test on a script's error, a breach of the policy or an outside request."""
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        hosts, errors = set(), []
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.on("pageerror", errors.append)
        page.on("console", lambda line: line.type == "error" and errors.append(line.text))
        yield page
    assert (hosts - {None, "127.0.0.1", "localhost"}, errors) == (set(), [])


def test_a_person_signs_in_either_way_and_tries_the_api_from_its_docs_page(world, url, page):
    page.goto(f"{url}/")
    page.get_by_label("token").fill(create_token(world.service, SERVICE, Actor("lead", Role.ADMIN)))
    page.keyboard.press("Enter")
    expect(page.get_by_role("banner")).to_contain_text("lead")
    assert (page.url, page.evaluate("document.cookie")) == (f"{url}/", "")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("status")).to_have_text("You are signed out.")
    page.get_by_role("link", name="Sign in with single sign-on").click()
    expect(page.get_by_role("banner")).to_contain_text("tester")

    page.goto(f"{url}/api/v1/")
    page.get_by_text("List failures, with their first bad").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text(WIDGETS)
    page.get_by_role("button", name="Authorize", exact=True).click()
    expect(page.get_by_text("Available authorizations")).to_be_visible()
