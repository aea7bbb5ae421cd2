"""The stand-in set up otherwise than for the recordings, and what a person can do in it."""

import pytest
import requests

from crdtrack.demo.bugzilla import site
from crdtrack.model.errors import Refused
from tests.support.standin import Person, StandIn


@pytest.fixture(scope="module")
def red_hat():
    with StandIn(red_hat=True) as standin:
        human = Person(standin.url, red_hat=True)
        for _ in range(21):
            human.file("Broken")
        human.attach_pull_request(1, "https://github.com/example/operator/pull/7")
        yield lambda path, **query: requests.get(
            f"{standin.url}/rest/{path}", params=query, timeout=10
        ).json()


def test_statuses_can_have_other_names():
    renamed = {"NEW": "OPEN", "ON_QA": "TESTING", "CLOSED": "DONE"}
    with StandIn(statuses=renamed, resolutions=["NEXTRELEASE"]) as standin:
        human = Person(standin.url)
        new, tested, closed, copy = (human.file("Broken") for _ in range(4))
        human.update(tested, status="TESTING")
        human.close(closed, "NEXTRELEASE", status="DONE")
        human.mark_duplicate(copy, of=new)
        with pytest.raises(Refused, match="error 51"):
            human.update(new, status="ON_QA")

        assert [(bug["status"], bug["is_open"]) for bug in human.bugs()] == [
            ("OPEN", True),
            ("TESTING", True),
            ("DONE", False),
            ("DONE", False),
        ]


def test_components_versions_and_milestones_can_be_added():
    with StandIn(products={site.PRODUCT: ["4.10", "4.2.z"]}, components=["Etcd"]) as standin:
        human = Person(standin.url)
        number = human.file("Broken", component="Etcd", version="4.10")
        human.retarget(number, "4.2.z")
        bug = human.bug(number)

    assert (bug["component"], bug["version"], bug["target_milestone"]) == ("Etcd", "4.10", "4.2.z")


def test_a_clone_copies_both_lists_and_its_notices_stack(human):
    cause, tracking = human.file("Cause"), human.file("Tracking")
    original = human.file("Broken", description="Steps", depends_on=[cause], blocks=[tracking])
    first = human.clone(original, target="4.2.0")
    human.retitle(first, "[4.2] Broken")

    second = human.bug(human.clone(first, component="OLM"))

    assert (second["depends_on"], second["blocks"]) == ([cause, original, first], [tracking])
    assert (second["summary"], second["component"]) == ("[4.2] Broken", "OLM")
    assert second["target_milestone"] == "---"
    assert human.description(second["id"]).split("\n\n") == [
        f"+++ This bug was initially created as a clone of Bug #{first} +++",
        f"+++ This bug was initially created as a clone of Bug #{original} +++",
        "Steps",
    ]


@pytest.mark.parametrize(("query", "rows"), [({}, 20), ({"limit": 500}, 20), ({"limit": 0}, 21)])
def test_red_hats_pages_hold_twenty_and_tell_the_total(red_hat, query, rows):
    reply = red_hat("bug", **query)
    assert (len(reply["bugs"]), reply["total_matches"]) == (rows, 21)


def test_red_hats_refuses_a_key_among_the_parameters(red_hat):
    assert red_hat("version", Bugzilla_api_key="bot")["code"] == 32000


def test_red_hats_bugs_hold_lists_and_give_external_bugs_only_when_asked(red_hat):
    (plain,) = red_hat("bug/1")["bugs"]
    (asked,) = red_hat("bug/1", include_fields="external_bugs")["bugs"]

    assert (plain["version"], plain["target_release"]) == (["4.3.0"], ["4.3.0"])
    assert plain["target_milestone"] == "---"
    assert "external_bugs" not in plain
    assert asked["external_bugs"] == [
        {"type": {"url": "https://github.com/"}, "ext_bz_bug_id": "example/operator/pull/7"}
    ]
