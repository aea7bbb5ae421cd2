"""Filters, search, the audit trail, events and the API page."""

import re
from pathlib import Path

import pytest

import crdtrack
from crdtrack.access.actions import create_token
from crdtrack.model.people import SERVICE, Actor, Role
from crdtrack.verification.actions import unlink_bug
from crdtrack.web.pages.sentences import ACTIONS
from tests.support.jira_world import TRACKERS, world_on
from tests.support.world import QE, WIDGETS, bad, good, nightly
from tests.web.pages.browsing import Browser
from tests.web.pages.scene import ADVISORY, MARKUP, crd


def offered(page):
    return {attributes.get("value") for tag, attributes in page.tags if tag == "option"}


def failures_on(page):
    return [each for each in page.links if re.fullmatch(r"/failures/\d+", each)]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("operator=Widget", "operator=widget"),
        ("check=STRUCTURAL", "check=structural"),
        ("release=OpenShift/4.2", "release=4.2"),
        ("release=4.2.z", "release=4.2"),
        ("show=Fixed", "show=fixed"),
    ],
)
def test_filters_ignore_case_and_spelling(scene, typed, meant):
    found, expected, whole = (
        failures_on(scene.qe.open(f"/failures?{query}")) for query in (typed, meant, "")
    )

    assert [] != found == expected != whole


def test_filters_offer_their_choices_but_nothing_of_a_restricted_bug(scene):
    insider = Browser(scene.world, sees_restricted=True)

    assert {"widget", "piston", "explain", "openshift/4.2"} <= offered(scene.qe.open("/failures"))
    assert "bug.unlink" in offered(scene.qe.open("/activity"))
    assert "bot@example.com" in offered(insider.open("/bugs"))
    assert "bot@example.com" not in scene.qe.open("/bugs?qa_contact=bot").html


@pytest.mark.parametrize(
    "url",
    [
        *(f"/{each}?release=9.9" for each in ("failures", "bugs", "backports", "advisories")),
        *("/operators?release=soon", "/operators/widget?stream=none", "/failures?show=some"),
        *("/activity?bug=%C2%B2", "/activity/events?type=x", "/activity/deliveries?state=lost"),
        *("/backports?state=x", "/releases/openshift/4.2?stream=4.3.0-0.ci&after=3"),
    ],
)
def test_a_filter_that_names_nothing_keeps_the_page_and_says_so(scene, url):
    page = scene.qe.open(url)

    assert (page.status, "so this page is not filtered by it" in page.text) == (200, True)


def test_a_near_miss_finds_nothing_and_offers_what_may_be_meant(scene):
    page = scene.qe.open("/failures?operator=dget&check=explain")
    elsewhere = scene.qe.open("/operators/valve?release=4.2")

    assert (failures_on(page), "Did you mean gadget or widget?" in page.text) == ([], True)
    assert "/failures?operator=widget&check=explain" in page.links
    assert elsewhere.status == 200


def test_search_finds_a_build_as_the_grid_prints_it(scene):
    grid = scene.qe.open("/releases/openshift/4.3").html
    address, printed = re.search(
        rf'href="(/builds/\d+)" title="{nightly(3)}">(.*?)<', grid
    ).groups()

    assert printed != nightly(3)
    assert scene.qe.open("/search", query_string={"q": printed}).path == address


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("https://github.com/example/widgets/pull/2", "That is a pull request"),
        ("https://github.com/example/widgets/issues/2", "Nothing matches"),
        ("https://elsewhere.test/show_bug.cgi?id=2", "Nothing matches"),
    ],
)
def test_no_other_address_passes_for_a_bug(scene, text, words):
    page = scene.qe.open("/search", query_string={"q": text})

    assert (page.path, words in page.text) == ("/search", True)


@pytest.mark.parametrize("tracker", TRACKERS[:2])
def test_a_bug_is_found_by_any_of_its_names_and_its_story_is_told(tmp_path, tracker):
    with world_on(tracker, tmp_path) as world:
        world.arrives(nightly(1), bad())
        bug, other = world.linked_bug(), world.linked_bug(status="NEW")
        untracked = world.person.file("Something else")
        unlink_bug(world.service, QE, other, WIDGETS, "explain")
        world.arrives(nightly(2), good())
        browser, title = Browser(world), world.service.site_of(bug).title

        def ask(path, **query):
            return browser.open(path, query_string=query)

        for text in (f" #{bug} ", f"Bug {bug}".lower(), f"{world.service.bug_url(bug)}#c4"):
            assert ask("/search", q=text).path == f"/bugs/{bug}"
            trail = ask("/activity", bug=text)
            assert (f"linked bug {bug} to" in trail.text, f"bug {other}" in trail.text) == (1, 0)
        missing = ask("/search", q=untracked).text
        assert re.search(f"Bug {untracked} is not tracked.* open it in {title}", missing)
        unlinks = ask("/activity", action="Unlink").text
        assert f"removed the link from bug {other} to explain on {WIDGETS}" in unlinks
        assert "linked bug" not in unlinks
        for page in (ask("/activity", action="done"), ask("/activity/events", bug=bug)):
            assert re.search(
                f"(verified bug {bug}|Bug {bug} is verified) in {nightly(2)}", page.text
            )
            assert {f"/bugs/{bug}", "/builds/2"} <= set(page.links)


def test_the_audit_trail_and_events_name_and_link_what_they_are_about(scene):
    trail, events = scene.qe.open("/activity"), scene.qe.open("/activity/events")
    sprocket, widget = (scene.world.failure(crd(name)).id for name in ("sprocket", "widget"))

    assert (
        f"waived explain on {crd('sprocket')} in openshift/4.3: “Internal. {MARKUP}”" in trail.text
    )
    assert f"created {ADVISORY}: release openshift/4.3; bugs 1, 2, 3" in trail.text
    assert {f"/advisories/{ADVISORY}", f"/failures/{sprocket}"} <= set(trail.links)
    assert f"/failures/{widget}" in events.links
    assert "build.regressed" not in events.text


def test_every_action_that_is_recorded_has_a_sentence():
    sources = (path.read_text() for path in Path(crdtrack.__file__).parent.rglob("*.py"))
    calls = [
        call for text in sources for call in re.findall(r"audit\.record\([^\"]*\"(.*?)\"", text)
    ]
    named = {each for each in calls if re.fullmatch(r"\w+\.\w+", each)}

    assert len(named) > 25
    assert named - ACTIONS.keys() == set()


def test_the_api_page_leads_back_and_its_examples_are_valid_requests(world):
    client = Browser(world).app.test_client()
    token = create_token(world.service, SERVICE, Actor("admin", Role.ADMIN))
    refused = {}

    for path, operations in client.get("/api/v1/openapi.json").json["paths"].items():
        for method, operation in operations.items():
            body = operation.get("requestBody", {}).get("content", {}).get("application/json")
            if body:
                names = {
                    each["name"]: each.get("example") for each in operation.get("parameters", ())
                }
                headers = {"Authorization": f"Bearer {token}"}
                reply = client.open(
                    path.format(**names), method=method, json=body["example"], headers=headers
                )
                if reply.status_code == 500 or re.match(r"[\w.]+: ", reply.json.get("detail", "")):
                    refused[path] = reply.json

    assert refused == {}
    assert "/" in Browser(world).open("/api/v1/").links
