"""The demo's pages in a real browser."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import in_background

pytestmark = pytest.mark.server


def test_the_api_can_be_tried_from_its_docs_page_without_any_outside_request(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with in_background(tmp_path / "log", "demo", "--port", 0) as demo, sync_playwright() as driver:
        url = demo.wait_for(r"serving on (\S+)")
        page = driver.chromium.launch(executable_path=chromium).new_page()
        hosts, errors = set(), []
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.on("pageerror", errors.append)

        page.goto(url)
        page.get_by_role("link", name="Browse and try the API").click()
        page.get_by_text("List failures, with their first bad").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()

        expect(page.locator(".live-responses-table")).to_contain_text("sprockets.demo.example.com")
        assert (hosts - {None}, errors) == ({"127.0.0.1"}, [])
