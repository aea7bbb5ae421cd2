"""The tasks that the demo leaves, done in Chromium without JavaScript."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import in_background
from tests.support.serving import serving
from tests.support.standin import Person
from tests.support.world import bad, good, nightly, running_world
from tests.web.pages.browsing import Browser

pytestmark = pytest.mark.server

CRD = "snapshots.storage.example.com"
REASON = "The storage team accepts it for now."
LONG_REASON = "\n".join(["Why?"] * 180)


def test_qe_finds_a_regression_links_its_bug_waives_it_and_reads_readiness(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with in_background(tmp_path / "log", "demo", "--port", 0) as demo, sync_playwright() as driver:
        url = demo.wait_for(r"serving on (\S+)")
        person = Person(demo.wait_for(r"Bugzilla stand-in: +(\S+)"))
        bug = person.file("Snapshots are not structural", status="ON_QA")
        browser = driver.chromium.launch(executable_path=chromium)
        page, problems = browser.new_page(java_script_enabled=False), []
        page.on("console", lambda said: said.type != "error" or problems.append(said.text))
        page.on("request", lambda sent: sent.url.startswith(url) or problems.append(sent.url))
        main, verdict = page.get_by_role("main"), page.locator(".verdict")

        def search(text):
            page.get_by_role("searchbox").fill(text)
            page.keyboard.press("Enter")

        page.goto(url)
        page.get_by_role("link", name="Sign in").click()
        page.get_by_label("Token").fill(demo.wait_for(r"Token to sign in: +(\S+)"))
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Sign out")).to_be_visible()

        page.get_by_role("link", name="openshift/4.3").click()
        stripe = page.locator(".grid tr", has=page.get_by_role("link", name="storage", exact=True))
        stripe.get_by_role("link", name="regression, first bad build").last.click()
        page.get_by_role("row", name=CRD).get_by_role("link", name="fail").last.click()
        expect(page.get_by_role("heading", level=1)).to_have_text(f"structural on {CRD}")
        expect(verdict).to_contain_text("Regression")
        failure = page.url

        page.get_by_label("Bug number or URL").fill(str(bug))
        page.get_by_role("button", name="Link bug").click()
        expect(verdict).to_contain_text("Not verified")
        unmet = main.get_by_role("listitem").filter(has_text="not met").first
        expect(unmet).to_contain_text(re.compile(f"{CRD} fails.*crdtrack check", re.S))

        search("RHBA-DEMO:0005")
        blocker = main.get_by_text(f"structural on {CRD} regressed")
        expect(blocker).to_be_visible()

        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(failure)
        assert page.locator("html").evaluate("page => page.scrollWidth") == 360
        page.get_by_label("Reason").fill(REASON)
        page.get_by_role("button", name="Waive").click()
        expect(page.get_by_role("status")).to_contain_text("Waived until")

        search("RHBA-DEMO:0005")
        expect(verdict).to_contain_text("Blocked")
        expect(main).to_contain_text(REASON)
        expect(blocker).to_have_count(0)
        search("RHBA-DEMO:0001")
        expect(verdict).to_contain_text("Ready")
        assert problems == []


def test_forms_bear_a_double_click_a_reload_and_an_older_tab(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with running_world(tmp_path) as world, sync_playwright() as driver:
        world.arrives(nightly(1), good())
        world.arrives(nightly(2), bad())
        qe = Browser(world)
        with serving(qe.app) as url:
            tabs = driver.chromium.launch(executable_path=chromium).new_context(base_url=url)
            page, older = tabs.new_page(), tabs.new_page()
            failure = f"/failures/{world.failure().id}"

            def sign_in(tab):
                tab.get_by_label("Token").fill(qe.token)
                tab.keyboard.press("Enter")
                expect(tab.get_by_role("button", name="Sign out")).to_be_visible()

            for tab in (older, page):
                tab.goto(failure)
            sign_in(page)
            sign_in(older)

            page.get_by_label("Reason").fill(LONG_REASON)
            older.get_by_role("button", name="Sign out").click()
            expect(older.get_by_role("status")).to_have_text("You are signed out.")
            page.get_by_role("button", name="Waive").click()
            sign_in(page)
            page.reload()
            expect(page.get_by_label("Reason")).to_have_value(LONG_REASON)
            page.get_by_role("button", name="Waive").click()
            expect(page.get_by_role("status")).to_contain_text("Waived until")

            page.get_by_text("File a new bug").click()
            page.get_by_label("Component", exact=True).fill("Samples")
            # Chromium joins two clicks that come before the first request has left.
            page.get_by_role("button", name="File in Bugzilla").evaluate(
                "button => { button.click(); setTimeout(() => button.click(), 20) }"
            )
            expect(page.get_by_role("status")).to_have_text("Bug 1 is filed.")
            assert len(world.person.bugs()) == 1

            page.get_by_role("button", name="Remove link").click()
            expect(page.get_by_role("alert")).to_contain_text("leaves the backport matrix")
            page.get_by_role("button", name="Remove it").dblclick()
            page.get_by_role("button", name="Undo").click()
            expect(page.get_by_role("status")).to_have_text("The link is back.")
