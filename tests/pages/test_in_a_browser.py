"""The real tasks, in Chromium, against the real server."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from crdtrack.actions.tokens import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from tests.pages.scene import ADVISORY, publish
from tests.support.processes import in_background
from tests.support.world import nightly

pytestmark = pytest.mark.server


def test_qe_follows_a_regression_to_a_ready_advisory(world, tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    publish(world, nightly(1), {})
    world.sync()
    publish(world, nightly(2), {"widget": "undescribed"})
    world.sync()
    bug = world.person.file("oc explain widgets is empty", status="ON_QA")
    world.advisory()
    token = create_token(world.service, SERVICE, Actor("tester", Role.QE))
    serve = ("--config", world.config_file, "serve", "--port", 0)

    with in_background(tmp_path / "log", *serve) as server, sync_playwright() as driver:
        url = server.wait_for(r"serving on (\S+)")
        browser = driver.chromium.launch(executable_path=chromium)
        page, problems = browser.new_page(java_script_enabled=False), []
        page.on("console", lambda said: said.type != "error" or problems.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
        main = page.get_by_role("main")

        def search(text):
            page.get_by_role("searchbox").fill(text)
            page.keyboard.press("Enter")

        page.goto(url)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        page.get_by_role("link", name=ADVISORY).click()
        expect(page.locator(".verdict")).to_contain_text("Blocked")

        page.get_by_role("link", name="openshift/4.3").click()
        page.get_by_role("link", name="regression, first bad build").click()
        expect(page.locator(".verdict")).to_contain_text(f"Failing since {nightly(2)}")
        failure = page.url

        page.get_by_label("Bug number or URL").fill(str(bug))
        page.get_by_role("button", name="Link bug").click()
        expect(page.locator(".verdict")).to_contain_text("Not verified")
        unmet = main.get_by_role("listitem").filter(has_text="not met")
        expect(unmet).to_contain_text(re.compile(f"{nightly(2)}.*fails.*crdtrack check", re.S))

        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(failure)
        assert page.locator("html").evaluate("page => page.scrollWidth") == 360
        page.get_by_label("Reason").fill("Nobody runs oc explain on it.")
        page.get_by_role("button", name="Waive").click()
        expect(page.get_by_role("status")).to_contain_text("It is waived")

        search(ADVISORY)
        expect(page.locator(".verdict")).to_contain_text("Ready")
        expect(main).to_contain_text("Nobody runs oc explain on it.")
        assert problems == []
