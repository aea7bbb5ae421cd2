"""What only a browser can tell of the pages that people read: their layout, and the API page."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from crdtrack.advisories.actions import advisories, waivers
from crdtrack.verification.actions import link_bug
from crdtrack.web.app import create_app
from tests.support.crds import as_yaml
from tests.support.jira_world import TRACKERS, world_on
from tests.support.serving import serving
from tests.support.world import QE, bad, good, nightly

pytestmark = pytest.mark.server

WORD = "Unbreakable" * 18
OPERATOR = "long" * 15
CRD = f"{OPERATOR}.{'group' * 12}.example.com"
TOO_WIDE = """() => [...document.querySelectorAll("html, .scroll:not(.from-the-end), td, th")]
    .filter(each => !each.closest(".grid") && each.scrollWidth > each.clientWidth + 1)
    .map(each => each.tagName + " " + each.innerText.slice(0, 40))"""


@contextmanager
def browsing(world):
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    world.configure(anonymous_read=True)
    with serving(create_app(world.service)) as url, sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page(base_url=url)


@pytest.mark.parametrize("tracker", TRACKERS[:2])
def test_long_words_push_nothing_off_the_screen_and_filters_forgive(tmp_path, tracker):
    with world_on(tracker, tmp_path) as world:
        for day, crd in ((1, good), (2, bad)):
            files = {f"0000_50_cluster-{OPERATOR}-operator_00_crd.yaml": as_yaml(crd(name=CRD))}
            world.arrives(nightly(day), files=files)
        bug = world.person.file(WORD, status="ON_QA")
        link_bug(world.service, QE, bug, CRD, "explain")
        advisories.create_advisory(world.service, QE, WORD[:90], "4.3", [bug])
        waivers.waive(world.service, QE, "4.3", CRD, "explain", WORD)
        world.sync()
        urls = ["/", "/failures", "/failures/1", "/bugs", f"/bugs/{bug}", "/builds/2", "/backports"]
        urls += ["/advisories", "/advisories/1", "/operators", f"/operators/{OPERATOR}"]
        urls += ["/releases/openshift/4.3", "/activity", "/activity/events", "/search?q=long"]
        urls += [f"/backports/{bug}", f"/failures?release={WORD}"]

        with browsing(world) as page:
            too_wide = {}
            for url in urls:
                assert page.goto(url).status == 200
                for width in (1280, 360):
                    page.set_viewport_size({"width": width, "height": 700})
                    too_wide[url, width] = page.evaluate(TOO_WIDE)
            assert {place: found for place, found in too_wide.items() if found} == {}

            page.goto("/activity")
            page.get_by_label("Bug", exact=True).fill(f"#{bug}".lower())
            page.get_by_label("Action").fill("Link")
            page.get_by_role("button", name="Filter").click()
            expect(page.get_by_label("Action")).to_have_value("bug.link")
            page.get_by_role("listitem").get_by_role("link", name=f"bug {bug}").click()
            page.get_by_role("link", name="Audit trail").click()
            expect(page.get_by_label("Bug", exact=True)).to_have_value(str(bug))


def test_the_api_page_shows_a_plain_example_and_leads_back(world):
    with browsing(world) as page:
        page.goto("/api/v1/")
        page.get_by_role("button", name="POST /api/v1/waivers Stop").click()
        assert "widgets.example.com" in page.locator(".body-param__example").inner_text()

        page.get_by_role("link", name="Back to crdtrack").click()

        expect(page.get_by_role("link", name="openshift/4.3")).to_be_visible()
