"""What holds for all pages."""

from contextlib import contextmanager

import pytest
from sqlalchemy import Engine, event

from tests.support.world import nightly
from tests.web.pages.browsing import Browser
from tests.web.pages.scene import ADVISORY, MARKUP, SECRET, crd, publish

LISTS = [
    *("/", "/failures", "/bugs", "/backports", "/advisories", "/operators", "/search?q=x"),
    *("/activity", "/activity/events", "/activity/deliveries", "/activity/plans"),
]


@pytest.fixture(scope="module")
def site(scene):
    asked = len(scene.world.proxy.calls)
    pages = scene.qe.crawl()
    for text in ("example", "gizmo", "Embargoed", MARKUP, scene.bugs.restricted):
        pages[f"search {text}"] = scene.qe.open("/search", query_string={"q": text})
    assert len(scene.world.proxy.calls) == asked, "reading a page asked Bugzilla"
    return pages


def test_links_reach_every_page_and_none_is_broken(scene, site):
    routes = scene.qe.app.url_map
    reached = {routes.bind("localhost").match(page.path)[0] for page in site.values()}
    rules = [rule for rule in routes.iter_rules() if rule.endpoint.startswith("pages.")]

    assert {url: page.status for url, page in site.items() if page.status != 200} == {}
    assert reached == {rule.endpoint for rule in rules if "GET" in rule.methods}


def test_markup_comes_out_as_text(scene, site):
    failure = scene.world.failure
    in_a_summary = [f"/bugs/{scene.bugs.waiting}", "/bugs", "/backports", f"/advisories/{ADVISORY}"]
    in_a_field = f"/failures/{failure(crd('gizmo'), 'structural').id}"
    in_a_waiver = f"/failures/{failure(crd('sprocket')).id}"
    in_a_description = f"/failures/{failure(crd('widget')).id}"

    assert [url for url, page in site.items() if "<img src=x" in page.html] == []
    for url in (*in_a_summary, in_a_field, in_a_waiver):
        assert MARKUP in site[url].text, url
    assert f"openAPIV3Schema.description {MARKUP}" in site[in_a_description].text


def test_pages_need_no_script_and_no_inline_style(site):
    tags = [each for page in site.values() for each in page.tags]

    assert not {tag for tag, _ in tags} & {"script", "style"}
    assert [name for _, names in tags for name in names if name.startswith(("style", "on"))] == []


def test_a_restricted_bug_shows_only_its_number_without_the_grant(scene, site):
    url = f"/bugs/{scene.bugs.restricted}"
    insider = Browser(scene.world, "viewer", sees_restricted=True)

    assert [each for each, page in site.items() if SECRET in page.text] == []
    assert "ON_QA" not in site[url].text
    assert "Nothing matches" in site["search Embargoed"].text
    assert "3 waiting for QA" in site["/"].text
    assert SECRET in insider.open(url).text
    assert "4 waiting for QA" in insider.open("/").text


def test_links_keep_a_path_prefix(scene):
    for url in (*LISTS, "/releases/openshift/4.3", "/failures/1", "/builds/1", "/bugs/1"):
        page = scene.qe.open(url, environ_overrides={"SCRIPT_NAME": "/under"})
        addresses = [a.get(name, "") for _, a in page.tags for name in ("href", "action", "src")]
        ours = [each for each in addresses if each.startswith("/")]

        assert page.status == 200
        assert [each for each in ours if not each.startswith("/under/")] == []


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("/failures/999", 404, "there is no failure 999"),
        ("/failures/99999999999999999999", 404, "nothing at this address"),
        ("/builds/999", 404, "no stream has a build 999"),
        ("/operators/nobody", 404, "no build has an operator named nobody"),
        ("/releases/openshift/9.9", 404, "no stream tracks release"),
        ("/failures?after=some", 422, "after must be a number"),
        ("/search?q=%00", 422, "q must be text"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(scene, url, status, words):
    page = scene.qe.open(url)

    assert page.status == status
    assert words in page.text


def test_an_empty_installation_says_what_to_do_next(world):
    browser = Browser(world)
    assert "crdtrack sync" in browser.open("/releases/openshift/4.3").text
    assert "nothing scanned" in browser.open("/").text
    assert "no regression" not in browser.open("/").text

    world.configure(streams=[], bugzilla=None, webhooks=[])
    browser = Browser(world)

    assert {browser.open(url).status for url in LISTS} == {200}
    assert "Name a stream of builds" in browser.open("/").text


@contextmanager
def counting_queries():
    sent = []

    def record(_connection, _cursor, statement, *_):
        sent.append(statement)

    event.listen(Engine, "before_cursor_execute", record)
    try:
        yield sent
    finally:
        event.remove(Engine, "before_cursor_execute", record)


def test_more_builds_failures_and_bugs_take_no_more_queries(world):
    browser = Browser(world)
    urls = ["/", "/releases/openshift/4.3", "/failures", "/failures/1", "/operators"]
    urls += ["/operators/a0", "/builds/2", "/search?q=a"]

    def grow(days, operators):
        names = [f"a{number}" for number in range(operators)]
        for day in days:
            publish(
                world, nightly(day), dict.fromkeys(names if day > 1 else (), "undescribed"), names
            )
        world.sync()
        for name in names:
            world.linked_bug(crd(name))
        counts = {}
        for url in urls:
            with counting_queries() as sent:
                assert browser.open(url).status == 200
            counts[url] = len(sent)
        return counts

    few = grow((1, 2, 3), operators=1)

    assert grow(range(4, 10), operators=4) == few
    assert max(few.values()) <= 50
