"""Pages must not suggest what did not happen, nor hide what matters on a later page."""

import re

import pytest

from crdtrack.history.views.builds import list_builds
from crdtrack.triage.actions import file_bug
from crdtrack.verification.views import show_bug
from crdtrack.web.pages import triage
from tests.support.crds import as_yaml, field, root, v1
from tests.support.git import commit, git, new_repository, seal_git
from tests.support.jira_world import TRACKERS, world_on
from tests.support.objects import widget
from tests.support.world import GADGETS, QE, WIDGETS, bad, ci, good, nightly, stream
from tests.web.pages.browsing import Browser
from tests.web.pages.scene import crd


def banner(world):
    text = Browser(world).open(f"/failures/{world.failure().id}").text
    return re.search("Regression (.*?) Findings", text)[1]


@pytest.mark.parametrize("ci_passed", [True, False])
def test_a_failure_that_broke_in_ci_first_is_not_said_to_have_passed_since(world, ci_passed):
    if ci_passed:
        world.arrives(ci(1), good())
    world.arrives(ci(2), bad())
    world.arrives(nightly(3), good())
    world.arrives(nightly(4), bad())
    reached = f"It reached 4.3.0-0.nightly with {nightly(4)}."

    assert banner(world) == f"Failing since {ci(2)}. " + (
        f"It passed in {ci(1)}, and the CRD changed. {reached}"
        if ci_passed
        else f"{reached} In that stream it passed in {nightly(3)}, and the CRD changed."
    )
    world.arrives(ci(5), bad(2))
    reply = Browser(world).client.get(f"/api/v1/failures/{world.failure().id}").json
    assert reply["streams"]["4.3.0-0.ci"]["cause"]["message"] == (
        f"it passed in {ci(1)}, and the CRD changed"
        if ci_passed
        else f"after {nightly(3)} it spread to 4.3.0-0.nightly, which had passed"
    )


@pytest.mark.parametrize("tracker", TRACKERS[:2])
def test_only_a_write_that_stands_is_called_verified_and_its_text_is_shown(tmp_path, tracker):
    with world_on(tracker, tmp_path) as world:
        world.arrives(nightly(1), bad())
        bug = world.linked_bug()
        title = world.service.site_of(bug).title

        def card(**reader):
            text = Browser(world, **reader).open(f"/bugs/{bug}").text
            return text.partition("What crdtrack wrote")[2]

        (world.folder / "key").write_text("bot-noedit")
        world.publish(nightly(2), good())
        world.sync()
        assert f"Wants to verify it in {nightly(2)}" in card()
        assert f"{title} has not confirmed this write" in card()

        (world.folder / "key").write_text("bot")
        world.arrives(nightly(3), bad())
        assert re.search("withdrawn Meant to verify it .* nothing was written", card())
        assert "Verified in" not in card().partition("The comment that it tried to write")[0]

        world.arrives(nightly(4), good())
        written = show_bug(world.service, QE, bug).verifications[-1].comment
        assert written.splitlines()[-1] in str(world.person.comments(bug)[-1])
        assert f"written Verified in {nightly(4)}" in card()
        assert f"The comment that was written {' '.join(written.split())}" in card()

        world.person.update(bug, status="ASSIGNED")
        world.sync()
        assert re.search("overruled Meant to verify it .* a person has undone it", card())


def test_the_text_written_to_a_restricted_bug_needs_the_grant(world):
    (world.folder / "key").write_text("human")
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.arrives(nightly(2), good())
    world.person.restrict(bug)
    world.sync()

    for url in (f"/bugs/{bug}", f"/api/v1/bugs/{bug}"):
        assert "If this is wrong" in Browser(world, sees_restricted=True).open(url).html
        assert "If this is wrong" not in Browser(world).open(url).html


def test_a_bug_that_crdtrack_filed_shows_the_text_that_it_was_filed_with(world):
    world.arrives(nightly(1), bad())
    bug = file_bug(world.service, QE, world.failure().id, component="Samples").bug
    browser = Browser(world)

    assert re.search("Filed this bug .* Steps to Reproduce", browser.open(f"/bugs/{bug}").text)
    assert (
        f"filed bug {bug} for explain on {WIDGETS} in openshift/4.3"
        in browser.open("/activity").text
    )


def test_evidence_links_the_very_build_although_others_have_its_name(world):
    twin = stream("nightly") | {"name": "twin", "release": "4.2"}
    world.configure(streams=[twin, stream("nightly"), twin | {"name": "other", "release": "4.1"}])
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.arrives(nightly(2), good())
    world.advisory(bug)
    world.sync()
    builds = list_builds(world.service, QE, release="4.3").builds
    browser = Browser(world)

    for url in (f"/bugs/{bug}", f"/failures/{world.failure().id}", "/advisories", "/advisories/1"):
        links = {each.partition("?")[0] for each in browser.open(url).links}
        assert "/search" not in links
        linked = {each for each in links if each.startswith("/builds/")}
        assert set() < linked <= {f"/builds/{each.id}" for each in builds}, url


def test_failures_are_ordered_and_counted_over_all_pages(scene, monkeypatch):
    def listed(page):
        return [each for each in page.links if re.fullmatch(r"/failures/\d+", each)]

    for show, total in (("all", 12), ("without_bug", 7)):
        monkeypatch.undo()
        whole = listed(scene.qe.open(f"/failures?show={show}"))
        monkeypatch.setattr(triage, "FAILURES_ON_A_PAGE", 4)
        pages = [scene.qe.open(f"/failures?show={show}&after={n}") for n in range(0, total, 4)]

        assert [each for page in pages for each in listed(page)] == whole
        assert f"1 to 4 of {total}" in pages[0].text
        assert f"/failures?show={show}&after=4" in pages[0].links
        assert re.search("Open (.*) Fixed", pages[-1].text)[1] == "9 Regressions 6 Without a bug 7"
    assert f"/failures/{scene.world.failure(crd('dial')).id}" not in whole[:4]


def test_the_verifiable_bug_opens_the_queue_whatever_its_number(scene, monkeypatch):
    monkeypatch.setattr("crdtrack.web.pages.bugs.BUGS_ON_A_PAGE", 1)

    page = scene.qe.open("/bugs")

    assert re.search(f"Verifiable now 1 bug Bug {scene.bugs.planned} .* 1 to 1 of 3", page.text)


def test_a_build_shows_each_cause_once_with_the_most_harmful_first(world):
    def both(**fields):
        return [v1(root(fields), name=name) for name in (WIDGETS, GADGETS)]

    world.publish("4.2.0", *both(size=field(), mode=field()))
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:4.2.0")])
    world.arrives(nightly(1), *both(size=field(maxLength=5), mode=field(default="fast")))
    browser = Browser(world)

    text = browser.open(f"/builds/{list_builds(world.service, QE).builds[0].id}").text

    assert re.search(
        f"Causes 2 .* May harm stored data spec.mode 2 findings .* In {GADGETS}, {WIDGETS} "
        ".* spec.size 2 findings",
        text,
    )
    assert "1 cause; harms" in browser.open("/failures").text


def test_an_older_regression_that_loses_data_is_listed_before_a_newer_one(world):
    def both(widgets, gadgets):
        return v1(root(widgets)), v1(root(gadgets), name=GADGETS)

    whole = {"size": field(), "mode": field()}
    world.publish("4.2.0", *both(whole, whole))
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:4.2.0")])
    world.arrives(nightly(1), *both({"size": field()}, whole))
    world.arrives(nightly(2), *both({"size": field()}, whole | {"size": field(maxLength=5)}))

    for url in ("/failures", "/releases/openshift/4.3", "/operators/widget"):
        text = Browser(world).open(url).text
        assert re.search(f"{WIDGETS} 1 cause; harms stored data .* {GADGETS} 1 cause", text), url


def test_one_edit_of_a_shared_type_is_shown_once(world):
    def ports(**port):
        shared = field("object", properties={"port": field(**port)})
        return v1(root(dict.fromkeys("abc", shared)))

    world.arrives(nightly(1), ports(type_="integer"))
    world.arrives(nightly(2), ports(type_=None))

    text = Browser(world).open(f"/failures/{world.failure(check='structural').id}").text

    assert re.search("3 findings .* 2 other paths .* 3 changes .* same in 2 other places", text)


def test_a_tag_that_refuses_objects_names_them_and_is_found_by_its_commit(world, monkeypatch):
    seal_git(monkeypatch, world.folder)
    monkeypatch.chdir(new_repository(world.folder / "widgets"))
    objects = [
        widget({"mode": "hunter2"}, metadata={"name": n, "namespace": "shop"}) for n in "abc"
    ]
    (world.folder / "objects.yaml").write_bytes(as_yaml(*objects))
    source = {"repository": "widgets", "path": "crds", "tags": "v*"}
    common = {"name": "tags", "release": "4.3", "kind": "stable", "objects": "objects.yaml"}
    world.configure(streams=[common | {"git": source}])
    for tag, modes in (("v4.3.0", None), ("v4.3.1", ["fast"])):
        commit({"crds/widgets.yaml": as_yaml(v1(root({"mode": field(enum=modes)})))})
        git("tag", tag)
        world.sync()
    browser, head = Browser(world), git("rev-parse", "HEAD")

    failure = browser.open(f"/failures/{world.failure(check='objects').id}")
    hits = browser.open(f"/search?q={head}")
    build = browser.open("/search?q=V4.3.1")

    assert "Failing since v4.3.1. It passed in v4.3.0" in failure.text
    for page in (failure, build):
        assert re.search(
            "created again shop/a spec.mode 3 findings .* 2 other objects shop/b shop/c", page.text
        )
        assert "hunter2" not in page.html
    assert (build.path in hits.links, f"Commit {head}" in build.text) == (True, True)


def test_an_advisory_offers_no_waiver_for_what_one_of_its_own_bugs_is_linked_to(world):
    world.arrives(nightly(1), good())
    world.arrives(nightly(2), bad())
    bug, qe = world.linked_bug(), Browser(world)
    page = qe.press(qe.open("/advisories"), "Create", name="RHBA-2020:0062", bugs=bug)

    assert f"No waiver lets it ship while it holds bug {bug}." in page.text
    assert "or waive it" not in page.text
    assert ("Waive it" in page.text, "Waive it" in qe.press(page, "Remove").text) == (False, True)
