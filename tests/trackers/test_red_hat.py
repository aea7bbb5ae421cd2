"""Red Hat's Bugzilla, beyond what the contract suite holds every flavour to."""

from dataclasses import replace

import pytest

from crdtrack.demo.bugzilla import site
from crdtrack.model.bugs import BugQuery, NewBug
from crdtrack.model.errors import Refused
from tests.support.bugzilla import FaultyProxy
from tests.support.standin import Person, StandIn

NETWORKING = NewBug(site.PRODUCT, "Networking", "Broken", "It is.", "4.3.0", "4.3.0")


@pytest.fixture
def standin(clock):
    with StandIn(clock=clock, red_hat=True) as server:
        yield server


@pytest.fixture
def human(standin):
    return Person(standin.url, red_hat=True)


@pytest.fixture(params=["rest", "xmlrpc"])
def protocol(request):
    return request.param


@pytest.fixture
def tracker(connect, protocol):
    return connect(release_field="target_release", protocol=protocol, flavour="redhat")


def test_every_target_is_read_and_searched(tracker, human):
    bug = human.file("Broken", target="---")
    human.update(bug, target_release=["4.2.0", "4.3.0"], target_milestone="4.1.z")

    assert tracker.read_bug(bug).targets == ("4.2.0", "4.3.0")
    assert [
        len(tracker.search(BugQuery((site.PRODUCT,), targets=(target,))))
        for target in ("4.3.0", "4.1.z")
    ] == [1, 0]


def test_a_component_that_is_divided_needs_its_sub_component(tracker, human):
    with pytest.raises(Refused, match="sub-component"):
        tracker.create(NETWORKING)

    bug = tracker.create(replace(NETWORKING, sub_component="ovn-kubernetes"))

    assert tracker.read_bug(bug).sub_component == "ovn-kubernetes"
    assert human.bug(bug)["target_release"] == ["4.3.0"]


def test_a_clone_names_its_original(tracker, human):
    original = human.file("Broken")
    assert tracker.read_bug(human.clone(original)).clone_of == original


def test_a_field_that_the_library_renames_is_read_by_bugzillas_name(connect, protocol, human):
    tracker = connect(release_field="cf_fixed_in", protocol=protocol, flavour="redhat")
    assert tracker.read_bug(human.file("Broken", cf_fixed_in="4.3.1")).targets == ("4.3.1",)


def test_pages_of_twenty_are_followed_with_the_key_in_the_header_only(tracker, human, proxy):
    filed = [human.file("Broken") for _ in range(21)]

    assert [bug.id for bug in tracker.search(BugQuery((site.PRODUCT,)))] == filed
    assert len(proxy.calls[1:]) == 3
    assert {call.headers["Authorization"] for call in proxy.calls} == {"Bearer bot"}
    assert not any("api_key" in call.target + call.body.decode() for call in proxy.calls)


def test_the_flavour_is_guessed_from_the_url_unless_it_is_given(standin, connect, protocol, clock):
    with FaultyProxy(standin.url, prefix="/x.redhat.com") as named:
        assert connect(url=named.url, protocol=protocol).clock() == clock.now
        for mistaken in ({"url": named.url, "flavour": "upstream"}, {}):
            with pytest.raises(Refused, match=r"bugzilla\.flavour"):
                connect(protocol=protocol, **mistaken).read_bug(1)


def test_a_bearer_key_that_upstream_ignores_is_noticed(connect, protocol):
    with StandIn() as upstream, pytest.raises(Refused, match="ignored the API key"):
        connect(url=upstream.url, protocol=protocol, flavour="redhat").sample_bug(site.PRODUCT)


def test_upstream_is_sent_no_sub_component(connect):
    with StandIn(components=["Networking"]) as upstream:
        tracker = connect(url=upstream.url)
        bug = tracker.read_bug(tracker.create(replace(NETWORKING, sub_component="openshift-sdn")))

    assert (bug.component, bug.sub_component) == ("Networking", "")
