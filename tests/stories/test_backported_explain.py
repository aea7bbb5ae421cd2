"""The family of bug 1714778: one link shows where the fix is, and where it is not."""

import pytest

from tests.support.crds import root, v1beta1
from tests.support.docker_registry import unpack_payloads
from tests.support.world import WIDGETS, preserving, stream

OCM = "openshiftcontrollermanagers.operator.openshift.io"
BROKEN = "4.1.0-0.nightly-2019-05-18-050636"
FIXED = "4.2.0-0.nightly-2019-10-01-210901"
STILL_FIXED = "4.3.0-0.nightly-2019-10-18-051534"
RETURNED = "4.3.0-0.nightly-2019-11-02-092336"
NEWEST = "4.3.0-0.nightly-2019-11-13-233341"


@pytest.fixture
def samples(world):
    world.publish(BROKEN, v1beta1(root(description=None)), kubernetes="1.14.0")
    world.publish(FIXED, preserving(), kubernetes="1.14.6")
    world.publish(STILL_FIXED, preserving(), kubernetes="1.16.0-beta.2")
    for name in (RETURNED, NEWEST):
        world.publish(name, preserving())
    return world.layout


def test_on_samples(world, samples):
    play(world, samples, WIDGETS)


def test_on_the_real_images(world, shared, tmp_path):
    play(world, unpack_payloads(shared, tmp_path), OCM)


def play(world, layout, crd):
    person = world.person
    patterns = {"4.1": BROKEN, "4.2": FIXED, "4.3": "4.3.0-0.nightly-2019-1?-?[238]-*"}
    world.configure(
        streams=[
            stream("nightly", release, layout={"path": str(layout), "tags": tags})
            for release, tags in patterns.items()
        ]
    )
    assert world.sync().scanned == [BROKEN, FIXED, STILL_FIXED, RETURNED, NEWEST]

    def releases(bug):
        return world.run("backports", bug, "--format", "json").json["releases"]

    def states(bug):
        return {name: (each["state"], each["bugs"]) for name, each in releases(bug).items()}

    # 1705752, and its clones 1705753 and 1709090 in other components.
    first = person.file("oc explain is empty", component="OLM", version="4.1.0", target="4.2.0")
    split = person.clone(first, component="Samples", target="4.2.0")
    ours = person.clone(first, component="openshift-controller-manager", target="4.2.0")
    for bug in (first, split, ours):
        person.update(bug, status="ON_QA")

    world.run("bug", "link", ours, "--crd", crd, "--check", "explain")
    assert world.sync().verified == [ours]
    assert states(ours) == {
        "4.1": ("missing", []),
        "4.2": ("verified", [ours]),
        "4.3": ("missing", []),
    }
    returned = releases(ours)["4.3"]
    (evidence,) = returned["evidence"]
    assert (evidence["first_bad"], evidence["build"]) == (RETURNED, NEWEST)
    assert (returned["fixed_in_older"], releases(ours)["4.1"]["fixed_in_older"]) == (["4.2"], [])
    (digest,) = world.sent("backports.digest")
    assert [gap["release"] for gap in digest["gaps"]] == ["4.1", "4.3"]

    # 1714778.
    backport = person.clone(ours, target="4.1.z")
    world.sync()
    assert states(ours)["4.1"] == ("in_progress", [backport])
    assert states(backport) == states(ours)
    (link,) = world.run("bug", "show", backport, "--format", "json").json["links"]
    assert (link["crd"], link["via"]) == (crd, ours)

    for bug in (first, split):
        assert (world.status(bug), person.comments(bug)) == ("ON_QA", [])
        assert world.run("bug", "show", bug, "--format", "json").json["links"] == []
