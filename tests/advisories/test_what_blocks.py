"""Faults that block an advisory although no check went from green to red."""

import pytest

from crdtrack.advisories.actions.advisories import edit_advisory
from crdtrack.advisories.text import as_text
from crdtrack.advisories.views import list_advisories, show_advisory
from crdtrack.backports.actions import decline_backport
from crdtrack.db.state import forget_restore, record_restore
from tests.support.crds import field, root, v1, v1beta1
from tests.support.reuse import set_up_once
from tests.support.set_up_costs import variants
from tests.support.world import (
    GADGETS,
    QE,
    bad,
    build_name,
    ci,
    good,
    nightly,
    stream,
    untyped,
)

NAME = "RHBA-2020:0062"
READY, REGRESSION = ("ready", []), ("blocked", ["regression"])
HAZARD = ("blocked", ["next_release_not_verified"])


def answer(world, build=None):
    view = world.readiness(build)
    return view.readiness, [reason.type for reason in view.reasons]


def dates(world):
    return {each.path: each.first_bad for each in world.failure(check="structural").findings}


def test_an_old_failure_that_gains_a_finding_is_a_regression_from_that_build(world):
    world.arrives(nightly(1), untyped("a"))
    world.advisory()
    world.arrives(nightly(2), untyped("a", "b"))
    world.arrives(nightly(3), untyped("a", "b", keep=["c"]))

    (reason,) = world.readiness().reasons
    assert (reason.type, reason.evidence.first_bad) == ("regression", nightly(2))
    assert [each.path for each in reason.evidence.findings] == ["spec.b"]
    assert "structural" not in [each.check for each in world.readiness().old_failures]
    assert dates(world) == {"spec.a": nightly(1), "spec.b": nightly(2)}
    assert [data["build"] for data in world.sent("build.regressed")] == [nightly(2)]
    listed = world.run("failures", "--regression").stdout
    assert f"since {nightly(2)}, 2019-11-02" in listed
    assert answer(world, nightly(1)) == READY

    world.arrives(nightly(4), untyped("a"))

    assert (answer(world), world.failure(check="structural").regression) == (READY, False)


@pytest.mark.parametrize(
    ("builds", "expected"),
    [
        ({1: "a", 2: "b"}, {"spec.b": 2}),
        ({1: "ab", 2: "a", 3: "ab"}, {"spec.a": 1, "spec.b": 3}),
        ({1: "a", 3: "ab", 2: "ab"}, {"spec.a": 1, "spec.b": 2}),
        ({2: "ab", 1: "a"}, {"spec.a": 1, "spec.b": 2}),
    ],
    ids=["it moves", "it returns", "a late build had it", "a late build lacked it"],
)
def test_each_finding_has_its_own_first_bad_build(world, builds, expected):
    for day, paths in builds.items():
        world.arrives(nightly(day), untyped(*paths))
    world.advisory()

    assert dates(world) == {path: nightly(day) for path, day in expected.items()}
    assert answer(world) == REGRESSION


def in_variants(**paths):
    """A file for each feature set, with no type at these paths."""
    crds = {name: untyped(*each) for name, each in paths.items()}
    for name, crd in crds.items():
        crd["metadata"]["annotations"] = {"release.openshift.io/feature-set": name}
    return crds.values()


def test_a_finding_that_spreads_to_another_variant_is_new_there(world):
    world.arrives(nightly(1), *in_variants(Default="a", TechPreviewNoUpgrade="ab"))
    world.arrives(nightly(2), *in_variants(Default="ab", TechPreviewNoUpgrade="ab"))
    world.advisory()

    assert answer(world) == REGRESSION


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (in_variants(Default="a", TechPreviewNoUpgrade="a"), ("blocked", ["regression"] * 2)),
        ([untyped("a")], ("blocked", ["regression"] * 2)),
        (in_variants(Default="", TechPreviewNoUpgrade="a"), READY),
    ],
    ids=["it reaches Default", "its file applies to all", "it stays"],
)
def test_a_waiver_covers_only_the_variants_that_had_the_finding(world, later, expected):
    def waive():
        world.waive(check="explain")
        return world.waive(check="structural")

    world.arrives(nightly(1), *in_variants(Default="", TechPreviewNoUpgrade=""))
    world.arrives(nightly(2), *in_variants(Default="", TechPreviewNoUpgrade="a"))
    world.advisory()
    (waived,) = waive().findings
    assert answer(world) == READY

    world.arrives(nightly(3), *later)

    assert answer(world) == expected
    assert (world.failure(check="structural").waived_until is not None) == (expected == READY)
    assert list(map(str, waived.variants)) == ["TechPreviewNoUpgrade"]
    for reason in world.readiness().reasons:
        assert "was given for other feature sets or profiles" in reason.message
    waive()
    assert answer(world) == READY


@pytest.mark.parametrize("is_waived", [False, True], ids=["an old failure", "a waived one"])
def test_a_failure_of_default_blocks_when_its_file_comes_to_apply_to_all(world, is_waived):
    if is_waived:
        world.arrives(nightly(1), *in_variants(Default="", TechPreviewNoUpgrade=""))
    world.arrives(nightly(2), *in_variants(Default="a", TechPreviewNoUpgrade=""))
    world.advisory()
    for check in ("explain", "structural") if is_waived else ():
        world.waive(check=check)
    assert answer(world) == READY

    world.arrives(nightly(3), untyped("a"))

    assert answer(world)[0] == "blocked"


@pytest.mark.parametrize("earlier", ["another stream", "the previous release", "against"])
def test_a_finding_is_new_in_a_first_build_too(world, earlier):
    name = ci(1) if earlier == "another stream" else build_name("nightly", 1, "4.2")
    world.publish(name, untyped("a"))
    if earlier == "against":
        world.configure(streams=[stream("nightly", against=f"oci:{world.layout}:{name}")])
    else:
        world.configure(streams=[stream("nightly"), stream("ci"), stream("nightly", "4.2")])
    world.arrives(nightly(2), untyped("a", "b"))
    world.advisory()

    causes = [s.cause for s in world.failure(check="structural").streams.values() if s.cause]
    assert ([cause.kind for cause in causes], world.sent()) == (["new_finding"], [])
    assert "structural" in [reason.check for reason in world.readiness().reasons]


def test_a_finding_that_only_ci_has_does_not_block_the_nightly(world):
    world.publish(ci(1), untyped("a"))
    world.arrives(nightly(2), untyped("a"))
    world.arrives(ci(3), untyped("a", "b"))
    world.advisory()

    assert answer(world) == READY


def test_a_waiver_covers_a_new_finding_but_not_the_next(world):
    world.arrives(nightly(1), untyped("a"))
    world.arrives(nightly(2), untyped("a", "b"))
    world.advisory()
    world.waive(check="structural")
    assert answer(world) == READY

    world.arrives(nightly(3), untyped("a", "b", "c"))

    assert answer(world) == REGRESSION


def test_removing_the_schema_does_not_mend_a_regression(world):
    world.arrives(nightly(1), untyped())
    world.arrives(nightly(2), untyped("a"))
    world.arrives(nightly(3), v1beta1(validation=None))
    world.advisory()

    assert ("no_verdict", "structural") in [(r.type, r.check) for r in world.readiness().reasons]


def test_a_build_that_cannot_be_installed_blocks_unless_waived(world):
    world.arrives(nightly(1), v1(scope="Everywhere"))
    world.arrives(nightly(2), v1(scope="Everywhere"))
    world.advisory()
    assert answer(world) == ("blocked", ["cannot_be_installed"])
    assert "admission" not in [each.check for each in world.readiness().old_failures]

    world.waive(check="admission")

    assert answer(world) == READY


@pytest.fixture
@set_up_once
def fixed(world):
    """4.3 has a verified fix in an advisory, and 4.4 and 4.5 have no builds yet."""
    world.configure(streams=[stream("nightly", each) for each in ("4.3", "4.4", "4.5")])
    world.arrives(nightly(1), bad())
    bug = world.linked_bug()
    world.advisory(bug)
    world.arrives(nightly(2), good())
    assert answer(world) == READY
    return bug


@pytest.mark.parametrize("release", variants("4.5", "4.4"))
@pytest.mark.parametrize("way_out", ["declined", "fixed", "end of life"])
def test_a_newer_release_with_the_fault_and_no_bug_blocks(world, fixed, release, way_out):
    world.arrives(build_name("nightly", 3, release), bad())
    assert answer(world) == HAZARD
    assert world.readiness().reasons[0].message.startswith(f"{release} has the fault")

    if way_out == "declined":
        decline_backport(world.service, QE, fixed, release, "Cosmetic.")
    elif way_out == "fixed":
        world.arrives(build_name("nightly", 4, release), good())
    else:
        world.configure(backports={"end_of_life": {release: "2020-01-01"}})

    assert answer(world) == READY


@pytest.mark.parametrize("status", ["NEW", "VERIFIED"])
def test_a_bug_in_the_newer_release_does_not_end_the_hazard_while_the_fault_is_there(
    world, fixed, status
):
    world.arrives(build_name("nightly", 3, "4.5"), bad())
    world.person.update(world.person.clone(fixed, target="4.5.0"), status=status)
    world.sync()

    readiness, reasons = answer(world)
    assert (readiness, reasons.count("next_release_not_verified")) == ("blocked", 1)


def test_a_hazard_offers_no_decline_where_that_would_be_refused(world, fixed):
    world.arrives(build_name("nightly", 3, "4.5"), bad())
    assert "or decline that" in world.readiness().reasons[0].next_step

    its_bug = world.linked_bug(status="NEW", target="4.5.0")
    (hazard,) = world.readiness().reasons
    assert "or close its bug there without a fix" in hazard.next_step

    world.person.update(its_bug, status="CLOSED", resolution="WONTFIX")
    world.sync()
    assert answer(world) == READY


def test_an_unlinked_backport_is_in_doubt_while_the_fault_is_in_its_release(world):
    world.configure(streams=[stream("nightly"), stream("nightly", "4.5")])
    world.publish(nightly(1), bad())
    world.arrives(build_name("nightly", 1, "4.5"), good())
    original = world.linked_bug(status="VERIFIED", target="4.5.0")
    backport = world.person.file("Describe widgets", status="VERIFIED", depends_on=[original])
    world.sync()
    world.advisory(backport)
    assert answer(world) == ("unknown", ["no_verdict"])

    world.arrives(nightly(2), good())

    assert answer(world) == READY


def test_lists_agree_with_the_status_of_a_dropped_advisory(world, fixed):
    def listed():
        ready = list_advisories(world.service, QE, readiness="ready").advisories
        return show_advisory(world.service, QE, NAME).readiness, len(ready)

    sent = world.sent()
    assert edit_advisory(world.service, QE, NAME, dropped=True).readiness == "blocked"
    assert (listed(), answer(world)) == (("blocked", 0), ("blocked", ["advisory_dropped"]))

    edit_advisory(world.service, QE, NAME, dropped=False)
    world.sync()

    assert (listed(), answer(world), world.sent()) == (("ready", 1), READY, sent)


def test_nothing_is_ready_in_any_list_until_a_restore_is_confirmed(world, fixed):
    with world.service.database.write() as tx:
        record_restore(tx, world.now())

    assert show_advisory(world.service, QE, NAME).readiness == "unknown"
    assert list_advisories(world.service, QE, readiness="ready").advisories == []
    assert answer(world) == ("unknown", ["restore_unconfirmed"])

    with world.service.database.write() as tx:
        forget_restore(tx)
    assert answer(world) == READY


@pytest.mark.parametrize("is_waived", [False, True])
def test_a_failure_that_blocks_is_listed_nowhere_else(world, is_waived):
    if is_waived:
        world.arrives(nightly(1), good(), bad(name=GADGETS))
    world.arrives(nightly(2), bad(), bad(name=GADGETS))
    world.advisory(world.linked_bug(status="VERIFIED"))
    if is_waived:
        world.waive()

    view = world.readiness()

    assert answer(world) == ("blocked", ["linked_check_fails"])
    assert ([each.crd for each in view.old_failures], view.waived) == ([GADGETS], [])


def test_a_message_that_cuts_findings_gives_their_total_and_a_link(world):
    fields = {f"field{number}": field() for number in range(2000)}
    world.publish("4.2.0", v1(root(fields)))
    against = f"oci:{world.layout}:4.2.0"
    world.configure(streams=[stream("nightly", against=against)], public_url="https://crds.test/")
    world.arrives(nightly(1), v1(root(fields)))
    world.advisory()
    world.arrives(nightly(2), good())

    regressed, blocked = world.receiver.messages
    (failure,) = regressed["data"]["failures"]
    assert (len(failure["findings"]), failure["findings_count"]) == (5, 2000)
    assert failure["url"] == f"https://crds.test/failures/{failure['id']}"
    assert blocked["data"]["reasons"][0]["evidence"]["findings_count"] == 2000
    assert (regressed["truncated"], blocked["truncated"]) == (True, True)
    assert "And 1990 more findings." in as_text(world.readiness()).replace(",", "")


def test_a_message_that_cuts_nothing_says_so(world):
    world.arrives(nightly(1), good())
    world.advisory()
    world.arrives(nightly(2), bad())

    assert [message["truncated"] for message in world.receiver.messages] == [False, False]
