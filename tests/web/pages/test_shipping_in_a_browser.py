"""A release lead's tasks in the demo, done in Chromium without JavaScript."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import in_background
from tests.support.standin import Person

pytestmark = pytest.mark.server

NAME = "RHBA-2030:0001"


def test_a_lead_imports_an_advisory_and_waives_pins_and_drops_it(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with in_background(tmp_path / "log", "demo", "--port", 0) as demo, sync_playwright() as driver:
        url = demo.wait_for(r"serving on (\S+)")
        person = Person(demo.wait_for(r"Bugzilla stand-in: +(\S+)"))
        unfixed, fixed = (person.file("A fault", status=each) for each in ("ASSIGNED", "VERIFIED"))
        erratum = {
            "errata": {"rhba": {"id": 9, "fulladvisory": NAME}},
            "bugs": {"idsfixed": [unfixed]},
        }
        (tmp_path / "erratum.json").write_text(json.dumps(erratum))
        page = driver.chromium.launch(executable_path=chromium).new_page(java_script_enabled=False)
        main, verdict = page.get_by_role("main"), page.locator(".verdict")

        def press(label):
            page.get_by_role("button", name=label, exact=True).first.click()

        page.goto(f"{url}/advisories")
        page.get_by_role("link", name="Sign in").first.click()
        page.get_by_label("Token").fill(demo.wait_for(r"Token to sign in: +(\S+)"))
        page.keyboard.press("Enter")

        page.get_by_label("File", exact=True).set_input_files(tmp_path / "erratum.json")
        press("Import")
        expect(page.get_by_role("heading", level=1)).to_have_text(NAME)
        expect(verdict).to_contain_text("Blocked")

        press("Take it out")
        press("Read Bugzilla now")
        page.get_by_label(f"Bug {fixed} ").check()
        press("Attach the ticked bugs")
        expect(page.get_by_role("status")).to_contain_text(f"Attached: {fixed}.")

        page.set_viewport_size({"width": 360, "height": 700})
        regressions = main.locator("details", has=page.get_by_text("Waive it", exact=True))
        for left in range(regressions.count(), 0, -1):
            expect(regressions).to_have_count(left)
            regressions.first.locator("summary").click()
            assert page.locator("html").evaluate("page => page.scrollWidth") == 360
            regressions.first.get_by_label("Reason").fill("Accepted for this erratum.")
            regressions.first.get_by_role("button", name="Waive").click()
        expect(main).to_contain_text("Accepted for this erratum.")
        expect(verdict).to_contain_text("Ready")

        page.get_by_label("Build to pin").select_option(index=1)
        press("Pin")
        expect(page.get_by_role("button", name="Unpin")).to_be_visible()
        press("Drop it")
        expect(verdict).to_contain_text("Dropped")
