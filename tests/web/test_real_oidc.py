"""Signing in through oidc-provider, a certified OpenID Connect provider, in Chromium.

crdtrack is at localhost and the provider at 127.0.0.1, so that cookies cross sites as in real use.
"""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from crdtrack.access.views import list_audit
from crdtrack.model.people import SERVICE
from tests.conftest import ROOT
from tests.support.apiserver import free_ports
from tests.support.processes import eventually, in_background

pytestmark = pytest.mark.server

SECRET = "c2Vj+cmV0/=:%41 x"
"""With all that RFC 6749 has a client encode before it sends its secret."""
PEOPLE = {
    "u1": {"preferred_username": "tester", "groups": ["quality", "security"]},
    "u2": {"preferred_username": "guest", "groups": ["guests"]},
}


@pytest.fixture
def site(world, tmp_path):
    """Starts the provider and crdtrack with these `oidc` keys, and gives a page that shows it."""
    packages = Path(os.environ.get("NODE_PATH", ""))
    if not (shutil.which("node") and (packages / "oidc-provider").is_dir()):
        pytest.skip("install node, and set NODE_PATH to a folder with the package oidc-provider")
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    (ours, theirs), log = free_ports(2), tmp_path / "provider.log"
    url = f"http://localhost:{ours}"

    def start(**keys):
        script = ROOT / "tests/support/oidc_provider.cjs"
        command = ["node", script, str(theirs), f"{url}/sign-in/oidc/callback", json.dumps(PEOPLE)]
        output = started.enter_context(log.open("w"))
        env = os.environ | {"CLIENT_SECRET": SECRET}
        provider = subprocess.Popen(command, stdout=output, stderr=output, env=env)
        started.enter_context(provider)
        started.callback(provider.terminate)
        (world.folder / "oidc").write_text(SECRET)
        oidc = {
            "issuer": f"http://127.0.0.1:{theirs}",
            "client_id": "crdtrack",
            "client_secret_file": "oidc",
            "scopes": ["profile", "groups"],
            "roles": {"qe": ["quality"]},
            "sees_restricted": ["security"],
        }
        world.configure(public_url=url, web={"oidc": oidc | keys})
        serve = ("serve", "--config", world.config_file, "--port", ours, "--processes", 1)
        started.enter_context(in_background(tmp_path / "log", *serve)).wait_for("(serving on)")
        eventually(lambda: provider.poll() or "listening" in log.read_text(), "the provider")
        assert provider.poll() is None, log.read_text()
        driver = started.enter_context(sync_playwright())
        page = driver.chromium.launch(executable_path=chromium).new_context(base_url=url).new_page()
        page.goto("/failures?release=4.3")
        return page

    with ExitStack() as started:
        yield start


def sign_in(page, account):
    page.get_by_role("link", name="Sign in with").click()
    page.locator("[name=login]").fill(account)
    page.locator("[name=password]").fill("any")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Continue").click()


@pytest.mark.parametrize(
    "client", [{}, {"client_id": "public", "client_secret_file": None}], ids=["secret", "public"]
)
def test_a_person_signs_in_with_the_role_of_their_groups(world, site, client):
    page = site(**client)

    sign_in(page, "u1")

    expect(page).to_have_url("/failures?release=4.3")
    (entry,) = list_audit(world.service, SERVICE, action="session.start").entries
    granted = entry.actor, entry.details["role"], entry.details["sees_restricted"]
    assert granted == ("tester", "qe", True)
    assert "[ok]" in next(x for x in world.run("doctor").stdout.splitlines() if " oidc" in x)


def test_a_form_comes_back_after_signing_in_again_at_the_provider(world, site):
    page = site()
    sign_in(page, "u1")
    expect(page).to_have_url("/failures?release=4.3")
    page.goto("/expectations")
    page.get_by_role("textbox").fill("name: kept")
    other_tab = page.context.new_page()
    other_tab.goto("/")
    other_tab.get_by_role("button", name="Sign out").click()

    page.get_by_role("button", name="Add the expectation").click()
    page.get_by_role("link", name="Sign in with").click()

    expect(page.get_by_role("alert")).to_contain_text("you were signed out")
    expect(page.get_by_role("textbox")).to_have_value("name: kept")


def test_whoever_cancels_or_has_no_role_stays_out_and_a_wrong_secret_is_named(world, site):
    page = site()

    page.get_by_role("link", name="Sign in with").click()
    page.get_by_role("link", name="Cancel").click()
    expect(page.get_by_role("main")).to_contain_text("did not sign you in")
    page.goto("/failures")
    sign_in(page, "u2")
    expect(page.get_by_role("main")).to_contain_text("guest is in no group that has a role")
    assert page.request.get("/api/v1/streams").status == 401

    (world.folder / "oidc").write_text("rotated")
    assert "refuses the client crdtrack or its secret" in world.run("doctor").stdout
