"""Lost CRDs and new findings on the pages."""

from tests.support.world import GADGETS, good, nightly, untyped
from tests.web.pages.browsing import Browser


def row(browser):
    (grid,) = browser.client.get("/api/v1/releases/openshift/4.3").json["grids"]
    return [(cell["state"], cell["starts"]) for cell in grid["cells"]["widget"]]


def test_a_lost_crd_shows_as_a_regression_and_is_waived_for_good(world):
    world.arrives(nightly(1), good(), good(name=GADGETS))
    world.arrives(nightly(2), good(name=GADGETS))
    world.advisory()
    browser = Browser(world)
    (message,) = world.sent("build.regressed")

    assert row(browser) == [("pass", False), ("regression", True)]
    assert "presence on widgets.example.com regressed" in browser.open("/advisories/1").text
    assert "presence" in browser.open(message["url"]).text
    page = browser.open(message["failures"][0]["url"])
    assert f"It was still shipped in {nightly(1)}" in page.text

    waived = browser.submit(page, "/waivers/give", reason="It moved to OLM.")

    assert ("with no expiry" in waived.text, "9999-01-01" in waived.text) == (True, False)


def test_each_finding_is_dated_and_the_regression_starts_with_the_new_one(world):
    world.arrives(nightly(1), untyped("a"))
    world.arrives(nightly(2), untyped("a", "b"))
    browser = Browser(world)

    page = browser.open(f"/failures/{world.failure(check='structural').id}")

    assert row(browser) == [("fail", False), ("regression", True)]
    assert page.text.index(f"since {nightly(2)},") < page.text.index(f"since {nightly(1)},")
    assert f"{nightly(1)} → {nightly(2)}" in page.text
