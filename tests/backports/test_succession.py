"""4.22 is followed by 5.0, and 4.23 takes its parents from 5.0."""

import pytest

from crdtrack.advisories.actions.advisories import create_advisory, show_readiness_afresh
from crdtrack.backports.actions import create_clone
from crdtrack.backports.views import list_families
from crdtrack.demo.bugzilla.site import PRODUCT
from crdtrack.demo.standins import EVERY_RELEASE
from crdtrack.model.errors import BadInput
from crdtrack.model.releases import Release, Succession
from tests.support.families import family
from tests.support.jira_world import world_on
from tests.support.set_up_costs import variants
from tests.support.world import QE, bad, build_name, good, stream


def releases(lines, product="openshift"):
    return [Release.of(product, line) for line in lines.split()]


def track(world, crds):
    world.configure(streams=[stream("nightly", line) for line in crds])
    for day, (line, crd) in enumerate(crds.items(), 1):
        world.publish(build_name("nightly", day, line), crd)
    assert world.sync().problems == []


@pytest.fixture(params=variants("jira-cloud", "bugzilla"))
def on_either(request, tmp_path):
    options = {"products": {PRODUCT: EVERY_RELEASE}} if request.param == "bugzilla" else {}
    with world_on(request.param, tmp_path, **options) as world:
        yield world


@pytest.mark.parametrize(
    ("line", "newer", "previous"),
    [
        ("3.11", "4.21 4.22 5.0 5.1", None),
        ("4.21", "4.22 5.0 5.1", "3.11"),
        ("4.22", "5.0 5.1", "4.21"),
        ("4.23", "5.0 5.1", "4.22"),
        ("4.24", "5.1", "4.23"),
        ("5.0", "5.1", "4.22"),
        ("5.1", "", "5.0"),
    ],
)
def test_openshifts_order_needs_no_config(line, newer, previous):
    tracked = releases("5.1 5.0 4.24 4.23 4.22 4.21 3.11") + releases("4.23", "cnv")
    (release,), succession = releases(line), Succession()

    assert succession.newer(release, tracked) == releases(newer)
    assert succession.previous(release, tracked) == Release.of("openshift", previous or "")


def test_other_products_go_by_number_unless_the_config_says_otherwise(world):
    lines = "4.22 4.23 5.0"
    tracked = releases(lines, "cnv")
    world.configure(streams=[stream("nightly", line, product="cnv") for line in lines.split()])
    assert world.service.config.succession.newer(tracked[0], tracked) == tracked[1:]

    stated = {"4.22": "5.0", "cnv/5.0": "4.23", "4.23": "5.1"}
    world.configure(followed_by=stated, backports={"end_of_life": {"5.1": "2020-01-01"}})

    assert world.service.config.succession.in_order(tracked) == releases("4.22 5.0 4.23", "cnv")


@pytest.mark.parametrize(
    ("stated", "saying"),
    [
        ({"5.0": "4.22"}, "4.22 would come after itself, as 5.0 follows openshift/4.22 and 4.22"),
        ({"4.22": "4.21"}, "would come after itself"),
        ({"4.21": "4.21"}, "would come after itself"),
        ({"4.22": "5.9"}, "no stream tracks openshift/5.9"),
        ({"okd/4.22": "5.0"}, "no stream tracks okd/4.22"),
        ({"4.22": "cnv/5.0"}, "two products"),
        ({"4.22": "5.0", "openshift/4.22": "4.21"}, "given twice"),
        ({"4.22": "next"}, "is not a release"),
    ],
)
def test_an_order_that_cannot_be_is_refused(world, stated, saying):
    streams = [stream("nightly", line) for line in ("4.21", "4.22", "5.0")]

    with pytest.raises(BadInput, match=f"crdtrack.yaml: followed_by.*{saying}"):
        world.configure(streams=streams, followed_by=stated)


def test_a_release_is_compared_with_the_one_that_it_follows(world):
    def regressed():
        assert world.sync().problems == []
        return {each.release for each in world.failures() if each.regression}

    track(world, {"4.22": good(), "4.23": bad(), "5.0": bad()})
    assert regressed() == {"4.23", "5.0"}

    world.configure(followed_by={"4.22": "4.23"})
    assert regressed() == {"4.23"}


def test_a_backport_waits_for_the_release_that_follows_its_own(on_either):
    def against(bug, line):
        create_advisory(world.service, QE, line, line, [bug])
        reasons = show_readiness_afresh(world.service, QE, line).reasons
        return [(r.type, r.evidence.related_bug) for r in reasons]

    world = on_either
    track(world, {"4.22": good(), "4.23": good(), "5.0": good()})
    original = world.person.file("It breaks", target="5.0.0", status="ON_QA")
    beside, older = (world.person.clone(original, target=each) for each in ("4.23.0", "4.22.z"))
    world.person.update(older, status="VERIFIED")

    assert against(older, "4.22") == [("next_release_not_verified", original)]
    assert ("next_release_not_verified", original) in against(beside, "4.23")
    world.person.update(original, status="VERIFIED")
    assert against(older, "4.22") == []


def test_clones_hang_on_the_release_that_follows_their_own(on_either):
    world = on_either
    track(world, dict.fromkeys(("4.21", "4.22", "4.23", "5.0"), bad()))
    original = world.linked_bug(target="5.0.0")

    made = {
        line: create_clone(world.service, QE, original, line).bug
        for line in ("4.23", "4.21", "4.22")
    }

    with world.service.tracker(world.service.site_of(original)) as tracker:
        bugs = {line: tracker.read_bug(bug) for line, bug in made.items()}
    assert (bugs["4.23"].depends_on, bugs["4.23"].blocks) == ((original,), ())
    assert (bugs["4.22"].depends_on, bugs["4.22"].blocks) == ((original,), (made["4.21"],))


def test_a_fix_is_at_hazard_only_from_the_releases_that_follow_it(world):
    def hazards():
        found = family(world, bug).releases
        return [(line, each.gap, each.fixed_in_older) for line, each in found.items()]

    track(world, {"4.2": good(), "4.3": bad(), "4.5": bad()})
    world.configure(followed_by={"4.2": "4.5", "4.3": "4.5"})
    bug = world.linked_bug(target="4.2.0", status="VERIFIED")
    create_advisory(world.service, QE, "next", "4.2", [bug])

    assert hazards() == [("4.2", False, []), ("4.3", True, []), ("4.5", True, ["4.2"])]
    (reason,) = show_readiness_afresh(world.service, QE, "next").reasons
    assert reason.message.startswith("4.5 has the fault")

    stated = {"4.2": "4.5", "4.5": "4.3", "4.3": "4.6"}
    world.configure(followed_by=stated, backports={"end_of_life": {"4.6": "2020-01-01"}})
    assert hazards() == [("4.2", False, []), ("4.5", True, ["4.2"]), ("4.3", True, ["4.2"])]
    assert list_families(world.service, QE).releases == ["4.2", "4.5", "4.3"]
