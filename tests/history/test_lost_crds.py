"""A CRD that leaves a stream is a regression."""

import shlex

import pytest

from crdtrack.advisories.actions.waivers import revoke_waiver
from crdtrack.history.jobs.upkeep import prune
from crdtrack.history.views.builds import list_builds
from crdtrack.model.people import SERVICE
from crdtrack.scheduler.actions import discard_build
from crdtrack.triage.actions import file_bug
from tests.support.crds import as_yaml
from tests.support.world import GADGETS, QE, WIDGETS, bad, ci, good, nightly, stream

OTHER = good(name=GADGETS)
DEFAULT, PREVIEW = "Default", "TechPreviewNoUpgrade"
SELF, IBM = "self-managed-high-availability", "ibm-cloud-managed"
READY, LOST = ("ready", []), ("blocked", [(WIDGETS, "presence")])


def placed(crd=None, *, feature_set=None, profiles=(), deleted=False):
    crd = crd or good()
    annotations = {f"include.release.openshift.io/{each}": "true" for each in profiles}
    if feature_set:
        annotations["release.openshift.io/feature-set"] = feature_set
    if deleted:
        annotations["release.openshift.io/delete"] = "true"
    return crd | {"metadata": crd["metadata"] | {"annotations": annotations}}


def answer(world, build=None):
    view = world.readiness(build)
    return view.readiness, [(reason.crd, reason.check) for reason in view.reasons]


def ships(world, *builds, since=1):
    """One nightly for each list of widgets, all with another CRD beside them."""
    for day, crds in enumerate(builds, start=since):
        # Once any manifest names a profile, one that names none is not applied.
        profiles = [SELF] if "include.release" in str(crds) else []
        world.arrives(nightly(day), *crds, placed(OTHER, profiles=profiles))
    world.advisory()


DELETED = placed(deleted=True)
BOTH_SETS = [placed(feature_set=DEFAULT), placed(feature_set=PREVIEW)]
BOTH_PROFILES = placed(profiles=[SELF, IBM])
LOSSES = {
    "its file is dropped": [[good()], []],
    "a regressed one is dropped": [[good()], [bad()], []],
    "it is renamed": [[good()], [good(name="wodgets.example.com")]],
    "it stays away": [[good()], [], [good(name="wodgets.example.com")]],
    "it came after the baseline": [[], [good()], []],
    "it is of another kind now": [[good()], [good() | {"apiVersion": "v1", "kind": "ConfigMap"}]],
    "it moves to tech preview": [[good()], [placed(feature_set=PREVIEW)]],
    "its default variant is dropped": [BOTH_SETS, BOTH_SETS[1:]],
    "a profile is dropped": [[BOTH_PROFILES], [placed(profiles=[SELF])]],
    "it names no profile any more": [
        [BOTH_PROFILES],
        [good(), placed(good(name="a.b.io"), profiles=[SELF])],
    ],
    "it returns only in part": [[BOTH_PROFILES], [], [placed(profiles=[SELF])]],
    "a failing one is deleted": [[bad()], [DELETED]],
    "it is deleted in only one profile": [[BOTH_PROFILES], [placed(profiles=[IBM], deleted=True)]],
    "it is deleted, returns and is dropped": [[good()], [DELETED], [good()], []],
}
NO_LOSSES = {
    "a passing one is deleted": [[good()], [DELETED]],
    "and then its manifest goes": [[good()], [DELETED], []],
    "it was fixed first": [[bad()], [good()], [DELETED]],
    "only a deleting manifest goes": [[DELETED], []],
    "its tech preview variant is dropped": [BOTH_SETS, BOTH_SETS[:1]],
    "it was only in tech preview": [BOTH_SETS[1:], []],
    "its file is split": [[good()], BOTH_SETS],
    "its files are merged": [BOTH_SETS, [good()]],
}


@pytest.mark.parametrize("builds", LOSSES.values(), ids=LOSSES)
def test_each_way_to_lose_a_crd_blocks_and_is_announced(world, builds):
    ships(world, *builds)

    assert answer(world) == LOST
    told = [each["check"] for data in world.sent("build.regressed") for each in data["failures"]]
    assert "presence" in told


@pytest.mark.parametrize("builds", NO_LOSSES.values(), ids=NO_LOSSES)
def test_what_no_cluster_loses_by_surprise_is_no_regression(world, builds):
    ships(world, *builds)

    assert (answer(world), world.failures(check="presence"), world.sent()) == (READY, [], [])


def test_five_of_seven_are_one_message_and_show_in_failures(world):
    crds = [good(name=f"thing{number}s.example.com") for number in range(7)]
    world.arrives(nightly(1), *crds)
    world.advisory()
    world.arrives(nightly(2), *crds[:2])

    (data,) = world.sent("build.regressed")
    first = data["failures"][0]
    assert (data["count"], world.sent("advisory.blocked")[0]["count"]) == (5, 5)
    assert (first["last_good"], first["cause"]["kind"]) == (nightly(1), "removed")
    assert world.run("failures").stdout.count("REGRESSION  presence on thing") == 5
    reproduced = world.run(*shlex.split(first["reproduce"])[1:])
    assert (reproduced.status, "crd-removed" in reproduced.stdout) == (1, True)


def test_a_file_that_a_cluster_would_not_read_is_a_loss(world):
    world.arrives(nightly(1), good(), OTHER)
    world.arrives(nightly(2), files={"w.yaml.off": as_yaml(good()), "g.yaml": as_yaml(OTHER)})
    world.advisory()

    assert answer(world) == LOST


def test_it_ends_when_the_crd_returns_but_not_for_a_pinned_build(world):
    ships(world, [good()], [], [good()])

    assert (answer(world), answer(world, nightly(2))) == (READY, LOST)
    assert world.failure(check="presence").state == "fixed"
    assert [data["build"] for data in world.sent("build.recovered")] == [nightly(3)]


def test_a_deletion_can_be_announced_late(world):
    ships(world, [good()], [], [DELETED])

    assert (answer(world), world.failure(check="presence").state) == (READY, "gone")


def test_a_bug_about_the_loss_is_verified_when_the_crd_returns(world):
    ships(world, [good()], [])
    bug = file_bug(world.service, QE, world.failure(check="presence").id, component="OLM").bug
    world.person.update(bug, status="ON_QA")
    world.sync()
    assert world.status(bug) == "ON_QA"
    (row,) = world.run("backports", bug, "--format", "json").json["releases"].values()
    assert [each["fails"] for each in row["evidence"]] == [True]

    world.arrives(nightly(3), good(), OTHER)

    assert world.status(bug) == "VERIFIED"


@pytest.mark.parametrize("waived", [None, "presence", "compatibility"])
def test_its_waiver_does_not_expire_with_or_without_against(world, waived):
    if waived:
        world.publish("4.2.0", good(), OTHER)
        world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:4.2.0")])
    ships(world, [good()], [])
    assert world.readiness().readiness == "blocked"

    waiver = world.waive(check=waived or "presence")
    world.wait(days=2000)
    world.sync()

    assert answer(world) == READY
    assert "waived with no expiry" in world.run("failures").stdout
    revoke_waiver(world.service, QE, waiver.id)
    assert world.readiness().readiness == "blocked"


def test_an_announced_deletion_is_no_regression_with_against_either(world):
    world.publish("4.2.0", good(), OTHER)
    world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:4.2.0")])
    ships(world, [good()], [DELETED])

    assert answer(world) == READY


@pytest.mark.parametrize(
    ("first", "then", "expected"),
    [
        ([placed(profiles=[SELF])], [[]], LOST),
        ([], [[BOTH_PROFILES], []], LOST),
        ([placed(feature_set=PREVIEW, profiles=[SELF])], [[]], READY),
    ],
    ids=["more is lost", "it is lost again", "then only tech preview is lost"],
)
def test_a_waiver_covers_no_later_loss(world, first, then, expected):
    ships(world, [BOTH_PROFILES], first)
    world.waive(check="presence")
    assert answer(world) == READY

    ships(world, *then, since=3)

    assert answer(world) == expected


def test_a_loss_in_the_nightlies_blocks_the_first_stable_build_but_one_in_ci_does_not(world):
    stable = stream("stable") | {"layout": {"path": "images", "tags": "4.3.0"}}
    world.configure(streams=[stream("nightly"), stream("ci"), stable])
    ships(world, [good()])
    world.arrives(ci(2), good(), OTHER, good(name="trials.example.com"))
    world.arrives(ci(3), good(), OTHER)
    assert answer(world) == READY

    world.arrives(nightly(4), OTHER)
    world.arrives("4.3.0", OTHER, created=world.now())

    assert (world.readiness().build, answer(world)) == ("4.3.0", LOST)
    world.waive(check="presence")
    assert answer(world) == READY


def test_a_late_build_reveals_a_loss_and_discarding_it_takes_that_back(world):
    world.arrives(nightly(1), OTHER)
    world.arrives(nightly(3), OTHER)
    world.advisory()
    world.arrives(nightly(2), good(), OTHER)
    assert answer(world) == LOST

    discard_build(world.service, SERVICE, "4.3.0-0.nightly", nightly(2))

    assert (answer(world), world.failures()) == (READY, [])


def test_retention_changes_no_answer(world):
    ships(world, *[[good()]] * 3, *[[]] * 3)
    before = world.run("failures", "--format", "json").json
    world.configure(operations={"keep_builds": "30d"})

    prune(world.service)

    assert len(list_builds(world.service, QE).builds) < 6
    assert (answer(world), world.run("failures", "--format", "json").json) == (LOST, before)
